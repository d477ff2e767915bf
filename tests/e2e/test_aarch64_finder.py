"""The block finder on AArch64 files, against objdump, clang's block map and qemu-aarch64."""

import itertools
import os
import random
import re
from pathlib import Path

import pytest

import evidence
import oracle
from aarch64 import cross_build
from harness import ROOT, run, ucov
from listing import (BLOCK_MAP_FLAGS, Listing, branch_targets, instructions, stripped,
                     without_sections)

LINKS = {"pie": ["-fPIE", "-pie"], "fixed": ["-fno-PIE", "-no-pie"], "static": ["-static"]}
PROTECTIONS = {"plain": [], "protected": ["-mbranch-protection=standard"]}
NO_UNWIND = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
TRANSFER = re.compile(r"(b|b\.\w+|bl|[ct]bn?z|bl?r(a[ab]z?)?|ret(a[ab])?|svc|brk|udf)\s")
THREADED_JUMPS = 3  # in switches.c, through addresses that the program has copied
DATA = re.compile(r"\.(word|inst|byte|short)")


def labels_of(binary):
    rows = run("aarch64-linux-gnu-nm", "--defined-only", binary).stdout.splitlines()
    return {row.split()[2]: int(row.split()[0], 16) for row in rows}


def check(binary, twin):
    """No probe in data, which the symbols of `binary` mark. All that runs is in whole blocks."""
    listing, known = Listing(twin), instructions(binary)
    strays = {at for at in listing.probes if at not in known or DATA.match(known[at])}
    assert not strays, oracle.listed(strays)
    reached = oracle.emulate(binary).reached[binary.resolve()]
    assert not listing.outside(reached), oracle.listed(listing.outside(reached))
    for address in set(known) - set(listing.blocks) - set(listing.outside(set(known))):
        assert not TRANSFER.match(known[address - 4] + " "), hex(address)
        assert (address in reached) == (address - 4 in reached), hex(address)
    return listing


def matrix():
    """A third of the builds, in which each choice occurs. UCOV_MATRIX=full runs all."""
    for (one, compiler), (two, level), (three, link), (four, protection) in itertools.product(
            *map(enumerate, [["gcc", "clang-19"], ["-O0", "-O1", "-O2", "-O3"], LINKS,
                             PROTECTIONS])):
        if (one + two + three + four) % 3 == 0 or os.environ.get("UCOV_MATRIX") == "full":
            yield compiler, level, link, protection


@pytest.mark.parametrize("compiler, level, link, protection", matrix())
def test_matrix(compiler, level, link, protection):
    is_clang = compiler != "gcc"
    # The decoder's source is there for its many switches.
    extra = [*BLOCK_MAP_FLAGS, f"-I{ROOT}/src", ROOT / "src/arch/x86_64/encoding.c"]
    binary = cross_build("finder/switches.c", level, *LINKS[link], *PROTECTIONS[protection],
                         *extra * is_clang, compiler=compiler)
    listing = check(binary, stripped(binary))
    if is_clang:
        targets = branch_targets(binary)
        assert len(targets) > 100
        assert not targets - set(listing.blocks), oracle.listed(targets - set(listing.blocks))
    assert link == "static" or len(listing.module["unresolved"]) <= THREADED_JUMPS


@pytest.mark.parametrize("link", ["pie", "fixed"])
@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang-19", "-O2")])
def test_no_unwind_tables_and_no_section_headers(compiler, level, link):
    binary = cross_build("finder/switches.c", level, *LINKS[link], *NO_UNWIND, compiler=compiler)
    check(binary, without_sections(stripped(binary)))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-fno-plt"), ("gcc", "-mcmodel=tiny"), ("gcc", "-mcmodel=large -fno-PIE -no-pie"),
    ("gcc", "-march=armv8.3-a -mbranch-protection=pac-ret+leaf+b-key"),
    ("gcc", "-Os -fuse-ld=gold"), ("clang-19", "-mcmodel=large -fno-PIE -no-pie"),
    ("clang-19", "-Oz -march=armv9-a"),
])
def test_code_models_and_linkers(compiler, flags):
    binary = cross_build("finder/switches.c", "-O2", *flags.split(), compiler=compiler)
    listing = check(binary, stripped(binary))
    assert len(listing.module["unresolved"]) <= THREADED_JUMPS
    assert listing.module["content_hash"] == Listing(binary).module["content_hash"]
    assert "-fno-plt" in flags or listing.of_function("qsort@plt")


