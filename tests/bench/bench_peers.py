"""One table of whole-command times, as ratios to native: both engines beside other tools."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import PROGRAMS, UCOV, build, private_copy
from measure import Command, cost, scratch_folder, show

LONG_SECONDS = float(os.environ.get("UCOV_LONG_SECONDS", 5))
# The slow peers get a run this much shorter, so that the table takes minutes. Less their cost for
# an empty run, their time grows with the work, and is scaled back up.
SHORTENING = 20
# Noise only ever adds time, so the best round counts, for every column alike.
LONG_ROUNDS, SHORT_ROUNDS = 5, 7
DETACH_SECONDS = 1
# Another build of ucov, such as the last release, gets a column for its BPF engine.
BASELINE = os.environ.get("UCOV_BASELINE")


@dataclass
class Row:
    name: str
    program: Path
    arguments: Callable[[float], list[object]]  # for this share of the work
    is_long: bool = False
    starts: int = 1
    gcov_build: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)


def repeated(row: Row, command: Command, starts: int) -> Command:
    loop = f'for _ in $(seq {starts}); do "$@"; done' if row.starts > 1 else 'exec "$@"'
    return ["sh", "-c", f"exec 2>messages; {loop}", "sh", *command]


def long_row(name: str, arguments: Callable[[int], list[object]], trial: int) -> Row:
    program = private_copy(name)
    size = trial
    for _ in range(2):  # the time is not quite linear in the size
        seconds = best_seconds({name: [program, *arguments(size)]}, 3)[name]
        size = int(size * LONG_SECONDS / seconds)
    return Row(name, program, lambda share: arguments(max(int(size * share), 1)), is_long=True)


def xz_arguments(kilobytes: int) -> list[object]:
    path = Path(f"xz-{kilobytes}")
    if not path.exists():
        with open(shutil.which("python3.11", path="/usr/bin") or UCOV, "rb") as source:
            path.write_bytes(source.read(1 << 20)[:kilobytes << 10])
    return ["-6", "-T1", "-c", *[path] * max(kilobytes >> 10, 1)]


def sqlite_arguments(count: int) -> list[object]:
    return [":memory:", "create table t(a, b); create index i on t(b);"
            f"with recursive n(x) as (select 1 union all select x + 1 from n where x < {count})"
            "insert into t select x, x * 7919 % 100003 from n; select count(distinct b) from t;"]


def rows() -> list[Row]:
    words = PROGRAMS / "record" / "version.c"
    flags = ["-O2", "-D_GNU_SOURCE", "-include", PROGRAMS / "work.h"]
    return [
        long_row("lua5.4", lambda size: [PROGRAMS / "record" / "long_run.lua", size], 2000),
        long_row("xz", xz_arguments, 2048),
        long_row("sqlite3", sqlite_arguments, 400_000),
        Row("perl -e 1", private_copy("/usr/bin/perl"), lambda _: ["-e", 1]),
        Row("python3 -S -c pass", private_copy("/usr/bin/python3"), lambda _: ["-S", "-c", "pass"]),
        Row("200 starts of gzip", private_copy("gzip"), lambda _: ["-c", words], starts=200),
        Row("200 starts, from source", build(words, *flags), lambda _: [], starts=200,
            gcov_build=build(words, *flags, "--coverage", name="version-gcov")),
    ]


def peers() -> dict[str, Command]:
    commands: dict[str, Command] = {
        "qemu-user": ["qemu-x86_64", "-d", "in_asm", "-D", "qemu.log"],
        "callgrind": ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out"],
        "kcov": ["kcov", "--collect-only", "kcov.out"],
        "drcov": ["drrun", "-t", "drcov", "--"],
        "litecov": ["litecov", "-instrument_module", "{}", "-coverage_file", "litecov.out", "--"],
    }
    return {name: words for name, words in commands.items() if shutil.which(str(words[0]))}


def time_peer(row: Row, words: Command) -> float:
    def seconds(share: float) -> float:
        prefix = [row.program.name if word == "{}" else word for word in words]
        command = [*prefix, row.program, *row.arguments(share)]
        return cost(repeated(row, command, int(row.starts * share))).seconds

    if not row.is_long and row.starts == 1:
        return min(seconds(1) for _ in range(SHORT_ROUNDS))
    empty = seconds(0)
    return empty + (seconds(1 / SHORTENING) - empty) * SHORTENING


def own_commands(row: Row, share: float) -> dict[str, Command]:
    command = [row.program, *row.arguments(share)]
    commands = {"native": repeated(row, command, row.starts)}
    # Most of the work of xz and sqlite3 is done in their libraries.
    library = {"xz": "liblzma.so", "sqlite3": "libsqlite3.so"}.get(row.name)
    for engine in "bpf", "ptrace", *["baseline"] * bool(BASELINE):
        record = [BASELINE if engine == "baseline" else UCOV, "record", "--engine",
                  "ptrace" if engine == "ptrace" else "bpf", *(["-m", library] if library else [])]
        if row.starts > 1:
            commands[engine] = [*record, "-m", row.program, "--", *commands["native"]]
        else:
            own = ["-m", row.program] if library else []
            commands[engine] = repeated(row, [*record, *own, "--", *command], 1)
    return commands


def best_seconds(commands: dict[str, Command], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, words in commands.items():
            times[name].append(cost(words).seconds)
            # The keeper detaches in the background, which must not fall on the next command.
            time.sleep(DETACH_SECONDS if name in ("bpf", "baseline") else 0)
    return {name: min(values) for name, values in times.items()}


def time_row(row: Row) -> None:
    commands = own_commands(row, 1)
    for engine in "ptrace", "bpf":
        shutil.rmtree("cache", ignore_errors=True)
        row.seconds[f"{engine} cold"] = best_seconds({engine: commands[engine]}, 1)[engine]
    if row.gcov_build:
        os.environ["GCOV_PREFIX"] = "gcov.out"
        commands["gcov"] = repeated(row, [row.gcov_build], row.starts)
    row.seconds.update(best_seconds(commands, LONG_ROUNDS if row.is_long else SHORT_ROUNDS))
    row.seconds.update({name: time_peer(row, words) for name, words in peers().items()})


def show_fixed_cost(row: Row) -> None:
    """Noise on a long run can exceed all that recording adds, which a short one shows better."""
    seconds = best_seconds(own_commands(row, 1 / SHORTENING), SHORT_ROUNDS)
    show(f"peers: seconds that bpf adds to a short run, {row.name}",
         seconds["bpf"] - seconds["native"], detail=f"to {seconds['native']:.2f} s")
    if BASELINE:
        show(f"peers: that / the baseline's, {row.name}",
             (seconds["bpf"] - seconds["native"]) / (seconds["baseline"] - seconds["native"]))


def main() -> None:
    columns = ["bpf cold", "bpf", "ptrace cold", "ptrace", *["baseline"] * bool(BASELINE),
               *peers(), "gcov"]
    print(f"{'times native':<24}{'native s':>9}" + "".join(f"{name:>12}" for name in columns))
    table = rows()
    for row in table:
        time_row(row)
        native = row.seconds["native"]
        cells = (f"{row.seconds[name] / native:.2f}" if name in row.seconds else "-"
                 for name in columns)
        print(f"{row.name:<24}{native:>9.4f}", *(f"{cell:>11}" for cell in cells), flush=True)
    for row in table:
        bpf = row.seconds["bpf"]
        if row.is_long:
            show(f"peers: bpf / native, {row.name}", bpf / row.seconds["native"], 1.05)
            show_fixed_cost(row)
        show(f"peers: bpf / qemu-user, {row.name}", bpf / row.seconds["qemu-user"], 1)


if __name__ == "__main__":
    with scratch_folder():
        main()
