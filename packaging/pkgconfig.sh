#!/bin/sh
# Usage: pkgconfig.sh PREFIX LIBDIR INCLUDEDIR VERSION LIBRARIES
# Prints ucov.pc. pkg-config splits flags as a shell does, so they have the folders in quotes.
set -eu

# Escapes what would close those quotes, start a comment or join two lines.
folder() {
    printf '%s\n' "$1" | sed -e "s/'/'\\\\''/g" -e "s/\\\\#/\\\\''#/g; s/#/\\\\#/g" -e 's/\\$/& /'
}

cat <<END
prefix=$(folder "$1")
libdir=$(folder "$2")
includedir=$(folder "$3")

Name: ucov
Description: Basic-block coverage of unmodified ELF programs
Version: $4
Cflags: -I'\${includedir}'
Libs: -L'\${libdir}' -lucov
Libs.private: $5 -pthread
END
