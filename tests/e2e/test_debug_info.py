"""Names and lines: DWARF, separate debug files, MiniDebugInfo, debuginfod, and --dot."""

import json
import random
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import PROGRAMS, build, run, symbols, ucov
from report_programs import oddly_named

SAMPLE = "report_sample.c"


def blocks(program):
    return json.loads(ucov("blocks", "--json", program).stdout)["modules"][0]["blocks"]


def has_names(program):
    return "partly" in {block["function"] for block in blocks(program)}


def annotated_lines(program):
    """The file and line that --annotate shows each instruction under."""
    ucov("record", "--", program)
    lines, place = {}, None
    for line in ucov("report", "--annotate").stdout.splitlines():
        if instruction := re.match(r" *\S* [|!?-]   (0x\w+)  ", line):
            lines[instruction[1]] = place
        else:
            place = line.split()[0] if line.startswith(" ") else None
    return lines


def lines_by_llvm(program, addresses):
    places = run("llvm-addr2line-19", "-e", program, input="\n".join(addresses)).stdout
    return {address: Path(line).name.split()[0]
            for address, line in zip(addresses, places.splitlines())
            if not re.search(r":[0?]", line)}


def check_lines(program, with_dwarf):
    shown = annotated_lines(program)
    expected = lines_by_llvm(with_dwarf, list(shown))
    assert len(expected) > 20
    assert {address: shown[address] for address in expected} == expected


