#!/bin/sh
# Stands in for a compiler whose last argument is its output, and has BOLT rewrite that.
set -eu
for output; do :; done
aarch64-linux-gnu-gcc "$@"
llvm-bolt-19 "$output" -o "$output.bolted" --reorder-blocks=reverse --enable-bat \
    --skip-funcs=by_offsets,threaded,interpret
mv "$output.bolted" "$output"
