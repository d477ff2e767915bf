"""Line coverage of projects: one total in every form, filters, and what a recording keeps."""

import os
import re
import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from harness import export, run, ucov
from source_project import Project, gcov_of, lcov_of, parse_lcov, record_all

TEMPLATES = {
    "most.h": """\
template <class T> T most(T a, T b)
{
    if (a < b)
        return b;
    return a;
}

struct Counter {
    int total = 0;
    void add(int n)
    {
        total += n;
    }
};
int shared(int);
""",
    "shared.cpp": """\
#include "most.h"
static int twice(int n)
{
    return 2 * n;
}
void find(int n)
{
    for (int at = 0; at < 9; at++)
        if (at == n)
            break;
}
int shared(int n)
{
    Counter counter;
    find(n);
    auto add = [&](int m) {
        counter.add(m);
    };
    add(twice(n));
    return most(counter.total, 3);
}
""",
    "one.cpp": '#include "most.h"\nint main()\n{\n    return shared(1) + most(1, 2) != 5;\n}\n',
    "two.cpp": '#include "most.h"\nint main()\n{\n    Counter counter;\n    counter.add(1);\n'
               "    return most(2L, 1L) != 2;\n}\n",
}


def build_templates(*flags, folder="."):
    for name, text in TEMPLATES.items():
        Path(name).write_text(text)
    os.makedirs(folder, exist_ok=True)
    for name in "one", "two":
        run("g++", "-g", *flags, f"{name}.cpp", "shared.cpp", "-o", f"{folder}/{name}")
    return [Path(folder, name).absolute() for name in ("one", "two")]


def assert_agrees_with_gcov(counted):
    for program in counted:
        run(program)
    ours, theirs = lcov_of(), gcov_of(counted[0].parent)
    assert set(ours) == set(theirs)
    for name, file in theirs.items():
        common = set(file["lines"]) & set(ours[name]["lines"])
        assert len(common) > 0.7 * len(file["lines"])
        assert {n: ours[name]["lines"][n] for n in common} == {n: file["lines"][n] for n in common}
        assert ours[name]["functions"] == dict(file["functions"])


def test_c_programs_that_share_sources_agree_with_gcov():
    Project().record(mode="count")
    assert_agrees_with_gcov(Project("counted").build("--coverage"))


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_cpp_programs_that_share_sources_agree_with_gcov(linker):
    record_all(build_templates(f"-fuse-ld={linker}"), "--mode=count")
    assert_agrees_with_gcov(build_templates("--coverage", folder="counted"))
    header = lcov_of()["most.h"]
    assert sorted(header["branches"][3]) == [1, 2] and header["function_total"] == (2, 2)


@pytest.mark.parametrize("mode", ["hit", "count"])
def test_every_form_gives_one_total(mode):
    Project().record("ucov.data", "-O2", mode=mode)
    files = lcov_of("--source", "src/").values()
    counts = [count for file in files for count in file["lines"].values()]
    ways = [way for file in files for line in file["branches"].values() for way in line]
    totals = [str(figure) for figure in (sum(map(bool, counts)), len(counts),
                                         sum(map(bool, ways)), len(ways))]
    report = ucov("report", "--source", "src/")
    assert "{} of {} lines covered".format(*totals) in report.stdout and not report.stderr
    assert ("{2} of {3} ways".format(*totals) in report.stdout) == (mode == "count")
    root = ElementTree.fromstring(ucov("export", "--format=cobertura", "--source=src").stdout)
    assert totals == [root.get(f"{kind}-{part}")
                      for kind in ("lines", "branches") for part in ("covered", "valid")]


def test_tables_merge_the_programs_and_the_gate_counts_lines():
    Project().record(mode="count")
    text = ucov("report", "--source", "src/sign.c", "--by", "file", "--by", "function").stdout
    assert re.search(r"62\.5% +10 +16 +6 +3/4 .*/src/sign\.c +12,17-21\n", text)
    assert re.search(r"90\.9% +10 +11 +1 +3/4 +3 .* sign  \[sign.c:4\]\n", text)
    ucov("report", "--source", "src/sign.c", "--fail-under-lines", 62.5)
    failed = ucov("report", "--source", "src/sign.c", "--fail-under-lines", 62.6, status=1)
    assert "10 of 16 lines" in failed.stderr


def test_branches_of_copies_with_opposite_layouts_merge_by_their_sense():
    Path("a.c").write_text("""volatile int sink;
void note(int n) {
    if (__builtin_expect(n > 5, EXPECTED))
        sink = sink * 3 + sink;
    else
        sink ^= n;
}
int main(void) { note(sink); }
""")
    for name, expected, jump in ("a", 0, "jg "), ("b", 1, "jle "):
        run("gcc", "-g", "-O2", "-fno-inline", f"-DEXPECTED={expected}", "a.c", "-o", name)
        assert jump in run("objdump", "--disassemble=note", name).stdout
    record_all([Path("a").absolute(), Path("b").absolute()], "--mode=count")
    assert sorted(lcov_of()["a.c"]["branches"][3]) == [0, 2]


