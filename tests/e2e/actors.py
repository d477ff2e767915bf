"""Who runs ucov, and by which route: the two things that a promise must not depend on."""

import dataclasses
import json
import re
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import BUILD, ROOT, Result, build, run

USER, GROUP = 61001, 61002
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={GROUP}", "--clear-groups"]
FUZZING = "afl", "corpus"
TWO_CAPABILITIES = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]


@dataclasses.dataclass
class Actor:
    """Works in a folder that has a copy of ucov. Most leave the engine to `auto`."""

    launcher: Sequence[str]
    engine: str
    choice: str = "auto"

    def words(self, subcommand: str, *arguments: object) -> list[object]:
        choice = "bpf" if subcommand in FUZZING and self.engine == "bpf" else self.choice
        return [*self.launcher, "./ucov", subcommand, "--engine", choice, *arguments]

    def engine_of(self, route: str) -> str:
        """For their many runs, `afl` and `corpus` take detours where they have the choice."""
        has_choice = self.choice == "auto" and self.engine != "bpf"
        return "detour" if route in FUZZING and has_choice else self.engine

    def ucov(self, subcommand: str, *arguments: object, **options: Any) -> Result:
        return run(*self.words(subcommand, *arguments), **options)

    def untraced(self, *command: object, **options: Any) -> Result:
        return run(*self.launcher, *command, **options)


ACTORS = {
    "root-bpf": Actor([], "bpf"),
    "root-ptrace": Actor([], "ptrace", "ptrace"),
    "user-bpf": Actor(AS_USER + TWO_CAPABILITIES, "bpf"),
    "user-detour": Actor(AS_USER, "detour", "detour"),
    "user-ptrace": Actor(AS_USER, "ptrace"),
}


@dataclasses.dataclass
class Outcome:
    """What a route shows of a run. Those that make a recording leave it in ucov.data."""

    status: int  # as a shell gives it
    output: str | None


def shell_status(result: Result) -> int:
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


def by_record(actor: Actor, command: Sequence[object]) -> Outcome:
    result = actor.ucov("record", "--", *command, status=None)
    return Outcome(result.returncode, result.stdout)


def by_library(actor: Actor, command: Sequence[object]) -> Outcome:
    libraries = run("pkg-config", "--libs", "libbpf", "libelf", "libdw", "capstone", "libzstd",
                    "libxxhash", "liblzma").stdout.split()
    recorder = build("api/recorder.c", f"-I{ROOT}/include", BUILD / "libucov.a", "-liberty", "-lm",
                     *libraries, "-s")
    result = actor.untraced(recorder, actor.choice, *command, status=None)
    return Outcome(result.returncode, result.stdout)


def by_afl(actor: Actor, command: Sequence[object]) -> Outcome:
    result = actor.ucov("afl", "-o", "ucov.data", "--", *command, status=None)
    return Outcome(shell_status(result), result.stdout)


def by_corpus(actor: Actor, command: Sequence[object]) -> Outcome:
    Path("inputs").mkdir(exist_ok=True)
    Path("inputs/empty").touch()
    table = actor.ucov("corpus", "--timeout", 600, "inputs", "--", *command).stdout
    ((code, name),) = re.findall(r"^ *\d+  (?:exit (\d+)|(SIG\w+)) ", table, re.MULTILINE)
    return Outcome(128 + signal.Signals[name] if name else int(code), None)


ROUTES = {"record": by_record, "library": by_library, "afl": by_afl, "corpus": by_corpus}


def verdict_of(actor: Actor, subcommand: str, *arguments: object) -> str:
    """For the routes that compare runs, and keep no recording."""
    result = actor.ucov(subcommand, "--json", *arguments, status=None)
    assert result.stdout, result.stderr
    return str(json.loads(result.stdout)["verdict"])
