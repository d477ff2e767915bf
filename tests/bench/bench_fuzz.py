"""afl-fuzz through `ucov afl`, against a build with afl-clang-fast."""

import os
import struct
import zlib
from pathlib import Path

from fuzzer import AFL_SETTINGS, statistics, write_inputs
from harness import PROGRAMS, ROOT, UCOV, build, export, run, ucov
from measure import Command, scratch_folder, show

SECONDS = int(os.environ.get("UCOV_FUZZ_SECONDS", 20))


def png() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 4, 8, 2, 0, 0, 0))
            + chunk(b"IDAT", zlib.compress(bytes(52))) + chunk(b"IEND", b""))


def fuzz(inputs: str, output: str, command: Command) -> int:
    """One campaign. Returns the number of executions, with those of the one that it resumes."""
    run("afl-fuzz", "-s", 1, "-V", SECONDS, "-i", inputs, "-o", output, "--", *command, "@@",
        timeout=SECONDS + 100)
    return int(statistics(f"{output}/default")["execs_done"])


def compare(name: str, source: Path, seeds: dict[str, bytes]) -> None:
    write_inputs(f"{name}-in", seeds)
    plain = build(source, "-O2", "-s", "-lm", compiler="clang", name=f"{name}-plain")
    built_in = build(source, "-O2", "-lm", compiler="afl-clang-fast", name=f"{name}-afl")
    speed, blocks = {}, {}
    commands: dict[str, Command] = {"source": [built_in], "ucov": [UCOV, "afl", "--", plain]}
    for side, command in commands.items():
        output = f"{name}-{side}"
        early_runs = fuzz(f"{name}-in", output, command)
        ucov("corpus", "-o", "queue.data", f"{output}/default/queue", "--", plain, "@@")
        rows = export("queue.data")["modules"][0]["blocks"]
        blocks[side] = sum(bool(row["count"]) for row in rows)
        # The steady state is a resumed campaign, which has the easy finds behind it.
        speed[side] = (fuzz("-", output, command) - early_runs) / SECONDS
    show(f"fuzz: speed / afl-clang-fast, {name}", speed["ucov"] / speed["source"], at_least=0.8,
         detail=f"{speed['ucov']:.0f} / {speed['source']:.0f} a second, stability "
                f"{statistics(f'{name}-ucov/default')['stability']}")
    show(f"fuzz: blocks reached in {SECONDS} s / afl-clang-fast, {name}",
         blocks["ucov"] / blocks["source"], detail=f"{blocks['ucov']} / {blocks['source']}")
    for option in "--full", "--counts":
        runs = fuzz(f"{name}-in", f"{name}{option}", [UCOV, "afl", option, "--", plain])
        show(f"fuzz: speed with {option} / afl-clang-fast, {name}",
             runs / SECONDS / speed["source"], detail=f"{runs / SECONDS:.0f} a second")


if __name__ == "__main__":
    os.environ.update(AFL_SETTINGS)
    del os.environ["AFL_NO_AFFINITY"]
    os.environ["AFL_TRY_AFFINITY"] = "1"
    with scratch_folder():
        compare("tiny", ROOT / "examples" / "afl-stripped" / "lock.c", {"seed": b"AAAAAAAA"})
        compare("stb_image", PROGRAMS / "fuzz" / "image.c",
                {"png": png(), "pnm": b"P6 2 2 255\n" + bytes(12)})
