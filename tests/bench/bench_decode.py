"""PT to counts against libipt's block decoder, on one core and two, and the memory that it takes.

The trace is 20 MB of what sqlite3 does on a workload. Making it takes a minute, so it is kept.
"""

import os
from pathlib import Path

from harness import BUILD, UCOV, run
from measure import cost, median_seconds, scratch_folder, show
from perf_file import decode_stats
from real_trace import RealTrace, record_sqlite

TRACE_BYTES = 20_000_000
START_BYTES = 100_000  # by then every module has run, and its analysis has been loaded


def decode(mode: str, threads: int, file: str = "perf.data") -> list[object]:
    return ["env", f"UCOV_THREADS={threads}", "sh", "-c", 'exec "$@" 2>/dev/null', "sh",
            UCOV, "decode", "--mode", mode, file]


def peak_bytes(mode: str, file: str) -> int:
    """By GNU time, because a child of this process starts with its parent's peak."""
    cost(["time", "-o", "peak", "-f", "%M", *decode(mode, 2, file)])
    return int(Path("peak").read_text()) * 1024


def kept_trace() -> RealTrace:
    folder = BUILD / "bench-decode"
    folder.mkdir(exist_ok=True)
    if not (folder / "maps").exists():
        record_sqlite(folder, TRACE_BYTES)
    return RealTrace(folder)


def main() -> None:
    trace = kept_trace()
    trace.perf_file().save()
    trace.perf_file(first_bytes=START_BYTES).save("start")
    libipt = trace.libipt_command()
    stats = decode_stats("--mode", "count", "perf.data")  # which also fills the analysis cache
    assert (stats["instructions"], stats["gaps"]) == (int(run(*libipt).stdout), 0)

    seconds = median_seconds({
        "libipt": libipt, "one": decode("count", 1), "two": decode("count", 2),
        "start": decode("count", 1, "start"), "order": decode("trace", 2)}, rounds=7)

    def rate(name: str) -> str:
        return f"{stats['trace bytes'] / 1e6 / seconds[name]:.1f} MB/s"

    show("PT to counts on one core: times as fast as libipt", seconds["libipt"] / seconds["one"],
         at_least=5, detail=f"{rate('one')} against {rate('libipt')}")
    if len(os.sched_getaffinity(0)) > 1:
        show("PT to counts on two cores: times as fast as on one", seconds["one"] / seconds["two"],
             at_least=1.7, detail=rate("two"))
        show("The same, less the time that a trace of 0.1 MB takes",
             (seconds["one"] - seconds["start"]) / (seconds["two"] - seconds["start"]),
             detail=f"less {seconds['start']:.3f} s")
    show("PT to an ordered trace: times as fast as libipt", seconds["libipt"] / seconds["order"],
         detail=rate("order"))
    trace.perf_file(repeats=4).save("long")
    for mode in "count", "trace":
        short, long = peak_bytes(mode, "perf.data"), peak_bytes(mode, "long")
        show(f"PT memory, {mode} mode: four times the trace", long / short, at_most=1.1,
             detail=f"{long / 1e6:.0f} MB")


if __name__ == "__main__":
    with scratch_folder():
        main()