def test_filters():
    project = Project("real")
    project.record()
    Path("link").symlink_to("real")
    for options, names in [
        (["--source", "real/src"], {"sign.c", "halve.h"}),
        (["--source", "./link/tests/../src/"], {"sign.c", "halve.h"}),
        (["--source", project.source, "--source", "up.c"], {"sign.c", "up.c"}),
        (["--source", "real/*/*.c", "--exclude-source", "*/tests/*"], {"sign.c"}),
        (["--exclude-source", "real/t*/", "--exclude-source", "*.h"], {"sign.c"}),
        (["--map-source", f"{project.root}=", "--source", "src"], {"sign.c", "halve.h"}),
    ]:
        assert set(lcov_of(*options)) == names, options
    assert "matches no" in ucov("export", "--format=lcov", "--source=real/sr", status=2).stderr
    blocks = ucov("export", "--format=json", "--source=real/src").stdout.splitlines()
    assert {'"excluded"' in line for line in blocks if '"main"' in line} == {True}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lcov_markers_hold_without_the_sources(newline):
    project = Project()
    project.edit("/* zero */", "/* LCOV_EXCL_LINE */")
    project.edit("int never", "// LCOV_EXCL_START\nint never")
    project.edit("return sink;\n}\n", "return sink;\n}\n// LCOV_EXCL_STOP\n")
    project.source.write_bytes(project.source.read_bytes().replace(b"\n", newline.encode()))
    project.record(mode="count")
    assert "6 lines left out" in ucov("report", "--source=src", "--fail-under-lines=100").stdout
    assert 11 in lcov_of()["sign.c"]["branches"]
    project.edit("if (n == 0)", "if (n == 0) // LCOV_EXCL_BR_LINE")
    assert 11 not in lcov_of()["sign.c"]["branches"]
    shutil.rmtree("src")
    assert set(lcov_of()["sign.c"]["functions"]) == {"sign"}


def test_a_region_without_an_end_hides_nothing():
    project = Project()
    project.edit("int never", "// LCOV_EXCL_START\nint never")
    project.record()
    result = ucov("report", "--source=src/sign.c", "--fail-under-lines=70", status=1)
    assert "sign.c:17 has no STOP" in result.stderr


@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld")])
def test_functions_that_the_linker_dropped_are_not_covered(compiler, linker):
    project = Project()
    project.record("kept", compiler=compiler)
    project.record("dropped", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}",
                   compiler=compiler)
    assert "never" not in run("nm", "up").stdout
    assert lcov_of("dropped")["sign.c"] == lcov_of("kept")["sign.c"]
    project.edit("sign(4)", "!never(0) + sign(4) - 1", "tests/up.c")
    project.edit("int sign(int)", "int sign(int), never(int)", "tests/up.c")
    project.record("used", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}",
                   compiler=compiler)
    assert lcov_of("used")["sign.c"]["functions"]["never"] == 1


def test_the_recording_alone_is_enough_even_if_a_module_has_no_lines():
    project = Project("project")
    programs = project.build("-O2")
    run("strip", programs[0])
    record_all(programs)
    expected = ucov("export", "--format=lcov").stdout
    ucov("merge", "-o", "merged", "ucov.data", "ucov.data")
    shutil.rmtree("project")
    for recording in "ucov.data", "merged":
        result = ucov("export", "--format=lcov", recording)
        assert result.stdout == expected and "down has no line information" in result.stderr
    assert parse_lcov(expected)[str(project.source)]["functions"] == {"sign": 1, "never": 0}


@pytest.mark.parametrize("when", ["before the run", "after the run"])
def test_an_edited_source_is_flagged(when):
    project = Project()
    programs = project.build()
    os.utime(project.source, (2**32, 2**32))
    record_all(programs)
    assert not ucov("report").stderr
    project.edit("volatile", "\n\nvolatile")
    os.utime(project.source, (2**32, 2**32))
    if when == "before the run":
        record_all(programs)
    result = ucov("report", "--annotate", "--function", "sign")
    assert "sign.c has changed since the build" in result.stderr
    assert "sign.c:7\n" in result.stdout


def test_a_parent_after_a_symbolic_link():
    project = Project("real")
    Path("link").symlink_to("real/tests")
    run("gcc", "-g", "link/../src/sign.c", "link/up.c", "-o", "up")
    ucov("record", "--", "./up")
    assert str(project.source) in parse_lcov(ucov("export", "--format=lcov").stdout)


@pytest.mark.parametrize("is_separate", [False, True])
def test_sections_compressed_with_zstd(is_separate):
    programs = Project().build()
    record_all(programs)
    expected = lcov_of()
    for program in programs:
        run("objcopy", "--compress-debug-sections=zstd", program)
        assert "ZSTD" in run("readelf", "-t", program).stdout
        if is_separate:
            run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program,
                f"{program}.debug")
            run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    record_all(programs)
    assert lcov_of() == expected


