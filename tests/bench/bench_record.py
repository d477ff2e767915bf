"""What `ucov record` costs with the BPF engine, whole command included."""

import os
import subprocess
from pathlib import Path

from harness import PROGRAMS, UCOV, export, private_copy
from measure import Command, cost, median_seconds, scratch_folder, show
from recorder import program

SCRIPT = PROGRAMS / "record" / "long_run.lua"


def recorded(mode: str, *arguments: object) -> Command:
    """Without ucov's summary, which would bury the figures."""
    return ["sh", "-c", 'exec "$@" 2>messages', "sh",
            UCOV, "record", "--engine", "bpf", "--mode", mode, *arguments]


def hit_against_native(what: str, command: Command, at_most: float) -> None:
    seconds = median_seconds({"native": command, "hit": recorded("hit", "--", *command)}, rounds=3)
    show(f"record: hit / native, {what}", seconds["hit"] / seconds["native"], at_most,
         detail=f"{seconds['hit']:.2f} s / {seconds['native']:.2f} s")


def counting_against_every_block(what: str, command: Command) -> None:
    seconds = median_seconds({
        "every block": recorded("count", "--probe-every-block", "--", *command),
        "ptrace": recorded("count", "--engine", "ptrace", "--", *command),
        "count": recorded("count", "--", *command),
        "trace": recorded("trace", "--", *command),
    }, rounds=1)  # the baseline alone takes many seconds
    for mode in "count", "trace":
        show(f"record: {mode} / a probe on every block, {what}",
             seconds[mode] / seconds["every block"], 0.4,
             detail=f"{seconds[mode]:.2f} s / {seconds['every block']:.2f} s")
    show(f"record: count by ptrace / by BPF, {what}", seconds["ptrace"] / seconds["count"])
    blocks = sum(block["count"] or 0 for block in export()["modules"][0]["blocks"])
    show(f"record: trace file's bytes a block, {what}", os.path.getsize("ucov.data") / blocks, 1,
         detail=f"{blocks:,} blocks")


def main() -> None:
    lua, gzip = private_copy("lua5.4"), private_copy("gzip")
    trial = subprocess.run([str(word) for word in recorded("hit", "--", lua, "-e", "")])
    if trial.returncode:
        raise SystemExit(Path("messages").read_text().strip())
    rounds = int(2000 * 2.5 / cost([lua, SCRIPT, 2000]).seconds)
    hit_against_native("Lua", [lua, SCRIPT, rounds], 1.15)
    long_run = program("record/long_run.c")
    hit_against_native("8 threads", [long_run, "threads"], 1.2)
    hit_against_native("400 forks", [long_run, "forks"], 1.2)
    counting_against_every_block("Lua", [lua, SCRIPT, 3])
    Path("input").write_bytes(lua.read_bytes()[:12_000])
    counting_against_every_block("gzip", [gzip, "-c", "input"])


if __name__ == "__main__":
    with scratch_folder():
        main()
