"""The block matcher on whole programs. The symbols of unstripped twins judge its pairs."""

import bisect
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import edited_program
from harness import run, ucov

LISTS = ("gained", "lost", "added", "removed")
pytestmark = pytest.mark.large


class Twin:
    """Says which function of an unstripped program holds an address, and where in it."""

    def __init__(self, program):
        self.symbols, file = [], ""
        for line in run("readelf", "-sW", program).stdout.splitlines():
            row = line.split()
            if len(row) == 8 and row[3] == "FILE":
                file = row[7]
            elif len(row) == 8 and row[3] == "FUNC" and row[6] != "UND" and int(row[2], 0):
                name = f"{file}:{row[7]}" if row[7].startswith("helper") else row[7]
                self.symbols.append((int(row[1], 16), int(row[2], 0), name))
        self.symbols.sort()
        listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout
        self.instructions = sorted(
            int(address, 16) for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)
            if not re.search(r"\bnop|xchg +%ax,%ax", text))

    def place(self, address):
        """The symbol, and how many instructions but nops precede the address in it."""
        start, size, name = self.symbols[bisect.bisect(self.symbols, (address + 1,)) - 1]
        if not start <= address < start + size:
            return None, 0
        return name, bisect.bisect_left(self.instructions, address) - bisect.bisect_left(
            self.instructions, start)

    def function(self, address):
        return (self.place(address)[0] or "").removesuffix(".cold")


def compile_files(sources, *flags, compiler="gcc"):
    run(compiler, "-O2", "-c", *flags, *sources, cwd=sources[0].parent)
    return [source.with_suffix(".o") for source in sources]


def link_and_record(name, objects, *flags, strip=True):
    run("gcc", "-o", f"{name}.twin", *objects, *flags)
    run("objcopy", *["--strip-all"] * strip, f"{name}.twin", name)
    ucov("record", "-o", f"{name}.data", "--", f"./{name}")
    return Twin(f"{name}.twin")


def diff(status):
    return json.loads(
        ucov("diff", "--json", "--pairs", "before.data", "after.data", status=status).stdout)


def mutual_pairs(result):
    return [(int(before, 16), int(after, 16)) for before, after, how
            in result["modules"][0]["pairs"] if how in ("exact", "loose", "edited")]


def wrong_pairs(result, before, after, edited=()):
    return [(hex(old), hex(new), before.place(old), after.place(new))
            for old, new in mutual_pairs(result)
            if before.function(old) != after.function(new)
            or (before.function(old) not in edited and before.place(old) != after.place(new))]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The objects of both versions, and the edits. Files without an edit are compiled once."""
    before, after, edits = edited_program.edited_pair(seed=1)
    old = before.write(tmp_path_factory.mktemp("before"))
    new = after.write(tmp_path_factory.mktemp("after"))
    changed = [file for file, same in zip(new, old) if file.read_text() != same.read_text()]
    objects = compile_files(old, "-ffunction-sections")
    replaced = {each.name: each for each in compile_files(changed, "-ffunction-sections")}
    return objects, [replaced.get(each.name, each) for each in objects], edits


def check_no_difference(before, after):
    result = diff(status=0)
    assert [result[name] for name in LISTS] == [[], [], [], []]
    assert wrong_pairs(result, before, after) == []
    assert len(mutual_pairs(result)) > 1000


@pytest.mark.parametrize("flags", [[], ["-Wl,--sort-section=name"], ["-static"]], ids=str)
def test_relinked_in_another_order(versions, flags):
    objects, _, _ = versions
    shared = [flag for flag in flags if flag == "-static"]
    before = link_and_record("before", objects, *shared)
    after = link_and_record("after", random.Random(2).sample(objects, len(objects)), *flags)
    if shared:  # which string routines run depends on the alignment of their arguments
        result = diff(status=None)
        assert result["added"] == result["removed"] == wrong_pairs(result, before, after) == []
    else:
        check_no_difference(before, after)


@pytest.mark.parametrize("compiler, alignment", [
    ("gcc", ["-falign-functions=64", "-falign-loops=32", "-falign-jumps=1", "-falign-labels=8"]),
    ("clang", ["-mllvm", "-align-all-functions=6", "-mllvm", "-align-all-blocks=3"]),
])
def test_other_alignment_at_fixed_addresses(compiler, alignment):
    sources = edited_program.generate(seed=3, file_count=2).write(Path.cwd() / "source")
    objects = compile_files(sources, "-fno-pie", compiler=compiler)
    before = link_and_record("before", objects, "-no-pie")
    objects = compile_files(sources, "-fno-pie", *alignment, compiler=compiler)
    check_no_difference(before, link_and_record("after", objects[::-1], "-no-pie"))


@pytest.mark.parametrize("strip", [True, False], ids=["stripped", "with symbols"])
def test_a_few_edited_functions(versions, strip):
    old, new, edits = versions
    before = link_and_record("before", old, strip=strip)
    after = link_and_record("after", new[::-1], strip=strip)
    result = diff(status=1)

    blocks = json.loads(ucov("blocks", "--json", "before").stdout)["modules"][0]["blocks"]
    unedited = {int(block["addr"], 16) for block in blocks}
    unedited = {address for address in unedited if before.function(address) not in edits}
    paired = {old for old, _ in mutual_pairs(result)}
    wrong = wrong_pairs(result, before, after, edits)
    print(f"{len(unedited)} unedited, {len(unedited & paired)} paired, {len(wrong)} wrongly")
    assert len(unedited) >= 5000
    assert len(unedited & paired) >= 0.99 * len(unedited)
    assert len(wrong) < 0.001 * len(paired), wrong

    reported = Counter(
        ((before if name == "removed" else after).function(int(entry["addr"], 16)), name)
        for name in LISTS for entry in result[name])
    assert set(edits.items()) <= set(reported)
    assert {function for function, _ in reported} == set(edits)


def test_reordered_and_split_by_bolt(versions):
    objects, _, _ = versions
    link_and_record("before", objects, "-Wl,--emit-relocs", strip=False)
    ucov("record", "--mode", "count", "-o", "counts.data", "--", "./before")
    ucov("export", "--format", "bolt", "-o", "profile", "counts.data")
    run("llvm-bolt-19", "before.twin", "-o", "after", "--data=profile", "--reorder-blocks=ext-tsp",
        "--reorder-functions=cdsort", "--split-functions", "--split-all-cold")
    ucov("record", "-o", "after.data", "--", "./after")
    result = diff(status=None)
    before, after = Twin("before.twin"), Twin("after")
    assert any(".cold.0" in name for _, _, name in after.symbols)
    assert result["gained"] == result["lost"] == []
    assert [entry for entry in result["removed"] if entry["before"]["state"] == "covered"] == []
    for old, new in mutual_pairs(result):
        names = [re.split(r"[./]", twin.function(address).split(":")[-1])[0]
                 for twin, address in ((before, old), (after, new))]
        assert names[0] == names[1] or "" in names, (hex(old), hex(new))
