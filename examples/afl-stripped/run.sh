#!/bin/sh
# Fuzzes a stripped program with stock afl-fuzz until it crashes, then measures the corpus.
# It writes into the current folder. UCOV names the tool if it is not on PATH.
set -eu
here=$(dirname "$0")
ucov=${UCOV:-ucov}

"${CC:-cc}" -O1 -s -o lock "$here/lock.c"
mkdir -p in
printf 'aaaaaaaa' >in/seed

# These spare a trial the tuning of the machine that afl-fuzz asks for; ucov needs none of them.
export AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1
# -c 0 gives the fuzzer the operands of comparisons.
AFL_BENCH_UNTIL_CRASH=1 afl-fuzz -c 0 -s 1 -E 2000000 -i in -o out -- \
    "$ucov" afl --persistent main -- ./lock @@ >afl.log

for crash in out/default/crashes/id*; do
    echo "crash: $(head -c 6 "$crash")"
done
"$ucov" corpus -o crashes.data --frontier 0 out/default/crashes -- ./lock @@
"$ucov" corpus -o queue.data --minimize small out/default/queue -- ./lock @@
