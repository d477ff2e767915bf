"""Comparing two traces against recording them, and its memory at two lengths.

The program is SQLite, before and after BOLT.
"""

import statistics
from pathlib import Path

from harness import UCOV, build
from measure import cost, scratch_folder, show
from rewriting import bolt, validate

PASSES = ["--tail-duplication=aggressive", "--inline-small-functions", "--icf",
          "--indirect-call-promotion=all"]
QUERY = """CREATE TABLE item AS WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n
WHERE i < {rows}) SELECT i, printf('%x', i * 7919 % 1009) AS name FROM n;
SELECT name, count(*), sum(i) FROM item GROUP BY name ORDER BY 3 DESC LIMIT 5;"""
SHORT_ROWS, LONG_ROWS = 300, 3000
ROUNDS = 3


def record(program: str, rows: int) -> float:
    Path("query.sql").write_text(QUERY.format(rows=rows))
    command = f"exec {UCOV} record --mode trace -o {program}.data -- ./{program} <query.sql"
    return cost(["sh", "-c", command]).seconds


def compare(rewritten: str) -> tuple[float, int]:
    """Seconds, and the peak memory."""
    command = [UCOV, "validate", "query.data", f"{rewritten}.data"]
    costs = [cost(command) for _ in range(ROUNDS)]
    return statistics.median(one.seconds for one in costs), max(one.peak_bytes for one in costs)


def main() -> None:
    original = build("validate/query.c", "-O2", "-Wl,--emit-relocs", "-l:libsqlite3.a", "-lm")
    bolt(original, "mapped", "--enable-bat", *PASSES, text=QUERY.format(rows=SHORT_ROWS))
    bolt(original, "unmapped")
    for program in ("query", "mapped", "unmapped"):
        record(program, 1)  # the analysis is cached from here on, and not counted as recording
    peaks = []
    for rows in (SHORT_ROWS, LONG_ROWS):
        seconds = {program: record(program, rows) for program in ("query", "mapped", "unmapped")}
        blocks = validate("query.data", "mapped.data")["compared"]
        for rewritten, means in [("unmapped", "the matcher"), ("mapped", "BOLT's map")]:
            comparing, peak = compare(rewritten)
            recording = seconds["query"] + seconds[rewritten]
            show(f"validate: comparing / recording, {means}, {blocks / 1e6:.1f}M blocks",
                 comparing / recording, at_most=0.2, detail=f"{comparing:.2f} s, {recording:.2f} s")
        peaks.append(peak)
    show("validate: peak memory, long trace / short trace", peaks[1] / peaks[0], at_most=1.1,
         detail=f"{peaks[1] >> 20} MiB, {peaks[0] >> 20} MiB")


if __name__ == "__main__":
    with scratch_folder():
        main()
