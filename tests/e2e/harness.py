"""Running ucov and other programs, and building the test programs."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UCOV_BUILD", ROOT / "build"))
UCOV = BUILD / "ucov"
PROGRAMS = ROOT / "tests" / "programs"
SHARED = ROOT.parent / "shared"
WATCHDOG_SECONDS = float(os.environ.get("UCOV_WATCHDOG_SECONDS", 120))
# The host compiles the programs of an emulated machine for this target, such as aarch64-linux-gnu.
TARGET = os.environ.get("UCOV_TARGET")

Result = subprocess.CompletedProcess[str]


def run(*command: object, status: int | None = 0, **options: Any) -> Result:
    """Runs a command under the watchdog and checks its exit status, unless that is None."""
    options.setdefault("timeout", WATCHDOG_SECONDS)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in command]
    result = subprocess.run(words, text=True, errors="surrogateescape", **options)
    assert status in (None, result.returncode), (
        f"{words} gave status {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


def ucov(*arguments: object, **options: Any) -> Result:
    return run(UCOV, *arguments, **options)


def export(recording: object = "ucov.data") -> Any:
    return json.loads(ucov("export", "--format", "json", recording).stdout)


def for_target(compiler: str) -> list[str]:
    if not TARGET or "/" in compiler:
        return [compiler]
    return [compiler, f"--target={TARGET}"] if "clang" in compiler else [f"{TARGET}-{compiler}"]


def build(source: str | Path, *flags: object, compiler: str = "gcc", name: str = "") -> Path:
    """Compiles a file of tests/programs, or any other, and gives a copy in the current folder.

    Results are kept by source text and flags, so a kernel under test needs no compiler.
    """
    path = PROGRAMS / source
    words = [compiler, str(path), *map(str, flags)]
    key = hashlib.sha256(repr(words).encode())
    for part in [path, *sorted(path.parent.glob("*.h")), *map(Path, words[2:])]:
        if os.path.isfile(part):
            key.update(part.read_bytes())
    kept = BUILD / "programs" / f"{path.stem}-{key.hexdigest()[:16]}"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        unfinished = kept.with_suffix(f".{os.getpid()}")
        run(*for_target(compiler), *words[1:], "-o", unfinished)
        unfinished.rename(kept)
    return private_copy(kept, name or path.stem)


def private_copy(program: str | Path, name: str = "") -> Path:
    """Copies a file, or a program on PATH, into the current folder."""
    source = Path(shutil.which(program) or program)
    copy = Path.cwd() / (name or source.name)
    copy.unlink(missing_ok=True)
    shutil.copy(source, copy)
    return copy


def symbols(binary: Path) -> dict[str, int]:
    """The defined symbols' addresses, according to nm."""
    rows = (line.split() for line in run("nm", "--defined-only", binary).stdout.splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
