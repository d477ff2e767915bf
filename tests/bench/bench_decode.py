"""PT to coverage against `perf script --itrace=b`, and memory on a trace ten times as long."""

from pathlib import Path

from branch_paths import PtEncoder, dynamic_path, taken_branches
from harness import ROOT, UCOV, private_copy
from measure import cost, median_seconds, scratch_folder, show
from perf_file import PerfFile, decode_stats

BRANCHES = 3_000_000


def quietly(*command: object) -> list[object]:
    return ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command]


def peak_bytes(mode: str, file: str) -> int:
    """By GNU time, because a child of this process starts with its parent's peak."""
    cost(quietly("time", "-o", "peak", "-f", "%M", UCOV, "decode", "--mode", mode, file))
    return int(Path("peak").read_text()) * 1024


def main() -> None:
    Path("input").write_bytes((ROOT / "src/hwtrace/pt.c").read_bytes()[:3000])
    path, biases = dynamic_path(private_copy("gzip"), "-k", "input")
    once = PtEncoder(period=4096).follow(path).finish()
    times = BRANCHES // len(taken_branches(path))
    for name, repeats in (("short", times), ("long", 10 * times)):
        file = PerfFile()
        for module, bias in biases.items():
            file.map(module, bias)
        for _ in range(repeats):
            file.trace(once)
        file.save(name)
    stats = decode_stats("short")  # which also fills the analysis cache
    assert (stats["instructions"], stats["gaps"]) == (times * len(path), 0)

    modes = "count", "trace"
    seconds = median_seconds({
        "perf": ["perf", "script", "-f", "-i", "short", "--itrace=b", "-F", "ip,addr"],
        **{mode: quietly(UCOV, "decode", "--mode", mode, "short") for mode in modes}}, rounds=3)
    for mode in modes:
        show(f"PT to coverage, {mode} mode: times as fast as perf script",
             seconds["perf"] / seconds[mode], at_least=3,
             detail=f"{stats['trace bytes'] / 1e6:.1f} MB, {seconds[mode]:.2f} s")
    for mode in modes:
        short, long = peak_bytes(mode, "short"), peak_bytes(mode, "long")
        show(f"PT memory, {mode} mode: ten times the trace", long / short, at_most=1.1,
             detail=f"{long / 1e6:.0f} MB")


if __name__ == "__main__":
    with scratch_folder():
        main()
