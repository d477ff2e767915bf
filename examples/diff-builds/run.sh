#!/bin/sh
# Records a test run, applies a change, rebuilds over the old binary, and compares the coverage.
# It writes into the current folder. UCOV names the tool if it is not on PATH.
set -eu
here=$(dirname "$0")
ucov=${UCOV:-ucov}

build_and_record() {
    "${CC:-cc}" -g -o settings work.c
    printf 'size=4k\ncolour=on\ncolour=off\n' | "$ucov" record -o "$1" -- ./settings >/dev/null
}

cp "$here/settings.c" work.c
build_and_record before.data
patch --quiet work.c "$here/change.patch"
build_and_record after.data

status=0
"$ucov" diff --fail-on-lost --html diff-html before.data after.data || status=$?
echo "ucov diff exited with status $status"
test "$status" -eq 1
