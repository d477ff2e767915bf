"""Debian's stripped programs and their libraries, against qemu-user and single-stepping."""

import os
import random
import re

import pytest

import oracle
from harness import PROGRAMS, WATCHDOG_SECONDS, export, private_copy, run
from recorder import MODES, enter_steady_folder, judge, program, record, repeatable

pytestmark = pytest.mark.large

MOST_UNKNOWN = 0.003
WORKLOADS = PROGRAMS / "record"

# The arguments, and the library that does the work.
RUNS = {
    "gzip": (["-9", "-n", "-c", "text"], None),
    "xz": (["-1", "-T1", "-c", "text"], "liblzma"),
    "sqlite3": (["-init", os.devnull, ":memory:", f".read {WORKLOADS}/workload.sql"], "libsqlite3"),
}
# Every block's own trap is too slow under ptrace for runs of this length.
CONFIGURATIONS = [(engine, mode) for engine in ("bpf", "detour") for mode in MODES] + [
    ("ptrace", "hit")]
SETTINGS = {"LD_LIBRARY_PATH": ".", "LD_PRELOAD": "./fixed_time"}
WITH_SETTINGS = ["env", *(f"{name}={value}" for name, value in SETTINGS.items())]


def private_library(binary, name):
    found = re.search(rf"({name}\S*) => (\S+)", run("ldd", binary).stdout)
    return private_copy(found[2], found[1])


@pytest.fixture(scope="module")
def emulations():
    return {}


@pytest.mark.parametrize("engine, mode", CONFIGURATIONS, indirect=["engine"])
@pytest.mark.parametrize("name", RUNS)
def test_coverage_equals_qemu(name, engine, mode, emulations, record_property):
    arguments, library = RUNS[name]
    modules = [private_copy(name)]
    modules += [private_library(modules[0], library)] if library else []
    program("record/fixed_time.c", "-shared", "-fPIC")
    words = (WORKLOADS / "workload.sql").read_text().split()
    with open("text", "w") as text:
        text.write(" ".join(random.Random(1).choices(words, k=2000)))
    os.utime("text", (10**9, 10**9))
    command, options = [f"./{name}", *arguments], repeatable()
    if name not in emulations:
        emulations[name] = oracle.emulate(*command, **options | {"env": options["env"] | SETTINGS})
    reached = {path.name: addresses for path, addresses in emulations[name].reached.items()}

    selection = [word for path in modules for word in ("-m", path)]
    result = record(engine, mode, *selection, "--", *WITH_SETTINGS, *command, **options)
    assert result.stdout == emulations[name].result.stdout
    recording = export()
    assert recording["complete"]
    for path in modules:
        unknown = oracle.check_coverage(oracle.module_named(recording, path), reached[path.name])
        record_property(f"unknown in {path.name}", unknown)
        assert unknown <= MOST_UNKNOWN, path.name


@pytest.mark.parametrize("engine, mode", CONFIGURATIONS, indirect=["engine"])
def test_lua_equals_single_stepping(engine, mode, record_property):
    """Lua hashes addresses, which qemu chooses otherwise: its collector takes other paths there."""
    enter_steady_folder("lua")
    lua = private_copy("lua5.4")
    program("record/fixed_time.c", "-shared", "-fPIC")
    command = [*WITH_SETTINGS, "./lua5.4", WORKLOADS / "workload.lua"]
    options = repeatable() | {"timeout": 5 * WATCHDOG_SECONDS}  # a million steps
    blocks = judge(engine, mode, command, [lua], "-m", lua, **options)["modules"][0]["blocks"]
    unknown = sum(block["state"] == "unknown" for block in blocks) / len(blocks)
    record_property("unknown in lua5.4", unknown)
    assert unknown <= MOST_UNKNOWN
