"""Correct rewrites are no difference, and the ways of mapping their blocks."""

import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, UCOV, build, private_copy, run, symbols, ucov
from rewriting import BOLT, TEXT, bolt, flip_first_branch, validate

RELOCS = "-Wl,--emit-relocs"
FIXED = ["-O2", "-fno-pie", "-no-pie", RELOCS]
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


@pytest.mark.parametrize("flags", [FIXED, ["-O2", RELOCS]], ids=["fixed", "pie"])
def test_reordering_and_splitting_without_the_map(bpf, flags):
    original = build("validate/workload.c", *flags)
    check_every_level(original, bolt(original, "rewritten")[0], "matcher")


@pytest.mark.parametrize("flags", [FIXED, ["-O2", RELOCS]], ids=["fixed", "pie"])
def test_stripped_output_whose_old_code_is_still_there(flags):
    original = build("validate/workload.c", *flags)
    rewritten, _ = bolt(original, "rewritten", "--icf")
    faulty = flip_first_branch(rewritten, "distance")
    run(Path(BOLT).with_name("llvm-strip"), rewritten, faulty)
    check_same(validate(original, rewritten, input=TEXT), "matcher")
    answer = validate(original, faulty, input=TEXT)
    assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", "distance")


def test_code_that_moves_itself_to_huge_pages(engine):
    original = build("validate/workload.c", "-O2", RELOCS)
    run(BOLT, original, "-o", "rewritten", "--hugify")
    ucov("record", "--engine", engine, "--", "./rewritten", input=TEXT)
    if engine == "detour":  # its copying loop would stop at ten million probes
        check_same(validate(original, "rewritten", input=TEXT), "matcher")


def test_old_code_that_is_not_probed_hides_no_fault():
    original = build("validate/workload.c", "-O2", RELOCS)
    run(BOLT, original, "-o", "rewritten")
    answer = validate(original, flip_first_branch(Path("rewritten"), "__do_global_dtors_aux"),
                      input=TEXT)
    assert answer["first_divergence"]["function"] == "__do_global_dtors_aux"


@pytest.mark.parametrize("shift", [1, "to the next function"])
def test_a_map_of_another_build_blames_nobody(shift):
    original = build("validate/workload.c", *FIXED)
    run(BOLT, original, "-o", "rewritten")
    old, new = symbols(original), symbols("rewritten")
    names = sorted((name for name in old if old[name] != new.get(name, old[name])),
                   key=new.get)[:-3]  # the last ones mark the end of the file
    places = [new[name] + 1 for name in names] if shift == 1 else map(new.get, names[1:])
    Path("map").write_text("".join(f"{old[name]:x} {at:x}\n" for name, at in zip(names, places)))
    result = ucov("validate", "--map", "map", original, "rewritten", input=TEXT, status=2)
    assert "another build" in result.stdout + result.stderr


@pytest.mark.parametrize("flags, mapping", [(["--enable-bat"], "bolt"), ([], "matcher")])
def test_calls_that_bypass_import_stubs(bpf, flags, mapping):
    original = build("validate/workload.c", *FIXED, "-Wl,-z,now")
    check_every_level(original, bolt(original, "rewritten", "--plt=all", *flags)[0], mapping)


def test_exceptions_with_split_landing_pads(bpf):
    original = build("behaviours/exceptions.cpp", "-O2", RELOCS, compiler="g++")
    rewritten, _ = bolt(original, "rewritten", "--enable-bat", "--split-eh", *EVERY_PASS)
    check_every_level(original, rewritten, "bolt")


@pytest.mark.parametrize("source, compiler, flags", [
    pytest.param("record/version.c", "gcc", ["-O2", "-static", RELOCS], marks=pytest.mark.large),
    ("record/version.c", "musl-gcc", ["-O2", "-static", RELOCS]),
    ("behaviours/exceptions.cpp", "g++", ["-O2", "-static-libgcc", "-static-libstdc++", RELOCS]),
    pytest.param("finder/unwinds.rs", "rustc", ["-O", f"-Clink-arg={RELOCS}"],
                 marks=pytest.mark.large),
], ids=["glibc", "musl", "libgcc", "rust"])
def test_run_time_code_that_reads_the_layout_of_its_file(source, compiler, flags):
    """Program headers can be made equal, and unwind tables cannot."""
    original = build(source, *flags, compiler=compiler)
    run("llvm-bolt-19", original, "-o", "rewritten", "--enable-bat", "--icf",
        "--reorder-blocks=reverse")
    for level in ("order", "count"):
        answer = validate("--level", level, original, "rewritten")
        check_same(answer, "bolt")
        causes = {one["cause"] for one in answer["modules"][0]["left_out"]}
        assert causes == (set() if "-static" in flags else {"unwinder"})
        assert answer["left_out"] < answer["compared"] or level == "count"
    assert validate(original, original)["left_out"] == 0


