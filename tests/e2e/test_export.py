"""Exports, judged by their real consumers and by gcov and BOLT's own instrumentation."""

import collections
import json
import os
import re
import shutil
import struct
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from harness import PROGRAMS, UCOV, build, export, run, symbols, ucov
from source_project import parse_lcov

SOURCE = PROGRAMS / "exports" / "shapes.c"
HEADER = SOURCE.with_suffix(".h")
FORMATS = ["json", "trace", "drcov", "modoff", "lcov", "cobertura", "bolt"]


def recorded(*flags, mode="count", compiler="gcc"):
    program = build(SOURCE, *flags, compiler=compiler)
    ucov("record", "--mode", mode, "--", program)
    return program


def exported(name, *options, **settings):
    return ucov("export", "--format", name, *options, **settings)


def line_of(path, text):
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def covered_blocks():
    blocks = export()["modules"][0]["blocks"]
    return [(int(block["addr"], 16), block["size"]) for block in blocks if block["count"]]


@pytest.mark.parametrize("flags, base", [(["-pie"], 0), (["-no-pie"], 0x400000)])
def test_drcov_and_modoff_layout(flags, base):
    program = recorded("-O2", *flags, mode="hit")
    exported("drcov", "-o", "out")
    *header, entries = Path("out").read_bytes().split(b"\n", 6)
    expected = [(address - base, size, 0) for address, size in covered_blocks()]
    end = header[4].split(b", ")[2].decode()
    assert [line.decode() for line in header] == [
        "DRCOV VERSION: 2", "DRCOV FLAVOR: ucov", "Module Table: version 2, count 1",
        "Columns: id, base, end, entry, path", f"0, {base:#018x}, {end}, {0:#018x}, {program}",
        f"BB Table: {len(expected)} bbs"]
    assert int(end, 16) >= symbols(program)["_end"]
    assert list(struct.iter_unpack("<IHH", entries)) == expected
    assert exported("modoff").stdout.split() == [f"shapes+{entry[0]:x}" for entry in expected]


def test_drcov_splits_a_large_block():
    Path("large.s").write_text(".globl main\nmain: .rept 35000\nxor %eax, %eax\n.endr\nret\n")
    program = build(Path.cwd() / "large.s", "-z", "noexecstack")
    ucov("record", "--function", "main", "--", program)
    exported("drcov", "-o", "out")
    main = symbols(program)["main"]
    assert list(struct.iter_unpack("<IHH", Path("out").read_bytes().split(b"\n", 6)[6])) == [
        (main, 32767, 0), (main + 32767, 32767, 0), (main + 65534, 4467, 0)]


def test_unoptimised_build_agrees_with_gcov():
    recorded("-O0", "-g")
    ours = parse_lcov(exported("lcov").stdout)
    run("gcc", "-O0", "--coverage", SOURCE, "-o", "counted")
    run("./counted")
    theirs = json.loads(run("gcov", "--json-format", "--stdout", *Path().glob("*.gcda")).stdout)
    assert set(ours) == {file["file"] for file in theirs["files"]} == {str(SOURCE), str(HEADER)}
    for file in theirs["files"]:
        own, text = ours[file["file"]], Path(file["file"]).read_text().splitlines()
        lines = collections.Counter()
        for line in file["lines"]:
            lines.update({line["line_number"]: line["count"]})
        common = set(lines) & set(own["lines"])
        assert {n: bool(lines[n]) for n in common} == {n: bool(own["lines"][n]) for n in common}
        for number in set(lines) ^ set(own["lines"]):
            assert re.fullmatch(r"[{}]|case \d:|default:|static inline.*", text[number - 1].strip())
        if file["file"] == str(SOURCE):
            assert own["functions"] == {f["name"]: f["execution_count"] for f in file["functions"]}
            common.remove(line_of(SOURCE, "printf("))  # gcov sees it entered again after clamp()
            assert {n: lines[n] for n in common} == {n: own["lines"][n] for n in common}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_inlined_code_counts_where_it_was_written_and_genhtml_is_content(compiler, level):
    recorded(level, "-g", compiler=compiler)
    exported("lcov", "-o", "coverage.info")
    files = parse_lcov(Path("coverage.info").read_text())
    source, header = files[str(SOURCE)], files[str(HEADER)]
    assert header["functions"] == {"clamp": 21}
    assert source["lines"][line_of(SOURCE, "each round")] == 20
    assert sorted(source["branches"][line_of(SOURCE, "every fourth")]) == [5, 15]
    assert source["functions"]["unused"] == source["lines"][line_of(SOURCE, "exit(3)")] == 0
    assert run("genhtml", "--branch-coverage", "-o", "html", "coverage.info").stderr == ""


