#!/bin/sh
# Optimises a program with BOLT and validates the result, then does so again with one bit flipped.
# It writes into the current folder. UCOV names the tool if it is not on PATH.
set -eu
here=$(dirname "$0")
ucov=${UCOV:-ucov}
input=words.c

cp "$here/words.c" . 2>/dev/null || test -e words.c
"${CC:-cc}" -O2 -g -Wl,--emit-relocs -o words "$here/words.c"
"$ucov" record --mode count -o words.data -- ./words "$input" >/dev/null
"$ucov" export --format bolt -o words.fdata words.data
"${BOLT:-llvm-bolt-19}" words -o words.bolt --data=words.fdata --enable-bat \
    --reorder-blocks=ext-tsp --split-functions --split-all-cold >bolt.log 2>&1
"$ucov" validate ./words ./words.bolt -- "$input" </dev/null

# A rewriter's bug: the short branch in count_long_word gets the opposite condition.
listing=$(objdump -dF --disassemble=count_long_word words.bolt)
to_offset=$(($(echo "$listing" | sed -n 's/^\([0-9a-f]*\) <.*Offset: \(0x[0-9a-f]*\)):$/\2 - 0x\1/p')))
branch=$(echo "$listing" | awk '$2 ~ /^7/ { sub(":", "", $1); print $1, $2; exit }')
cp words.bolt words.faulty
printf '%b' "\\0$(printf %o $((0x${branch#* } ^ 1)))" |
    dd of=words.faulty bs=1 seek=$((0x${branch% *} + to_offset)) conv=notrunc status=none

echo
status=0
"$ucov" validate ./words ./words.faulty -- "$input" </dev/null || status=$?
test "$status" -eq 1
