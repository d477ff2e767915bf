#!/bin/sh
# Fuzzes a stripped, uninstrumented library with libFuzzer until it crashes. It writes into the
# current folder, needs an installed libucov, and passes its arguments to the fuzzer.
set -eu
here=$(dirname "$0")

"${CC:-cc}" -O0 -s -shared -fPIC -o libparser.so "$here/parser.c"
# libFuzzer is only linked in: instrumenting the harness would add its own blocks to the feedback.
# shellcheck disable=SC2046
clang -O2 -c $(pkg-config --cflags ucov) "$here/harness.c"
# shellcheck disable=SC2046,SC2016
clang -fsanitize=fuzzer -o fuzzer harness.o -L. -lparser -Wl,-rpath,'$ORIGIN' \
    $(pkg-config --libs ucov)

./fuzzer -max_len=16 -len_control=0 -exact_artifact_path=crash "$@" && exit 1
echo "The input that crashes it: $(head -c 14 crash)"
test -s crash
