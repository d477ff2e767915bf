"""Counts and traces by detours, whole command, as times native; and large programs against BPF."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import bench_peers
from bench_peers import Row, best_seconds, long_row, repeated, time_peer
from harness import PROGRAMS, UCOV, build, export, private_copy, run
from live import tracer_of
from measure import Command, scratch_folder, show
from recorder import program, repeatable

RUN_SECONDS = 2.6  # the runs come out shorter if the machine was busy while they were sized
ROUNDS = 3
LIBRARIES = {"xz": "liblzma.so", "sqlite3": "libsqlite3.so"}
JAVA = """public class Sum { public static void main(String[] words) {
    System.out.println(java.util.stream.IntStream.range(0, 99999).parallel()
        .mapToObj(Integer::toString).mapToLong(String::length).sum()); } }"""


def gzip_arguments(copies: int) -> list[object]:
    if not Path("text").exists():
        Path("text").write_bytes(Path(UCOV).read_bytes()[:1 << 19])
    return ["-c", *["text"] * copies]


def recorded(row: Row, *options: object) -> Command:
    library = ["-m", LIBRARIES[row.name]] if row.name in LIBRARIES else []
    command = repeated(row, [row.program, *row.arguments(1)], row.starts)
    if row.starts == 1:
        command = [row.program, *row.arguments(1)]
    return ["sh", "-c", 'exec "$@" 2>messages', "sh", UCOV, "record", *options, "-m", row.program,
            *library, "--", *command]


def time_row(row: Row, at_most: float, *options: object, rounds: int = ROUNDS) -> float:
    """Shows the ratio with a warm cache, and gives it."""
    native = repeated(row, [row.program, *row.arguments(1)], row.starts)
    shutil.rmtree("cache", ignore_errors=True)
    cold = best_seconds({"cold": recorded(row, *options)}, 1)["cold"]
    seconds = best_seconds({"native": native, "warm": recorded(row, *options)}, rounds)
    row.seconds["native"] = seconds["native"]
    ratio = seconds["warm"] / seconds["native"]
    show(f"detours: {' '.join(map(str, options)) or 'default'}, {row.name}", ratio, at_most,
         detail=f"cold {cold / seconds['native']:.2f}; native {seconds['native']:.4f} s")
    return ratio


def show_peers(row: Row) -> None:
    for name, words in bench_peers.peers().items():
        if name in ("drcov", "callgrind"):
            show(f"detours: {name}, {row.name}", time_peer(row, words) / row.seconds["native"])


def time_trace(row: Row) -> None:
    seconds = best_seconds({"trace": recorded(row, "--mode", "trace")}, 1)["trace"]
    blocks = sum(block["count"] or 0
                 for module in export()["modules"] for block in module["blocks"])
    show(f"detours: --mode trace, {row.name}", seconds / row.seconds["native"], 15,
         detail=f"{blocks:,} blocks, {os.path.getsize('ucov.data') / blocks:.3f} bytes each")


def time_long_runs() -> None:
    bench_peers.LONG_SECONDS = RUN_SECONDS
    rows = [long_row("lua5.4", lambda size: [PROGRAMS / "record" / "long_run.lua", size], 2000),
            long_row("gzip", gzip_arguments, 10), long_row("xz", bench_peers.xz_arguments, 2048),
            long_row("sqlite3", bench_peers.sqlite_arguments, 400_000)]
    product = 1.0
    for row in rows:
        product *= time_row(row, 2, "--mode", "count")
        time_trace(row)
        show_peers(row)
    show("detours: --mode count, geometric mean", product ** (1 / len(rows)), 1.5)
    time_row(Row("8 threads", program("record/long_run.c"), lambda _: ["threads"]), 2,
             "--mode", "count")


def time_starts() -> None:
    perl = private_copy("/usr/bin/perl")
    once = Row("perl -e 1", perl, lambda _: ["-e", 1])
    time_row(once, 15, "--engine", "detour", rounds=9)
    show_peers(once)
    time_row(Row("200 starts of perl", perl, lambda _: ["-e", 1], starts=200), 4)


def cost_of_arming(binary: Path, *arguments: object) -> tuple[float, int]:
    """Seconds and the supervisor's peak memory, for a program that starts by reading its input."""
    command = [UCOV, "record", "--mode", "count", "--", binary, *arguments]
    run(*command, input="")
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while not (supervisor := max(map(tracer_of, map(int, children.read_text().split())),
                                     default=0)):
            time.sleep(0.001)
        assert process.stdin
        process.stdin.close()
        peak = 0
        while process.poll() is None:
            status = run("cat", f"/proc/{supervisor}/status", status=None).stdout.split("VmHWM:")
            peak = int(status[1].split()[0]) * 1024 if len(status) > 1 else peak
            time.sleep(0.01)
    return time.perf_counter() - start, peak


