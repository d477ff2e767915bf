"""Correct rewrites are no difference, and the ways of mapping their blocks."""

import os
import re

import pytest

from harness import PROGRAMS, ROOT, UCOV, build, private_copy, run, symbols, ucov
from rewriting import TEXT, bolt, flip_first_branch, validate

FIXED = ["-O2", "-fno-pie", "-no-pie", "-Wl,--emit-relocs"]
# With what BOLT's log says if the pass did something.
PASSES = {
    "reorder and split": ([], r"splitting separates [1-9]"),
    "conditional tail calls": (["--sctc-mode=always"], r"SCTC: patched [1-9]"),
    "tail duplication": (["--tail-duplication=aggressive"], r"duplicated [1-9]"),
    "inlining": (["--inline-small-functions"], r"inlined [1-9]"),
    "promotion": (["--indirect-call-promotion=all"], r"callsites that are optimized = [1-9]"),
    "folding": (["--icf"], r"ICF folded [1-9]"),
}
EVERY_PASS = [flag for flags, _ in PASSES.values() for flag in flags]


def record(program, text=TEXT, mode="trace"):
    ucov("record", "--mode", mode, "-o", f"{program}.data", "--", program, input=text)
    return f"{program}.data"


def check_same(answer, mapping):
    assert answer["verdict"] == "same", answer
    (module,) = answer["modules"]
    assert (module["mapping"], module["unmapped"]) == (mapping, [])
    assert 0 < module["ran"] < module["blocks"]


def check_every_level(original, rewritten, mapping, text=TEXT):
    recordings = record(original, text), record(rewritten, text)
    for level in ("order", "count", "set"):
        check_same(validate("--level", level, *recordings), mapping)


@pytest.mark.parametrize("name", PASSES)
def test_bolt_pass(bpf, name):
    flags, evidence = PASSES[name]
    original = build("validate/workload.c", *FIXED)
    rewritten, log = bolt(original, "rewritten", "--enable-bat", *flags)
    assert re.search(evidence, log), log
    check_every_level(original, rewritten, "bolt")


@pytest.mark.parametrize("level", ["order", "count", "set"])
def test_every_pass_at_once(engine, level):
    original = build("validate/workload.c", *FIXED)
    rewritten, _ = bolt(original, "rewritten", "--enable-bat", *EVERY_PASS)
    check_same(validate("--engine", engine, "--level", level, original, rewritten, input=TEXT),
               "bolt")


@pytest.mark.parametrize("flags", [FIXED, ["-O2", "-Wl,--emit-relocs"]], ids=["fixed", "pie"])
def test_reordering_and_splitting_without_the_map(bpf, flags):
    original = build("validate/workload.c", *flags)
    check_every_level(original, bolt(original, "rewritten")[0], "matcher")


def test_calls_that_bypass_import_stubs(bpf):
    original = build("validate/workload.c", *FIXED, "-Wl,-z,now")
    check_every_level(original, bolt(original, "rewritten", "--enable-bat", "--plt=all")[0], "bolt")


def test_exceptions_with_split_landing_pads(bpf):
    original = build("behaviours/exceptions.cpp", "-O2", "-Wl,--emit-relocs", compiler="g++")
    rewritten, _ = bolt(original, "rewritten", "--enable-bat", "--split-eh", *EVERY_PASS)
    check_every_level(original, rewritten, "bolt")


@pytest.mark.parametrize("source, compiler, linking", [
    pytest.param("record/version.c", "gcc", ["-static"], marks=pytest.mark.large),
    ("behaviours/exceptions.cpp", "g++", ["-static-libgcc", "-static-libstdc++"]),
], ids=["glibc", "unwinder"])
def test_run_time_code_that_reads_the_layout_of_its_file(bpf, source, compiler, linking):
    original = build(source, "-O2", "-Wl,--emit-relocs", *linking, compiler=compiler)
    run("llvm-bolt-19", original, "-o", "rewritten", "--enable-bat", "--icf",
        "--reorder-blocks=reverse")
    answer = validate(original, "rewritten")
    check_same(answer, "bolt")
    assert 0 < answer["modules"][0]["ignored"] < answer["modules"][0]["ran"]
    assert validate(original, original)["modules"][0]["ignored"] == 0


@pytest.mark.large
def test_sqlite_with_every_pass(bpf):
    lines = (PROGRAMS / "record/workload.sql").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("."))
    original = build("validate/query.c", "-O2", "-Wl,--emit-relocs", "-l:libsqlite3.a", "-lm")
    rewritten, _ = bolt(original, "rewritten", "--enable-bat", *EVERY_PASS, text=text)
    check_every_level(original, rewritten, "bolt", text)