def split(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5 -O2", "-g -gz -O1 -no-pie"])
def test_lines_agree_with_llvm(compiler, flags):
    program = build(SAMPLE, *flags.split(), compiler=compiler)
    check_lines(program, program)
    assert str(PROGRAMS / SAMPLE) in ucov("report", "--by", "file").stdout


def test_lines_of_split_dwarf():
    run("gcc", "-g", "-gsplit-dwarf", PROGRAMS / SAMPLE, "-o", "program")
    check_lines("./program", "program")


def test_discarded_code_lends_no_lines():
    """The linker moves the rows of `unused` to address 0, from where they reach into main."""
    body = "sink++;\n" * 2000
    Path("a.c").write_text("volatile int sink; int other(void);\nint main(void) { return other(); }"
                           f"\nvoid unused(void) {{\n{body}}}\n")
    Path("b.c").write_text("int other(void) { return 0; }\n")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", "a.c", "b.c", "-o", "program")
    assert set(annotated_lines("./program").values()) - {None, "a.c:2"} == {"b.c:1"}


@pytest.mark.parametrize("place", ["sample.debug", ".debug/sample.debug"])
@pytest.mark.parametrize("kind_of_id", ["sha1", "none"])
def test_debuglink(place, kind_of_id):
    program = build(SAMPLE, "-g", f"-Wl,--build-id={kind_of_id}")
    split(program, place)
    assert not has_names(program)
    run("objcopy", f"--add-gnu-debuglink={place}", program)
    assert has_names(program)
    check_lines(program, place)

    other = build(SAMPLE, "-g3", f"-Wl,--build-id={kind_of_id}", name="other")
    split(other, place)
    assert not has_names(program)


def test_build_id_folder_and_the_cache(monkeypatch):
    monkeypatch.setenv("UCOV_DEBUG_PATH", "absent::debug")
    program = build(SAMPLE, "-g")
    split(program, "kept")
    assert not has_names(program)
    identifier = build_id(program)
    place = Path(f"debug/.build-id/{identifier[:2]}/{identifier[2:]}.debug")
    place.parent.mkdir(parents=True)
    shutil.copy("kept", place)
    assert has_names(program)
    check_lines(program, place)
    place.write_bytes(place.read_bytes()[:100])
    assert not has_names(program)


def test_debug_file_of_moved_code_is_refused():
    program, moved = (build(SAMPLE, "-g", level, "-Wl,--build-id=0x12345678", name=name)
                      for level, name in (("-O0", "program"), ("-fcf-protection", "moved")))
    split(program, "sample.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=sample.debug", moved)
    assert not has_names(moved)


def test_dwarf_shared_by_dwz():
    flags = ["-gdwarf-4", "-include", "stdio.h", "-fno-eliminate-unused-debug-types"]
    program, twin = (build(SAMPLE, *flags, name=name) for name in ("program", "twin"))
    shutil.copy(program, "whole")
    run("dwz", "-m", "common.debug", program, twin)
    check_lines(program, "whole")
    assert "FNDA:1,partly" in ucov("export", "--format", "lcov").stdout


def test_mini_debug_info():
    program = build(SAMPLE)
    split(program, "mini")
    run("xz", "mini")
    packed = Path("mini.xz").read_bytes()
    Path("cut.xz").write_bytes(packed[:len(packed) // 2])
    for name in ("mini", "cut"):
        run("objcopy", f"--add-section=.gnu_debugdata={name}.xz", program, name)
    assert has_names("mini") and not has_names("cut")


def test_debuginfod_only_when_configured(monkeypatch):
    program = build(SAMPLE, "-g")
    served = Path(f"server/buildid/{build_id(program)}").absolute()
    split(program, served / "debuginfo")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").absolute()))
    assert not has_names(program) and not Path("downloads").exists()
    monkeypatch.setenv("DEBUGINFOD_URLS", served.parents[1].as_uri())
    assert has_names(program)
    check_lines(program, served / "debuginfo")
    program.rename(served / "executable")
    assert "ten times" in ucov("report", "--annotate").stdout


def test_damaged_dwarf_costs_only_lines():
    program = build(SAMPLE, "-g", "-O2")
    ucov("record", "--", program)
    whole, chance = program.read_bytes(), random.Random(1)
    sections = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                          run("readelf", "-SW", program).stdout)
    for offset, size in sections * 5:
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[int(offset, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
        program.write_bytes(damaged)
        assert "ret" in ucov("report", "--annotate").stdout
        assert ucov("export", "--format", "lcov", status=None).returncode in (0, 2)


def test_cpp_names_agree_with_cxxfilt():
    Path("shape.cpp").write_text("namespace shape { int area(int side) { return side * side; } }\n"
                                 "int main() { return shape::area(0); }\n")
    program = build(Path("shape.cpp").absolute(), compiler="g++")
    ucov("record", "--", program)
    name = run("c++filt", "_ZN5shape4areaEi").stdout
    assert f"  {name}" in ucov("report", "--function", "shape::area").stdout
    assert name.strip() in drawn_texts(program, "shape::area")[0]


def drawn_texts(program, function):
    drawing = run("dot", "-Tsvg", input=ucov("blocks", "--dot", function, program).stdout)
    assert not drawing.stderr
    return [text.text for text in ElementTree.fromstring(drawing.stdout).findall(".//{*}text")]


def test_dot_has_the_blocks_and_edges_of_the_function():
    program = build(SAMPLE)
    own = {block["addr"]: block for block in blocks(program) if block["function"] == "partly"}
    text = ucov("blocks", "--dot", "partly", program).stdout
    rows = [line.replace('"', "").split() for line in run("dot", "-Tplain", input=text).stdout
            .splitlines()]
    assert {row[1] for row in rows if row[:1] == ["node"]} == set(own)
    assert ({(row[1], row[2]) for row in rows if row[:1] == ["edge"]}
            == {(address, to) for address in own for to in own[address]["successors"]})
    assert ucov("blocks", "--dot", hex(symbols(program)["partly"] + 1), program).stdout == text


@pytest.mark.parametrize("wanted, message", [
    ("absent", "has no function 'absent'"), ("*a*", "fits several"), ("0x1", "holds 0x1"),
])
def test_dot_refuses(wanted, message):
    result = ucov("blocks", "--dot", wanted, build(SAMPLE), status=2)
    assert message in result.stderr and not result.stdout


def test_dot_keeps_names_as_text():
    program = oddly_named()
    calls = "\n".join(drawn_texts(program, "main")).replace("\xa0", " ")
    assert "<script>alert(1)</script>" in calls and "quote\"', comma \\N \\ &amp; <b>" in calls
    assert r"bell\x07 escape\x1b[2J line\x0a bad\xff\xc0" in drawn_texts(program, "bell*")[0]