def test_hit_mode_lists_only_the_branches_that_it_proves():
    recorded("-O0", "-g")
    counted = exported("lcov").stdout.splitlines()
    recorded("-O0", "-g", mode="hit")
    result = exported("lcov")
    as_hits = {re.sub(r",[1-9]\d*$", ",1", line) for line in counted}
    lines = {line for line in result.stdout.splitlines() if line.startswith(("DA", "BRDA"))}
    assert lines <= as_hits and any(line.startswith("BRDA") for line in lines)
    assert "--mode count" in result.stderr


def test_excluded_functions_are_left_out():
    ucov("record", "--function", "choose", "--", build(SOURCE, "-O0", "-g"))
    files = parse_lcov(exported("lcov").stdout)
    assert [file["functions"] for file in files.values()] == [{"choose": 1}]


def test_cobertura_says_what_lcov_says():
    recorded("-O0", "-g")
    mapping = f"--map-source={PROGRAMS}={Path.cwd()}/tree"
    files = parse_lcov(exported("lcov", mapping).stdout)
    root = ElementTree.fromstring(exported("cobertura", mapping).stdout)
    assert [package.get("name") for package in root.iter("package")] == ["tree/exports"]
    assert int(root.get("lines-valid")) == sum(len(file["lines"]) for file in files.values())
    assert len(list(root.iter("class"))) == len(files) == 2
    for element in root.iter("class"):
        assert element.get("filename").startswith("tree/exports/")
        file = files[os.path.join(root.findtext("sources/source"), element.get("filename"))]
        lines = {int(line.get("number")): line for line in element.find("lines")}
        assert {number: int(line.get("hits")) for number, line in lines.items()} == file["lines"]
        assert {m.get("name") for m in element.iter("method")} == set(file["functions"])
        for number, counts in file["branches"].items():
            hit = sum(map(bool, counts))
            assert lines[number].get("condition-coverage") == (
                f"{100 * hit // len(counts)}% ({hit}/{len(counts)})")


def edges_of(profile):
    """The edges within functions, as BOLT has understood the profile."""
    dump = run("llvm-bolt-19", "shapes", "-o", os.devnull, "--data", profile, "--print-cfg",
               "--print-only=main,choose.*,fibonacci.*,through_pointer.*").stdout
    assert "invalid" not in dump
    # BOLT's threads race to number the labels.
    dump = re.sub(r"mispreds: \d+, |\.L\w+", "", dump)
    return re.findall(r"Exec Count +: \d+|Successors: .*", dump)


def test_bolt_optimises_from_the_profile_which_equals_its_own():
    program = recorded("-O2", "-Wl,--emit-relocs")
    exported("bolt", "-o", "ours.fdata")
    result = run("llvm-bolt-19", program, "-o", "optimised", "--data", "ours.fdata",
                 "--reorder-blocks=ext-tsp", "--reorder-functions=hfsort", "--split-functions")
    assert re.search(r"[1-9]\d* out of \d+ functions .* non-empty execution profile", result.stdout)
    assert "invalid" not in result.stdout + result.stderr
    assert run("./optimised").stdout == run(program).stdout

    run(os.path.realpath(shutil.which("llvm-bolt-19")), program, "-o", "instrumented",
        "--instrument", f"--instrumentation-file={Path.cwd()}/theirs.fdata")
    run("./instrumented")
    assert edges_of("ours.fdata") == edges_of("theirs.fdata") != []


def test_trace_lines_and_events():
    recorded("-O2", mode="trace")
    lines = exported("trace").stdout.splitlines()
    counts = collections.Counter(lines)
    assert counts == {f"0 shapes {block['addr']}": block["count"]
                      for block in export()["modules"][0]["blocks"] if block["count"]}
    assert exported("trace", "--thread", 0).stdout.splitlines() == lines
    events = exported("trace", "--events").stdout.splitlines()
    assert (events[0], events[-1]) == ("# 0 start process 0", "# 0 end exit 0")
    assert [line for line in events if line[0] != "#"] == lines
    assert int(exported("trace", "--system-ids").stdout.split()[0]) > 0
    assert "no thread 1" in exported("trace", "--thread", 1, status=2).stderr


