#!/bin/sh
# Measures the line coverage of a CMake project's optimised build, and gates a change to it.
# It writes into the current folder. UCOV names the tool if it is not on PATH.
set -eu
here=$(dirname "$0")
ucov=${UCOV:-ucov}

cp -R "$here/project/." .
# Otherwise gcc merges branches that end alike, and an untested one can look covered.
export CFLAGS='-fno-crossjumping -fno-tree-tail-merge'
cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo >/dev/null
cmake --build build >/dev/null

"$ucov" record -m build/ -- ctest --test-dir build
"$ucov" report --source src/ --fail-under-lines 80 --html coverage
mv ucov.data main.data

patch --quiet -p1 <"$here/change.patch"
cmake --build build >/dev/null
"$ucov" record -o pull.data -m build/ -- ctest --test-dir build

status=0
"$ucov" diff --source src/ --fail-on-lost --fail-under-lines 80 --markdown main.data pull.data \
    >comment.md || status=$?
cat comment.md
echo "ucov diff exited with status $status"
test "$status" -eq 1
