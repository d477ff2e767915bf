"""afl-fuzz through `ucov afl`, against builds with afl-clang-fast, from a campaign's first run."""

import contextlib
import os
import shutil
import statistics as averages
import struct
import zlib
from pathlib import Path

from fuzzer import AFL_SETTINGS, LIBC, driven, statistics, write_inputs
from harness import UCOV, build, export, run, ucov
from measure import Command, scratch_folder, show

PR_SET_CHILD_SUBREAPER = 36
SECONDS = int(os.environ.get("UCOV_FUZZ_SECONDS", 5))
ROUNDS = int(os.environ.get("UCOV_FUZZ_ROUNDS", 3))
TARGETS = os.environ.get("UCOV_FUZZ_TARGETS", "tiny stb_image sqlite").split()
# No Debian package has the amalgamation, sqlite3.c.
SQLITE = os.environ.get("UCOV_SQLITE_SOURCE")
SQL = (b"create table t(a, b text); insert into t values(1, 'x'), (2.5, null);"
       b"select a + 1, upper(b) from t where a < 9 order by 2;")


def png() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 4, 8, 2, 0, 0, 0))
            + chunk(b"IDAT", zlib.compress(bytes(52))) + chunk(b"IEND", b""))


def processor_seconds() -> float:
    """Of all that we have started, once it has ended. Orphans are ours too."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return os.times().children_user + os.times().children_system


def fuzz(seed: int, command: Command, plain: Path) -> tuple[float, int]:
    """One campaign: its runs a second, and the blocks of the plain build that its queue reaches.

    afl-fuzz keeps all to one core, so processor time is what the clock shows on an idle machine.
    """
    shutil.rmtree("out", ignore_errors=True)
    Path("ucov.data").unlink(missing_ok=True)
    start = processor_seconds()
    run("afl-fuzz", "-s", seed, "-V", SECONDS, "-i", "in", "-o", "out", "--", *command,
        timeout=SECONDS + 100)
    seconds = processor_seconds() - start
    ucov("corpus", "-o", "queue.data", "out/default/queue", "--", plain, "@@")
    return (int(statistics("out/default")["execs_done"]) / seconds,
            sum(bool(row["count"]) for row in export("queue.data")["modules"][0]["blocks"]))


def compare(name: str, source: str, seeds: dict[str, bytes], library: str = "") -> None:
    def make(compiler: str, output: str, *flags: str) -> Path:
        objects = [build(library, "-O2", "-c", compiler=compiler)] if library else []
        return driven(source, *objects, "-O2", *flags, "-lm", compiler=compiler, name=output)

    shutil.rmtree("in", ignore_errors=True)
    write_inputs("in", seeds)
    plain = make("clang", "plain", "-s")
    ucov("corpus", "in", "--", plain, "@@")
    commands: dict[str, Command] = {
        "forking build": [make("afl-clang-fast", "forking"), "@@"],
        "forking": [UCOV, "afl", "--", plain, "@@"],
        "persistent build": [make("afl-clang-fast", "persistent", "-DPERSISTENT")],
        "--harness": [UCOV, "afl", "--harness", "fuzz_one", "--", plain, "@@"],
        "--persistent main": [UCOV, "afl", "--persistent", "main", "--", plain, "@@"],
    }
    rounds = [{side: fuzz(seed, command, plain) for side, command in commands.items()}
              for seed in range(1, ROUNDS + 1)]
    for ours, theirs, least in (("forking", "forking build", 0.9),
                                ("--harness", "persistent build", 0.7),
                                ("--persistent main", "forking", 3 if name == "tiny" else None)):
        for index, what in enumerate(["runs a second", "blocks reached"]):
            show(f"fuzz {name}: {what}, {ours} / {theirs}",
                 averages.median(result[ours][index] / result[theirs][index] for result in rounds),
                 at_least=None if index else least,
                 detail=" / ".join(f"{averages.median(each[side][index] for each in rounds):.0f}"
                                   for side in (ours, theirs)))


if __name__ == "__main__":
    os.environ.update(AFL_SETTINGS)
    del os.environ["AFL_NO_AFFINITY"]
    os.environ["AFL_TRY_AFFINITY"] = "1"
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1)
    with scratch_folder():
        if "tiny" in TARGETS:
            compare("tiny", "tiny.c", {"seed": b"AAAAAAAA"})
        if "stb_image" in TARGETS:
            compare("stb_image", "image.c", {"png": png(), "pnm": b"P6 2 2 255\n" + bytes(12)})
        if "sqlite" in TARGETS and SQLITE:
            compare("sqlite", "statements.c", {"sql": SQL}, os.path.abspath(SQLITE))
        elif "sqlite" in TARGETS:
            print("fuzz sqlite: left out, since UCOV_SQLITE_SOURCE does not name a sqlite3.c")
