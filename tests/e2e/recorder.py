"""The one driver of the tests of `ucov record`: build, record, and hold the result to an oracle."""

import contextlib
import ctypes
import json
import os
import resource
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import oracle
from evidence import check_few_unknown
from harness import PROGRAMS, Result, build, export, ucov

MODES = ["hit", "count", "trace"]
FAILED = 125
REQUIREMENT_FAILED = "requirement failed"
LIBC = ctypes.CDLL(None, use_errno=True)

# How often the stress tests repeat. UCOV_REPEAT=100 is the full measure.
REPEAT = int(os.environ.get("UCOV_REPEAT", 3))

# A core dump would be a stray file, and a slow one.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def program(source: str, *flags: object, name: str = "", compiler: str = "") -> Path:
    """Builds a test program. Binding is eager, or else threads would race through the PLT."""
    # The header is named so that the kept program depends on its text.
    header = [] if source.endswith(".s") else ["-include", str(PROGRAMS / "work.h")]
    return build(source, "-O2", "-D_GNU_SOURCE", "-pthread", "-Wl,-z,now", *header, *flags,
                 compiler=compiler or ("g++" if source.endswith(".cpp") else "gcc"), name=name)


def plugins() -> list[Path]:
    return [
        program("record/plugin.c", "-shared", "-fPIC", define, f"-Wl,-soname,{name}", name=name)
        for name, define in (("libfirst.so", "-DFIRST"), ("libsecond.so", "-DSECOND"))
    ]


def record(engine: str, mode: str, *arguments: object, **options: Any) -> Result:
    return ucov("record", "--engine", engine, "--mode", mode, *arguments, **options)


def trace_of(recording: object = "ucov.data") -> str:
    return ucov("export", "--format", "trace", recording).stdout


def covered_functions(recording: object = "ucov.data") -> set[str]:
    return {block["function"] for module in export(recording)["modules"]
            for block in module["blocks"] if block["state"] == "covered"}


def blocks_by_address(module: Any) -> dict[int, Any]:
    return {oracle.start_of(block): block for block in module["blocks"]}


_steppings: dict[str, oracle.Stepping] = {}


def stepped(command: Sequence[object], modules: Sequence[Path], **options: Any) -> oracle.Stepping:
    """Single-steps once for all engines and modes. Name the programs by relative paths."""
    key = repr([command, [(path.name, hash(path.read_bytes())) for path in modules]])
    if key not in _steppings:
        _steppings[key] = oracle.single_step(command, modules, status=None, **options)
    stepping = _steppings[key]
    assert REQUIREMENT_FAILED not in stepping.result.stderr, stepping.result.stderr
    return stepping


def check_certain(module: Any, path: Path) -> None:
    """Nothing is unknown or a lower bound, but for blocks that have no instruction to probe."""
    check_few_unknown(module, path)
    doubts = {block["addr"] for block in module["blocks"] if block["state"] != "excluded" and (
        block["state"] == "unknown" or block.get("at_least")
        or None in (block.get("taken", 0), block.get("not_taken", 0)))}
    if doubts:
        listing = json.loads(ucov("blocks", "--json", path).stdout)["modules"][0]["blocks"]
        doubts &= {block["addr"] for block in listing if block["probe"]}
    assert not doubts, f"{path.name}: inexact results for {sorted(doubts)}"


def check_recording(stepping: oracle.Stepping, modules: Sequence[Path], mode: str,
                    certain: bool = True, recording: object = "ucov.data") -> Any:
    """Holds a recording to single-stepping in all that its mode tells, and gives its export."""
    result = export(recording)
    assert result["complete"], result["gaps"]
    assert result["mode"] == mode
    names = sorted(os.path.basename(module["path"]) for module in result["modules"])
    assert names == sorted(path.name for path in modules)
    for path in modules:
        module = oracle.module_named(result, path)
        assert stepping.reached(path.name), f"the test does not run {path.name}"
        oracle.check_coverage(module, stepping.reached(path.name))
        if mode == "hit":
            assert {block["count"] for block in module["blocks"]} <= {0, 1, None}
        else:
            oracle.check_counts(module, stepping)
        if certain:
            check_certain(module, path)
    if mode == "trace":
        oracle.check_order(result, trace_of(recording), stepping)
    oracle.check_crashes(result, stepping)
    return result


def judge(engine: str, mode: str, command: Sequence[object], modules: Sequence[Path],
          *arguments: object, certain: bool = True, is_movable: bool = True, **options: Any) -> Any:
    """Records a command with further `arguments`; its behaviour and the recording must be right.

    Unless the code `is_movable`, detours must give way to probes.
    """
    stepping = stepped(command, modules, **options)
    result = record(engine, mode, *arguments, "--", *command, status=stepping.result.returncode,
                    **options)
    assert result.stdout == stepping.result.stdout
    assert REQUIREMENT_FAILED not in result.stderr, result.stderr
    recording = check_recording(stepping, modules, mode, certain)
    used = recording["engine"].split(",")
    assert used == [engine] if engine != "detour" or is_movable else set(used) - {"detour"}
    return recording


def without_random_addresses() -> None:
    """For preexec_fn. The setting is inherited through ucov or the stepper."""
    address_no_randomize = 0x40000
    LIBC.personality(address_no_randomize)


def repeatable() -> dict[str, Any]:
    """Options for a run whose path through libc, which hangs on addresses, is always the same."""
    environment = {"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"], "PATH": os.environ["PATH"]}
    return {"env": environment, "preexec_fn": without_random_addresses}


def enter_steady_folder(name: str) -> None:
    """For tests that share one single-stepping of code that reads the folder's path."""
    folder = Path.cwd().parent / name
    folder.mkdir(exist_ok=True)
    os.chdir(folder)


def system_call(name: str, *arguments: object) -> None:
    words = [os.fsencode(word) if isinstance(word, str) else word for word in arguments]
    if getattr(LIBC, name)(*words):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def private_mounts() -> Iterator[None]:
    """Moves this process into a mount namespace of its own for a while."""
    new_mount_namespace, recursively_private = 0x20000, 0x44000
    folder = os.getcwd()
    with open("/proc/self/ns/mnt") as original:
        system_call("unshare", new_mount_namespace)
        try:
            system_call("mount", "none", "/", None, recursively_private, None)
            yield
        finally:
            system_call("setns", original.fileno(), new_mount_namespace)
            os.chdir(folder)
