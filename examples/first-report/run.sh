#!/bin/sh
# Records a small program, and shows which of its lines did not run. `make demo` runs this.
# It writes into the current folder. UCOV names the tool if it is not on PATH.
set -eu
here=$(dirname "$0")

ucov() {
    command "${UCOV:-ucov}" "$@"
}

show_and_run() {
    echo "\$ $1"
    eval "$1"
}

cp "$here/../diff-builds/settings.c" .
echo 'ucov tells which code of an ordinary, uninstrumented program ran:'
show_and_run 'cc -g -Og -o settings settings.c'
show_and_run 'echo size=4k colour=on | ucov record -- ./settings >/dev/null'
show_and_run 'ucov report --source settings.c --by function'

echo
echo 'The input never reached these lines:'
missed=$(ucov report --source settings.c --by file | awk '/settings\.c / { print $NF }')
# From 3,7-9 to the script 3p;7,9p.
nl -ba settings.c | sed -n "$(echo "$missed" | sed 's/,/p;/g; s/-/,/g')p"