@pytest.mark.large
def test_lua_which_hashes_the_address_of_a_function():
    original = build("validate/lua_host.c", "-O2", "-no-pie", RELOCS, "-l:liblua5.4.a", "-lm")
    script = PROGRAMS / "validate/seeded.lua"
    optimised, _ = bolt(original, "optimised", arguments=[script])
    for rewritten in (optimised, "instrumented"):
        answer = validate(original, rewritten, "--", script)
        check_same(answer, "matcher")
        assert (answer["copies"], answer["left_out"]) == (True, 0)


@pytest.mark.parametrize("engine, flags", [("detour", FIXED), ("bpf", ["-O2", RELOCS])],
                         indirect=["engine"], ids=["fixed", "pie"])
def test_instrumentation_needs_no_map(engine, flags):
    original = build("validate/workload.c", *flags)
    bolt(original, "optimised")
    for level in ("order", "count", "set") if engine == "detour" else ["order"]:
        answer = validate("--engine", engine, "--level", level, original, "instrumented",
                          input=TEXT)
        check_same(answer, "matcher")
        (module,) = answer["modules"]
        assert module["added_blocks"] and (level == "set" or module["added_instructions"])


def test_faults_in_instrumented_code():
    original = build("validate/workload.c", *FIXED)
    bolt(original, "optimised")
    faulty = flip_first_branch(Path("instrumented"), "distance")
    answer = validate(original, faulty, input=TEXT)
    assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", "distance")


def test_instrumentation_with_a_process_of_its_own():
    """The process writes the profile of a static program, once that has been reaped."""
    original = build("record/version.c", "-O2", "-static", RELOCS, compiler="musl-gcc")
    run(BOLT, original, "-o", "instrumented", "--instrument", "--instrumentation-sleep-time=1",
        "--instrumentation-file=profile")
    check_same(validate(original, "instrumented"), "matcher")


@pytest.mark.large
def test_sqlite_with_every_pass(bpf):
    lines = (PROGRAMS / "record/workload.sql").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("."))
    original = build("validate/query.c", "-O2", RELOCS, "-l:libsqlite3.a", "-lm")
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


@pytest.mark.parametrize("payload", ["-DPAYLOAD", "-DHOOK"])
def test_added_code_that_comes_back_is_no_difference(tmp_path, payload):
    original, rewritten, pairs = by_hand(payload)
    (tmp_path / "map").write_text("".join(f"{old:x} {new:x}\n" for old, new in pairs))
    for options in ([], ["--map", "map"]):
        answer = validate(*options, original, rewritten)
        assert answer["verdict"] == "same" and answer["modules"][0]["added_instructions"] >= 6


def test_added_code_that_changes_the_path_differs():
    original, rewritten, _ = by_hand("-DCLOBBER")
    answer = validate(original, rewritten)
    assert (answer["verdict"], answer["first_divergence"]["cause"]) == ("differs", "data")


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


def test_a_library_that_prints_its_addresses(engine):
    original = build("validate/chance.c", "-O2", "-shared", "-fPIC", "-Dmain=library_main", RELOCS,
                     name="libchance.so")
    run("llvm-bolt-19", original, "-o", "optimised.so", "--reorder-blocks=reverse")
    host = build("validate/host.c")
    answer = validate("--engine", engine, original, "optimised.so", "--", host, original,
                      "addresses")
    assert (answer["verdict"], answer["left_out"]) == ("same", 0) and answer["compared"] > 200


def test_a_library_that_is_never_loaded_is_inconclusive(bpf):
    library = build("validate/workload.c", "-shared", "-fPIC", name="libwork.so")
    answer = validate(library, private_copy(library, "other.so"), "--", private_copy("true"))
    assert answer["verdict"] == "inconclusive" and "none of" in answer["reason"]
    assert "Give a command" in ucov("validate", library, "other.so", status=2).stderr


def test_example(bpf):
    text = run(ROOT / "examples/validate-bolt/run.sh", env={**os.environ, "UCOV": str(UCOV)}).stdout
    assert re.findall("^(same|differs|inconclusive):", text, re.M) == ["same", "differs"]
    assert re.search(r"First divergence: after 0x\w+ in count_long_word at words.c", text)