def test_split_dwarf_that_is_relative_missing_or_packed():
    Project()
    for name in "src/sign.c", "tests/up.c":
        run("gcc", "-gdwarf-4", "-O1", "-gsplit-dwarf", f"-fdebug-prefix-map={Path.cwd()}=.", "-c",
            name)
    run("gcc", "sign.o", "up.o", "-o", "up")
    run("llvm-dwp-19", "-e", "up", "-o", "up.dwp")
    os.rename("sign.dwo", "kept")
    ucov("record", "--mode=count", "--", "./up")
    assert ".dwo or .dwp" in ucov("export", "--format=lcov").stderr or "halve.h" in lcov_of()
    assert lcov_of()["sign.c"]["functions"] == {"sign": 2, "never": 0}
    os.rename("kept", "sign.dwo")
    assert lcov_of()["halve.h"]["functions"] == {"halve": 2}
    assert not ucov("export", "--format=lcov").stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_lambda_that_is_never_called_suits_genhtml(compiler):
    Path("a.cpp").write_text("int main(int argc, char **) {\n    auto never = [&](int n) {\n"
                             "        return n + argc;\n    };\n"
                             "    return argc > 5 ? never(1) : 0;\n}\n")
    run(compiler, "-g", "a.cpp", "-o", "a")
    ucov("record", "--", "./a")
    file = lcov_of()["a.cpp"]
    assert sorted(file["functions"].values()) == [0, 1] and file["lines"][3] == 0


def test_go_functions_after_the_binary_is_gone(monkeypatch):
    monkeypatch.setenv("GOCACHE", str(Path(os.environ["XDG_CACHE_HOME"], "go")))
    Path("tiny.go").write_text("""package main

var sink int

func inlined(n int) {
    sink += n
}

//go:noinline
func never() {
    sink--
}

func main() {
    inlined(2)
    if sink > 5 {
        never()
    }
}
""")
    run("go", "build", "-o", "tiny", "tiny.go")
    ucov("record", "--", "./tiny")
    os.remove("tiny")
    (file,) = lcov_of("--source", ".").values()
    assert file["functions"] == {"main.inlined": 1, "main.never": 0, "main.main": 1}
    assert [file["lines"][number] for number in (6, 11, 16, 17)] == [1, 0, 1, 0]


def test_labels_name_the_tests_that_ran_a_line():
    project = Project()
    down, up = project.build()
    ucov("record", "--label", "goes up\x1b", "-o", "up.data", "--", up)
    ucov("record", "--mode=trace", "-o", "down.data", "--", down)
    assert export("up.data")["label"] == "goes up\x1b" and export("down.data")["label"] is None
    assert ucov("export", "--format=lcov", "up.data").stdout.startswith("TN:goes_up_\n")
    for place, names in [("sign.c:6", ["goes up\\x1b", "down.data"]), ("src/sign.c:12", []),
                         (f"{project.source}:13", ["down.data"]), ("up.c:4", ["goes up\\x1b"])]:
        result = ucov("report", "--covering", place, "up.data", "down.data")
        assert result.stdout.splitlines() == names
        assert ("no recording covers" in result.stderr) == (not names)
        assert "has changed" not in result.stderr
    project.edit("#include", "int more;\n#include")
    assert "has changed" in ucov("report", "--covering", "sign.c:6", "up.data").stderr
    for other, label in ("up.data", "goes up\x1b"), ("down.data", None):
        ucov("merge", "-o", "sum", "up.data", other)
        assert export("sum")["label"] == label


def test_a_line_is_covered_by_a_module_that_has_no_statement_of_it():
    """Line 3 sets the exit status. An instruction of line 4 is moved ahead of its branch."""
    Path("p.c").write_text("line;\n" * 5)
    for name, is_statement in ("lists", 1), ("runs", 0):
        Path(f"{name}.s").write_text(f"""
            .file 1 "p.c"; .globl main; .type main, @function
            main: .loc 1 1; xor %eax, %eax
            .loc 1 2; cmp ${is_statement}, %edi; je 1f
            .loc 1 3 is_stmt {is_statement}; mov $3, %eax
            1: .loc 1 4 is_stmt 0; mov $4, %ecx
            .loc 1 2 is_stmt 1; test %edi, %edi; jne 2f
            .loc 1 4; mov %ecx, %eax
            2: .loc 1 5; ret
            .size main, . - main; .section .note.GNU-stack, "", @progbits
            """)
        run("gcc", f"{name}.s", "-o", name)
    programs = [Path("lists").absolute(), Path("runs").absolute()]
    run(programs[0], status=0)
    run(programs[1], status=3)
    for order in programs, programs[::-1]:
        record_all(order, "--mode=count")
        lines = lcov_of()["p.c"]["lines"]
        assert (lines[3], lines[4]) == (1, 0)
