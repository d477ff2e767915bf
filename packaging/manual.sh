#!/bin/sh
# Usage: manual.sh [EMULATOR...] UCOV
# Writes the manual page, which is the tool's own help, to standard output.
set -eu
convert() {
    printf '%s\n' "$2" | awk -v command="$1" -f "$(dirname "$0")/manual.awk"
}

version=$("$@" --version)
overview=$("$@" --help)
printf '.TH UCOV 1 "" "%s" "User Commands"\n.nr HY 0\n.nh\n.ad l\n' "$version"
printf '.SH NAME\nucov \\- basic-block coverage of unmodified ELF programs\n'
convert "" "$overview"
for command in $(printf '%s\n' "$overview" | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    help=$("$@" "$command" --help)
    convert "$command" "$help"
done
cat "$(dirname "$0")/manual-end.man"