def test_every_format_tells_of_an_incomplete_recording():
    recorded("-O0", "-g", mode="trace")
    os.truncate("ucov.data", os.path.getsize("ucov.data") - 1)
    assert not export()["complete"]
    for name in FORMATS[1:]:
        warnings = exported(name).stderr
        assert "incomplete" in warnings and "unknown" in warnings, name
    assert all(all(file["lines"].values()) for file in parse_lcov(exported("lcov").stdout).values())


def test_hostile_names_stay_text():
    name = os.fsdecode(b"a\"', <script>\x1b[31m\xff\nDA:1,1")
    Path(name + ".c").write_bytes(
        b'int odd(void) __asm__("\\"f,<script>&\x1b\xff g\\"");\n'
        b"int odd(void) { return 0; }\nint main(void) { return odd(); }\n")
    run("gcc", "-g", name + ".c", "-o", name)
    ucov("record", "--mode", "trace", "--", Path.cwd() / name)
    outputs = {format: exported(format).stdout for format in FORMATS[:-1]}
    outputs["drcov"] = outputs["drcov"].split("BB Table")[0]
    outputs["blocks"] = ucov("blocks", name).stdout
    for text in outputs.values():
        assert not re.search("[\x00-\x09\x0b-\x1f\udc80-\udcff]|\nDA:1,1\\.c", text)
    function = "f,<script>&\x1b\\xff g"
    assert function in {b["function"] for b in json.loads(outputs["json"])["modules"][0]["blocks"]}
    assert {len(line.split(" ")) for line in outputs["trace"].splitlines()} == {3}
    assert len(outputs["drcov"].splitlines()[4].split(", ")) == 5
    assert [len(file["functions"]) for file in parse_lcov(outputs["lcov"]).values()] == [2]
    methods = ElementTree.fromstring(outputs["cobertura"]).iter("method")
    assert any("<script>&\\x1b\\xff" in method.get("name") for method in methods)
    for line in exported("bolt").stdout.split("\n")[:-1]:
        assert len(re.split(r"(?<!\\) ", line)) == 8


def test_moved_binary_is_found_by_option_and_another_build_is_refused():
    program = recorded("-O0", "-g")
    expected, profile = exported("lcov").stdout, exported("bolt").stdout
    os.mkdir("elsewhere")
    program.rename("elsewhere/moved")
    build(SOURCE, "-O1", "-g")
    assert export()["complete"] and exported("lcov").stdout == expected
    assert str(program) in exported("bolt", status=2).stderr
    assert exported("bolt", "--binary", "elsewhere/moved").stdout == profile


@pytest.mark.parametrize("arguments, message", [
    ([], "--format"),
    (["--format=xml"], "one of json"),
    (["--format=json", "missing"], "cannot open missing"),
    (["--format=json", "shapes"], "not a ucov recording"),
    (["--format=json", "/dev/zero"], "not a ucov recording"),
    (["--format=json", "-m", "other"], "no module 'other'"),
    (["--format=json", "--events"], "--format trace"),
    (["--format=json", "-o", "ucov.data"], "the recording itself"),
    (["--format=json", "-o", "/dev/full"], "No space left"),
    (["--format=trace"], "--mode trace"),
    (["--format=bolt"], "--mode count"),
    (["--format=lcov"], "-g"),
])
def test_failure_is_explained_and_keeps_the_earlier_output(arguments, message):
    recorded("-O2", mode="hit")
    Path("out").write_text("earlier")
    assert message in ucov("export", "-o", "out", *arguments, status=2).stderr
    assert Path("out").read_text() == "earlier" and export()["complete"]


def test_recording_can_come_through_a_pipe():
    recorded("-O2", mode="trace")
    piped = run("sh", "-c", 'cat ucov.data | "$0" export --format trace /dev/stdin', UCOV)
    assert piped.stdout == exported("trace").stdout


def test_standard_output_by_another_name_is_not_replaced():
    recorded("-O2", mode="hit")
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        exported("modoff", "-o", "/proc/self/fd/1", stdout=log)
    assert Path("log").read_text() == "earlier\n" + exported("modoff").stdout


def test_a_module_is_named_as_it_was_for_recording():
    program = build(SOURCE, "-O2", name="libshapes.so.1.2")
    ucov("record", "--", program)
    for name in "./libshapes.so.1.2", "libshapes.so", "libsh*":
        assert exported("modoff", "-m", name).stdout == exported("modoff").stdout
        assert ucov("report", "-m", name).stdout == ucov("report").stdout
    exported("modoff", "-m", "libshapes", status=2)
