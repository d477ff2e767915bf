"""What reads a trace of some hundred million blocks, against recording it."""

from harness import PROGRAMS, UCOV, export, private_copy
from measure import Command, Cost, cost, scratch_folder, show
from recorder import program

READERS: dict[str, tuple[list[str], float]] = {  # each with its target
    "report --call-graph": (["report", "--call-graph"], 2),
    "export --format trace": (["export", "--format", "trace"], 1),
    "merge": (["merge", "-o", "merged", "ucov.data"], 1),
}


def trace(command: Command) -> Cost:
    return cost([UCOV, "record", "--engine", "detour", "--mode", "trace", "--", *command])


def read_all() -> dict[str, Cost]:
    return {name: cost([UCOV, *words]) for name, (words, _) in READERS.items()}


def measure_lua() -> None:
    lua = [private_copy("lua5.4"), PROGRAMS / "record" / "long_run.lua"]
    trace([*lua, 200])
    short = read_all()
    recording = trace([*lua, 2000])
    # A child's peak memory starts at ours, which reading the export raises.
    costs = read_all()
    blocks = sum(block["count"] or 0 for block in export()["modules"][0]["blocks"])
    for name, long in costs.items():
        show(f"long trace: {name} / recording it", long.seconds / recording.seconds,
             at_most=READERS[name][1],
             detail=f"{long.seconds / blocks * 1e9:.1f} ns for each of {blocks:,} blocks")
        show(f"long trace: {name}, memory / at a tenth", long.peak_bytes / short[name].peak_bytes,
             at_most=1.1)


def measure_recursion() -> None:
    costs = []
    for calls in 3_000_000, 30_000_000:
        trace([program("exports/recursions.c"), "mutual", calls])
        costs.append(cost([UCOV, "report", "--call-graph"]))
    short, long = costs
    show("mutual recursion: call graph's memory / at a tenth", long.peak_bytes / short.peak_bytes,
         at_most=1.1, detail=f"{long.peak_bytes >> 20} MiB")
    show("mutual recursion: call graph's time / at a tenth", long.seconds / short.seconds,
         at_most=11, detail=f"{long.seconds:.1f} s")


if __name__ == "__main__":
    with scratch_folder():
        measure_lua()
        measure_recursion()
