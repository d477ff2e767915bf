"""The block finder against objdump, clang's block map and qemu, without recording anything."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

import oracle
from harness import PROGRAMS, ROOT, build, run, symbols, ucov
from listing import (BLOCK_MAP_FLAGS, Listing, branch_targets, instructions, stripped,
                     without_sections)

LINKS = {"pie": ["-fPIE", "-pie"], "fixed": ["-fno-PIE", "-no-pie"], "static": ["-static"]}
NO_UNWIND = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
WAITS = re.compile(r"f(stcw|stsw|stenv|save|clex|init)\b")
TRANSFER = re.compile(r"(?:bnd |notrack |repz |addr32 )*(j[a-z]+|call|ret|syscall|ud2|hlt)\b")


def switches(*flags, compiler="gcc"):
    return build("finder/switches.c", *flags, compiler=compiler)


def check_against_objdump(listing, binary):
    known = instructions(binary)
    # objdump shows fwait and the instruction after it as one.
    waits = {address + 1 for address, text in known.items() if WAITS.match(text)}
    strays = listing.probes - set(known) - waits
    assert not strays, oracle.listed(strays)
    for start in set(listing.blocks) - set(known):
        assert known.get(start - 1, "").startswith("lock"), hex(start)
    return known


def check_against_run(listing, binary, known):
    """All that runs lies in blocks, and every transfer of control ends one and starts another."""
    reached = oracle.emulate(binary).reached[binary.resolve()]
    assert not listing.outside(reached), oracle.listed(listing.outside(reached))
    ordered = sorted(known)
    inner = set(known) - set(listing.blocks) - set(listing.outside(set(known)))
    for previous, address in zip(ordered, ordered[1:]):
        if address in inner:
            assert not TRANSFER.match(known[previous]), hex(previous)
            assert (address in reached) == (previous in reached), hex(address)


def check(binary, twin):
    listing = Listing(twin)
    check_against_run(listing, binary, check_against_objdump(listing, binary))
    return listing


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_matrix(compiler, level, link):
    is_clang = compiler != "gcc"
    # The decoder's sources are there for their many switches.
    sources = [ROOT / "src/arch/x86_64" / name for name in ("encoding.c", "effect.c")]
    extra = [*BLOCK_MAP_FLAGS, f"-I{ROOT}/src", *sources] if is_clang else []
    binary = switches(level, *LINKS[link], *extra, compiler=compiler)
    listing = check(binary, stripped(binary))
    if is_clang:
        targets = branch_targets(binary)
        assert len(targets) > 150
        assert not targets - set(listing.blocks), oracle.listed(targets - set(listing.blocks))
    assert listing.shape() == Listing(binary).shape()
    assert link == "static" or not listing.module["unexplained"]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang-19", "-O2")])
def test_no_unwind_tables_and_no_section_headers(compiler, level, link):
    binary = switches(level, *LINKS[link], *NO_UNWIND, compiler=compiler)
    check(binary, without_sections(stripped(binary)))


@pytest.mark.parametrize("flags", [
    "-fuse-ld=gold", "-fuse-ld=gold -no-pie -fno-PIE", "-fuse-ld=lld -B/usr/lib/llvm-19/bin",
    "-Wl,-z,noseparate-code", "-Wl,-z,pack-relative-relocs", "-static-pie", "-fno-plt",
    "-fcf-protection=full -Wl,-z,ibtplt", "-mcmodel=large",
])
def test_linkers_and_layouts(flags):
    binary = switches("-O2", *flags.split())
    twins = [stripped(binary), without_sections(binary)]
    for twin in twins:
        check(binary, twin)
    identities = {(listing.module["build_id"], listing.module["content_hash"])
                  for listing in map(Listing, [binary, *twins])}
    assert len(identities) == 1


def test_bolt_output_has_two_code_segments_and_cold_parts():
    original = switches("-O2", "-no-pie", "-fno-PIE", "-Wl,--emit-relocs")
    Path("profile").write_text("no_lbr\n1 bounded 0 100\n1 main 0 100\n1 nested 0 100\n")
    binary = Path("bolted").absolute()
    run("llvm-bolt-19", original, "-o", binary, "--data=profile", "--split-functions",
        "--split-all-cold", "--reorder-blocks=ext-tsp", "--skip-funcs=by_offsets,threaded")
    assert run("readelf", "-lW", binary).stdout.count(" R E ") == 2
    cold = {name: at for name, at in symbols(binary).items() if name.startswith("bounded.cold")}
    assert cold and set(cold.values()) <= set(check(binary, binary).of_function("bounded"))
    check(binary, without_sections(binary))


def test_identity_changes_with_one_byte_of_code():
    binary = switches("-O2", "-no-pie")
    before = Listing(binary).module
    contents = bytearray(binary.read_bytes())
    contents[symbols(binary)["masked"] - 0x400000 + 2] ^= 1
    binary.write_bytes(contents)
    after = Listing(binary).module
    assert before["build_id"] == after["build_id"]
    assert before["content_hash"] != after["content_hash"]


def check_labels(listing, labels):
    for name, address in labels.items():
        if name.startswith("block_"):
            assert address in listing.blocks, name
        elif name.startswith("inner_"):
            assert address not in listing.blocks, name
        elif name.startswith("data_") and name != "data_start":
            data = range(address, labels[name.replace("data_", "end_")])
            assert listing.outside(data) == list(data), name


@pytest.mark.parametrize("link", ["pie", "fixed"])
@pytest.mark.parametrize("unwind", [[], ["-Wa,--defsym,UNWIND=1"]], ids=["bare", "unwind"])
def test_assembly(link, unwind):
    binary = build("finder/shapes.s", *LINKS[link], *unwind)
    labels = symbols(binary)
    reached = oracle.emulate(binary).reached[binary.resolve()]
    for twin in binary, stripped(binary), without_sections(binary):
        listing = Listing(twin)
        assert not listing.outside(reached), oracle.listed(listing.outside(reached))
        check_labels(listing, labels)
        assert labels["block_unlocked"] not in listing.probes
        assert labels["block_locked"] not in listing.probes
        assert listing.successors(labels["block_locked"]) == [labels["block_after_lock"]]
        assert listing.successors(labels["block_unlocked"]) == [labels["block_after_lock"]]
        assert not listing.module["unresolved"]


def test_data_in_text():
    binary = build("behaviours/data_in_text.s")
    table = range(symbols(binary)["table"], symbols(binary)["table"] + 8)
    for twin in binary, stripped(binary), without_sections(binary):
        assert Listing(twin).outside(table) == list(table)


@pytest.mark.parametrize("link", ["pie", "fixed"])
def test_data_whose_address_is_only_passed_on(link):
    binary = build("finder/passed_data.s", *LINKS[link])
    for twin in binary, stripped(binary), without_sections(binary):
        check_labels(Listing(twin), symbols(binary))
    assert ucov("record", "--engine", "ptrace", "--", binary).stdout == run(binary).stdout


def test_relocated_instruction_is_not_probed():
    binary = build("finder/text_relocation.s", "-pie", "-Wl,-z,notext")
    labels = symbols(binary)
    block = Listing(stripped(binary)).blocks[labels["patched"]]
    assert int(block["probe"], 16) == labels["after_patched"]


def test_doubt_is_reported_and_not_probed():
    binary = build("finder/unresolved.s")
    labels, listing = symbols(binary), Listing(binary)
    assert labels["hidden"] not in listing.blocks
    assert listing.module["unexplained"][0]["addr"] == hex(labels["hidden"])
    assert [labels["main"] <= int(at, 16) <= labels["jump"]
            for at in listing.module["unresolved"]] == [True]
    assert "1 unresolved" in ucov("blocks", binary).stdout


def test_cold_parts_join_their_function_with_or_without_symbols():
    binary = build("finder/throws.cpp", "-O2", compiler="g++")
    labels = symbols(binary)
    cold = [name for name in labels if name.endswith(".cold")]
    assert cold
    for twin in binary, stripped(binary):
        listing = check(binary, twin)
        assert not listing.module["unexplained"]
        for name in cold:
            assert (listing.blocks[labels[name]]["function"]
                    == listing.blocks[labels[name.removesuffix(".cold")]]["function"])


def test_calls_that_never_or_sometimes_return():
    binary = switches("-O1")
    labels, listing, known = symbols(binary), Listing(binary), instructions(binary)

    def resumes(function, callee):
        blocks = [listing.blocks[address] for address in listing.of_function(function)]
        return [hex(oracle.end_of(block)) in block["successors"] for block in blocks
                if any(known.get(at, "").endswith(f"<{callee}>")
                       for at in range(oracle.start_of(block), oracle.end_of(block)))]

    assert resumes("give_up_later", "note") == [True]
    assert resumes("main", "give_up_later") == [False]
    assert resumes("complain", "error@plt") == [True]
    assert resumes("with_cold_part", "error@plt") == [False]
    assert listing.of_function("qsort@plt") and labels["compare"] in listing.blocks


def test_table_edges_are_exact():
    listing = Listing(switches("-O2"))
    for name in "masked", "unbounded", "two_levels", "under_pressure":
        assert max(len(listing.successors(at)) for at in listing.of_function(name)) == 8, name


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6"])
def test_system_library_agrees_with_objdump(name):
    library = Path(run("gcc", f"-print-file-name={name}").stdout.strip())
    listing = Listing(library)
    check_against_objdump(listing, library)
    assert sum(gap["size"] for gap in listing.module["unexplained"]) < 1000


def test_result_does_not_depend_on_the_threads():
    outputs = {ucov("blocks", "--json", shutil.which("perl"), env={"UCOV_THREADS": str(count)},
                    ).stdout for count in (1, 2, 7)}
    assert len(outputs) == 1


@pytest.mark.parametrize("contents, message", [
    (b"", "not an ELF file"),
    (b"#!/bin/sh\n", "is a script"),
    (b"\x7fELF\x02\x01", "header is cut short"),
    (b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x03\x00\xf3\x00" + bytes(44), "built for RISC-V"),
    (b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x01\x00\x3e\x00" + bytes(44), "an object file"),
])
def test_foreign_files_are_refused(contents, message):
    Path("file").write_bytes(contents)
    assert message in ucov("blocks", "file", status=2).stderr


def test_things_that_are_no_file_are_refused():
    os.mkfifo("pipe")
    assert "device or pipe" in ucov("blocks", "pipe", status=2).stderr
    assert "a folder" in ucov("blocks", PROGRAMS, status=2).stderr
    assert "No such file" in ucov("blocks", "missing", status=2).stderr


def test_damaged_files_give_a_result_or_a_message():
    original = build("finder/throws.cpp", "-O2", compiler="g++").read_bytes()
    chance = random.Random(1)
    for _ in range(150):
        contents = bytearray(original)
        for _ in range(chance.choice([1, 10, 300])):
            contents[chance.randrange(chance.choice([1000, len(contents)]))] = chance.randrange(256)
        Path("damaged").write_bytes(contents[:chance.choice([None] * 9 + [5000])])
        result = ucov("blocks", "--json", "damaged", status=None)
        assert result.returncode == 0 or (result.returncode == 2 and "damaged" in result.stderr)
