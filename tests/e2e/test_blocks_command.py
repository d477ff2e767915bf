"""`ucov blocks`: its outputs, and the cache of analyses behind it."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import UCOV, build, export, run, symbols, ucov

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture
def program():
    return build("exports/shapes.c", "-O2", "-g")


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd() / "cache"))
    return Path.cwd() / "cache" / "ucov"


def listing(binary):
    return json.loads(ucov("blocks", "--json", binary).stdout)["modules"][0]


def test_text_and_json_agree_with_each_other_and_with_nm(program):
    blocks = listing(program)["blocks"]
    starts = {block["addr"] for block in blocks}
    assert all(set(block["successors"]) <= starts for block in blocks)
    assert all(0 <= int(block["probe"], 16) - int(block["addr"], 16) < block["size"]
               for block in blocks if block["probe"])
    text = ucov("blocks", program).stdout
    assert re.search(rf"blocks +{len(blocks)},", text)
    own = [block for block in blocks if block["function"] == "choose"]
    row = rf"{symbols(program)['choose']:#x} +{sum(b['size'] for b in own)} +{len(own)}  choose\n"
    assert re.search(row, text)
    assert text.startswith(ucov("blocks", "--summary", program).stdout)
    assert "digraph" in ucov("blocks", "--dot", "choose", program).stdout


@pytest.mark.parametrize("arguments, message", [
    ([], "give one program"),
    (["--json", "--summary", "shapes"], "only one of"),
    (["missing"], "missing"),
])
def test_bad_usage(arguments, message):
    assert message in ucov("blocks", *arguments, status=2).stderr


def test_cache_goes_by_content(program, cache):
    expected = listing(program)["blocks"]
    (entry,) = cache.iterdir()
    written = entry.stat().st_mtime_ns
    shutil.copy(program, "renamed")
    assert listing("renamed")["blocks"] == expected
    assert [path.stat().st_mtime_ns for path in cache.iterdir()] == [written]
    run("strip", "renamed")
    assert "choose" not in {block["function"] for block in listing("renamed")["blocks"]}


def test_cache_notices_a_debug_file(program, cache):
    run("objcopy", "--only-keep-debug", program, "shapes.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=shapes.debug", program)
    os.rename("shapes.debug", "hidden")
    assert " choose\n" not in ucov("blocks", program).stdout
    os.rename("hidden", "shapes.debug")
    assert " choose\n" in ucov("blocks", program).stdout


def test_damaged_entry_is_replaced(program, cache):
    expected = listing(program)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"\xff" * 8 + whole[middle + 8:]):
        entry.write_bytes(damaged)
        assert listing(program) == expected
        assert entry.read_bytes() == whole


def test_unusable_cache_costs_only_time(program, cache):
    expected = ucov("blocks", program).stdout
    shutil.rmtree(cache)
    limited = run("sh", "-c", 'ulimit -f 0; exec "$@"', "sh", UCOV, "blocks", program)
    assert limited.stdout == expected
    shutil.rmtree(cache)
    cache.touch()
    result = ucov("blocks", program)
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize("expose", [
    lambda entry: entry.chmod(0o620),
    lambda entry: entry.parent.chmod(0o707),
    pytest.param(lambda entry: os.chown(entry, NOBODY, -1), marks=needs_root),
    pytest.param(lambda entry: os.chown(entry.parent, NOBODY, -1), marks=needs_root),
])
def test_entry_that_others_could_write_is_not_trusted(program, cache, expose):
    other = listing(build("exports/shapes.c", "-O0", name="other"))["blocks"]
    (other_entry,) = cache.iterdir()
    expected = listing(program)["blocks"]
    (entry,) = set(cache.iterdir()) - {other_entry}
    other_entry.rename(entry)
    assert listing(program)["blocks"] == other
    expose(entry)
    assert listing(program)["blocks"] == expected


@needs_root
def test_root_makes_no_cache_in_another_users_folder(program, cache):
    cache.parent.mkdir()
    os.chown(cache.parent, NOBODY, NOBODY)
    listing(program)
    assert not cache.exists()


def test_longest_unused_entries_are_evicted(program, cache):
    cache.mkdir(mode=0o700, parents=True)
    for age, name in enumerate(["new.graph", "middle.graph", "old.graph", "foreign.txt"]):
        (cache / name).touch()
        os.truncate(cache / name, 200 << 20)
        os.utime(cache / name, (0, 1000 - age))
    listing(program)
    names = {path.name for path in cache.iterdir()}
    assert len(names) == 4 and names > {"new.graph", "middle.graph", "foreign.txt"}


def test_recording_is_the_same_with_a_cold_or_warm_cache(program, cache):
    for name in ("cold", "warm"):
        ucov("record", "-o", name, "--", program)
    assert Path("cold").read_bytes() == Path("warm").read_bytes()
    recorded = export("warm")["modules"][0]["blocks"]
    assert [b["addr"] for b in recorded] == [b["addr"] for b in listing(program)["blocks"]]


def test_a_file_without_code_gets_a_warning():
    run("objcopy", "--only-keep-debug", build("diff_inputs.c", "-g"), "only.debug")
    assert "found no code" in ucov("blocks", "only.debug").stderr


@pytest.mark.parametrize("flags", [[], ["-s"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_a_stub_that_only_a_tail_call_reaches_has_its_own_name(flags):
    Path("tail.c").write_text("""#include <unistd.h>
        int one(void) { return getuid(); }
        int two(void) { return getgid(); }
        int main(void) { return getpid() + getppid(); }""")
    run("gcc", "-O2", "tail.c", "-o", "tail", *flags)
    stubs = re.findall(r"^0*(\w+) <(\w+@plt)>:", run("objdump", "-d", "tail").stdout, re.M)
    (module,) = json.loads(ucov("blocks", "--json", "tail").stdout)["modules"]
    names = {block["addr"]: block["function"] for block in module["blocks"]}
    assert len(stubs) >= 4
    assert [(address, names["0x" + address]) for address, _ in stubs] == stubs