def test_stubs_that_check_and_authenticate():
    binary = cross_build("finder/switches.c", "-O2", "-Wl,-z,pac-plt,-z,force-bti", "-no-pie")
    text = run("aarch64-linux-gnu-objdump", "-d", binary).stdout
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", text, re.MULTILINE)
    blocks = Listing(stripped(binary)).blocks
    assert len(stubs) > 5
    assert [blocks[int(address, 16)]["function"] for address, _ in stubs] == [
        name for _, name in stubs]


def test_table_edges_are_exact():
    listing = Listing(cross_build("finder/switches.c", "-O2", compiler="clang-19"))
    for name in "masked", "unbounded", "under_pressure":
        assert max(len(listing.successors(at)) for at in listing.of_function(name)) == 8, name


def test_exceptions():
    binary = cross_build("finder/throws.cpp", "-O2", compiler="g++")
    assert not check(binary, stripped(binary)).module["unexplained"]
    assert not [name for name in {block["function"] for block in Listing(binary).blocks.values()}
                if name.startswith("$")]


@pytest.mark.parametrize("link", ["pie", "fixed"])
@pytest.mark.parametrize("unwind", [[], ["-Wa,--defsym,UNWIND=1"]], ids=["bare", "unwind"])
def test_assembly(link, unwind):
    binary = cross_build("aarch64/shapes.s", *LINKS[link], *unwind)
    labels = labels_of(binary)
    twins = [binary, stripped(binary), without_sections(binary)]
    for twin, analysis in zip(twins, evidence.analyse(*twins)):
        listing = check(binary, twin)
        assert not listing.module["unresolved"]
        for name, address in labels.items():
            if name.startswith("block_"):
                assert address in listing.blocks, name
                assert not unwind or address in {block.start for block in analysis.code}, name
            elif name.startswith("inside_"):
                assert address not in analysis.sites, name
            elif name.startswith("data_") and name != "data_start":
                data = range(address, labels[name.replace("data_", "end_")])
                assert not analysis.sites & set(data), name


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6"])
def test_library_has_every_target_that_objdump_shows(name):
    library = oracle.CROSS_LIBRARIES / "lib" / name
    listing, known = Listing(library), instructions(library)
    direct = re.compile(r"(?:b|bl|b\.\w+|[ct]bn?z)\s.*?(\w+) <")
    sources = set(known) - set(listing.outside(set(known)))
    targets = {int(found[1], 16) for at in sources if (found := direct.match(known[at]))}
    assert len(targets) > 20_000 and not targets - set(listing.blocks)
    assert sum(gap["size"] for gap in listing.module["unexplained"]) < 2000


def test_result_does_not_depend_on_the_threads():
    library = oracle.CROSS_LIBRARIES / "lib/libc.so.6"
    assert len({ucov("blocks", "--json", library, env={"UCOV_THREADS": str(count)}).stdout
                for count in (1, 5)}) == 1


def test_damaged_files_give_a_result_or_a_message():
    original = cross_build("aarch64/shapes.s", "-Wa,--defsym,UNWIND=1").read_bytes()
    chance = random.Random(1)
    for _ in range(100):
        contents = bytearray(original)
        for _ in range(chance.choice([1, 10, 300])):
            contents[chance.randrange(20, 4096)] = chance.randrange(256)
        Path("damaged").write_bytes(contents)
        result = ucov("blocks", "--json", "damaged", status=None)
        assert result.returncode == 0 or (result.returncode == 2 and "damaged" in result.stderr)
