"""Counting by detours where it pairs most: perl makes an indirect call for each operation."""

from harness import UCOV, private_copy
from measure import median_seconds, scratch_folder, show

WORK = """sub fibonacci { my $n = shift; $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2) }
for my $i (1 .. 8_000_000) { $words{$i % 999} .= chr(65 + $i % 26) if $i % 3; $sum += $i * 2 }
print fibonacci(31)"""


def main() -> None:
    perl = [private_copy("/usr/bin/perl"), "-e", WORK]
    seconds = median_seconds({
        "native": perl,
        "count": [UCOV, "record", "--engine", "detour", "--mode", "count", "--", *perl],
    }, rounds=3)
    show("detours: --mode count with pairs, perl", seconds["count"] / seconds["native"], at_most=2,
         detail=f"native {seconds['native']:.1f} s")


if __name__ == "__main__":
    with scratch_folder():
        main()