def test_a_foreign_address_map_is_not_trusted(bpf):
    original = build("validate/workload.c", *FIXED)
    rewritten, _ = bolt(original, "rewritten", "--enable-bat")
    image = bytearray(rewritten.read_bytes())
    image[re.search(rb"\x01\0\0\0BOLT\0\0\0\0", image).end()] += 1
    rewritten.write_bytes(image)
    result = ucov("validate", original, rewritten, input=TEXT)
    assert "not that of BOLT 19" in result.stderr and "the block matcher" in result.stdout


@pytest.mark.parametrize("command", [["strip"], ["patchelf", "--set-rpath", "/nowhere" * 600]],
                         ids=lambda command: command[0])
@pytest.mark.parametrize("flags", [["-no-pie"], []], ids=["fixed", "pie"])
def test_tools_that_keep_addresses(bpf, command, flags):
    original = build("validate/workload.c", "-O2", "-g", *flags)
    rewritten = private_copy(original, "rewritten")
    run(*command, rewritten)
    check_same(validate(original, rewritten, input=TEXT), "addresses")


def by_hand(*flags):
    original = build("validate/by_hand.S", name="original")
    rewritten = build("validate/by_hand.S", "-DREWRITTEN", *flags, name="rewritten")
    before, after = symbols(original), symbols(rewritten)
    names = ["main", "step", "odd", "even", "joined", "large", "small", "twin_a", "twin_b"]
    return original, rewritten, [(before[name], after[name]) for name in names]


@pytest.mark.parametrize("level", ["order", "count", "set"])
def test_trampolines_and_merged_split_and_duplicated_blocks(bpf, tmp_path, level):
    original, rewritten, pairs = by_hand()
    (tmp_path / "map").write_text("".join(f"{old:x} {new:x}\n" for old, new in pairs))
    check_same(validate("--level", level, "--map", "map", original, rewritten), "file")
    assert validate("--level", level, original, rewritten)["verdict"] == "same"


def test_added_code_is_inconclusive_until_the_map_explains_it(bpf, tmp_path):
    original, rewritten, pairs = by_hand("-DPAYLOAD")
    lines = [f"{old:x} {new:x}\n" for old, new in pairs]
    (tmp_path / "map").write_text("".join(lines))
    answer = validate("--map", "map", original, rewritten)
    added = symbols(rewritten)
    assert answer["verdict"] == "inconclusive"
    assert hex(added["trampoline"]) in [block["addr"] for block in answer["modules"][0]["unmapped"]]

    lines += [f"{symbols(original)['step']:x} {added[name]:x}\n" for name in ("trampoline", "back")]
    (tmp_path / "map").write_text("".join(lines))
    check_same(validate("--map", "map", original, rewritten), "file")


@pytest.mark.parametrize("line, message", [
    ("0x11g9 1140", "map, line 3: '0x11g9' is not a hexadecimal address"),
    ("1139", "map, line 3: it has only one address"),
    ("555555555139 1139", "map, line 3: 0x555555555139 is outside the original file"),
])
def test_a_bad_line_of_the_map_is_named(bpf, tmp_path, line, message):
    original, rewritten, _ = by_hand()
    (tmp_path / "map").write_text(f"original,rewritten\r\n1000,1000\r\n{line}\r\n")
    assert message in ucov("validate", "--map", "map", original, rewritten, status=2).stderr


@pytest.mark.parametrize("way", ["linked", "opened"])
def test_library_under_an_unchanged_program(engine, tmp_path, way):
    original = build("validate/workload.c", "-O2", "-shared", "-fPIC", "-Dmain=library_main",
                     "-Wl,--emit-relocs,-soname,libwork.so.1", name="libwork.so.1")
    linking = ["-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN", original]
    command = [build("validate/host.c", *linking)] if way == "linked" else [
        build("validate/host.c"), original]
    run("llvm-bolt-19", original, "-o", "optimised.so", "--enable-bat", "--reorder-blocks=reverse")
    options = ["--engine", engine, original]
    check_same(validate(*options, "optimised.so", "--", *command, input=TEXT), "bolt")
    faulty = flip_first_branch(original, "distance")
    answer = validate(*options, faulty, "--", *command, input=TEXT)
    assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", "distance")


def test_a_library_that_is_never_loaded_is_inconclusive(bpf):
    library = build("validate/workload.c", "-shared", "-fPIC", name="libwork.so")
    answer = validate(library, private_copy(library, "other.so"), "--", private_copy("true"))
    assert answer["verdict"] == "inconclusive" and "none of" in answer["reason"]
    assert "Give a command" in ucov("validate", library, "other.so", status=2).stderr


def test_example(bpf):
    text = run(ROOT / "examples/validate-bolt/run.sh", env={**os.environ, "UCOV": str(UCOV)}).stdout
    assert re.findall("^(same|differs|inconclusive):", text, re.M) == ["same", "differs"]
    assert re.search(r"First divergence: after 0x\w+ in count_long_word at words.c", text)