def measure_growth() -> None:
    cc1 = private_copy(run("gcc", "-print-prog-name=cc1").stdout.strip())
    show("detours: GB of memory for cc1", cost_of_arming(cc1, "-quiet", "-o", "-")[1] / 1e9, 1)
    costs = [cost_of_arming(build("record/million_blocks.c", "-O2", f"-DFUNCTION_COUNT={count}"))
             for count in (220, 2200)]
    show("detours: time at ten times the code", costs[1][0] / costs[0][0], 12)
    show("detours: memory at ten times the code", costs[1][1] / costs[0][1], 12)


def counts_of(engine: str, module: object, command: Command) -> tuple[str, list[int | None]]:
    program("record/fixed_time.c", "-shared", "-fPIC")
    build("finder/fixed_memory.c", "-O1", "-fno-builtin", "-shared", "-fPIC")
    settings = ["LD_PRELOAD=./fixed_time:./fixed_memory", "PYTHONHASHSEED=1", "PYTHONHOME=/usr"]
    output = run(UCOV, "record", "--engine", engine, "--mode", "count", "-m", module, "--", "env",
                 *settings, *command, **repeatable(), timeout=None).stdout
    return output, [block["count"] for block in export()["modules"][0]["blocks"]]


def compare_with_bpf() -> None:
    Path("sum.c").write_text("int f(int *a, int n) { return n ? a[n] / 3 + f(a, n - 1) : 0; }\n")
    for command in (["./python3", "-S", "-P", "-c", "print(sorted(str(7 ** 900)))"],
                    ["./cc1", "-quiet", "-O1", "-frandom-seed=1", "-nostdinc", "sum.c", "-o", "-"]):
        private_copy("/usr/bin/python3")
        (expected, probed), (output, moved) = (counts_of(engine, command[0], command)
                                               for engine in ("bpf", "detour"))
        wrong = sum(left is not None and left != right for left, right in zip(probed, moved))
        show(f"detours: counts that differ from BPF's, {command[0]}", wrong + (output != expected),
             0, detail=f"{sum(filter(None, moved)):,} blocks ran")


def run_virtual_machines() -> None:
    """Their threads never take the same path twice, so only the output can be compared."""
    Path("Sum.java").write_text(JAVA)
    script = "s = 0; for (i = 0; i < 1e6; i++) s += JSON.stringify([i]).length; console.log(s)"
    for modules, command in ((["node", "libnode.so"], ["node", "-e", script]),
                             (["libjvm.so"], ["java", "Sum.java"])):
        for mode in ("count", "trace") if shutil.which(command[0]) else ():
            selection = [word for name in modules for word in ("-m", name)]
            result = run(UCOV, "record", "--mode", mode, *selection, "--", *command, status=None,
                         timeout=None)
            is_right = (result.stdout, result.returncode) == (run(*command).stdout, 0) and (
                "using" not in result.stderr)
            show(f"detours: runs that differ or are incomplete, {command[0]}, {mode}",
                 not is_right, 0)


if __name__ == "__main__":
    with scratch_folder():
        time_long_runs()
        time_starts()
        measure_growth()
        compare_with_bpf()
        run_virtual_machines()
