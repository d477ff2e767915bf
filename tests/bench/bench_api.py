"""What one run costs under the in-process tracer, with its hits taken, once nothing is new."""

import os
import statistics

from harness import BUILD, ROOT, build, private_copy, run
from measure import scratch_folder, show

RUNS = {"off": 100_000, "hit": 100_000, "count": 100}

with scratch_folder():
    private_copy(run("gcc", "-print-file-name=libsqlite3.so.0").stdout.strip())
    private_copy(BUILD / "libucov.so.1")
    program = build("api/queries.c", "-O2", f"-I{ROOT}/include", BUILD / "libucov.so", "-lsqlite3")
    environment = {**os.environ, "LD_LIBRARY_PATH": os.getcwd()}
    rounds = [{mode: float(run(program, mode, runs, env=environment).stdout)
               for mode, runs in RUNS.items()} for _ in range(3)]
    seconds = {mode: statistics.median(times[mode] for times in rounds) for mode in RUNS}
    for mode in ("hit", "count"):
        show(f"SQLite query under a tracer in {mode} mode, times native",
             seconds[mode] / seconds["off"], detail=f"{seconds[mode] * 1e6:.1f} µs of CPU time")
