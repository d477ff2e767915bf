"""`ucov diff` by source lines: what is new, what was lost, and the gates on them."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT, UCOV, run, ucov
from source_project import Project, record_all


@pytest.fixture
def project():
    project = Project()
    project.record("before")
    return project


def changed_lines(*options, status=1):
    """Each list that has anything, as the text of its lines in the new build."""
    lists = json.loads(ucov("diff", "--json", *options, "before", "after", status=status).stdout)
    return {name: [Path(entry["file"]).read_text().splitlines()[entry["line"] - 1].strip()
                   for entry in entries]
            for name, entries in lists["lines"].items() if entries and name != "removed"}


def test_every_lost_line_is_listed(project):
    project.edit("sign(4) + sign(6)", "sign(-4)", "tests/up.c")
    project.edit("volatile", "/* Every line moves. */\n\nvolatile")
    project.record("after")
    lost = ["sink += halve(n);", "sink ^= 5;", "return 1;"]
    assert changed_lines("--source", "src") == {"lost": lost}
    for form in [], ["--markdown"]:
        result = ucov("diff", "--fail-on-lost", *form, "before", "after", status=1)
        assert all(line in result.stdout for line in lost)
    ucov("diff", "--fail-on-lost", "--source", "tests", "before", "after")


def test_lines_added_to_a_block_are_new_and_their_neighbours_are_not(project):
    project.edit("    return sink;", "    sink++;\n    sink *= 7;\n    return sink;")
    project.edit("sink ^= 5;", "sink ^= 6;")
    project.edit("    return -1;", "        return  -1;  // only indented and explained")
    project.record("after")
    assert changed_lines() == {"added": ["sink++;", "sink *= 7;", "sink ^= 6;"]}
    ucov("diff", "--fail-on-lost", "--fail-under-lines", 33.3, "before", "after")
    failed = ucov("diff", "--fail-under-lines", 33.4, "before", "after", status=1)
    assert "1 of 3 lines" in failed.stderr
    ucov("diff", "--fail-under", 100, "before", "after", status=1)


def test_a_new_line_beside_its_twin_is_not_a_loss(project):
    project.edit("if (n > 0) {", "if (n > 99) {\n        return 1;\n    }\n    if (n > 0) {")
    project.record("after")
    assert changed_lines() == {"added": ["return 1;", "if (n > 99) {"]}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_other_inlining_loses_and_adds_nothing(compiler):
    project = Project()
    project.record("before", "-O2", "-fno-inline", compiler=compiler)
    project.record("after", "-O2", compiler=compiler)
    result = ucov("diff", "--source=src", "--fail-on-lost", "--fail-under=100",
                  "--fail-under-lines=100", "before", "after")
    assert "lost" not in result.stdout and "added" not in result.stdout


def test_a_line_that_another_test_now_runs_is_not_lost(project):
    os.rename("tests/up.c", "tests/other-1a2b.c")
    project.edit("sign(-4)", "sign(4)", "tests/down.c")
    project.edit("sign(6)", "sign(-6)", "tests/other-1a2b.c")
    project.record("after")
    assert "No change" in ucov("diff", "--exclude-source", "tests/", "before", "after").stdout


def test_moved_functions_renamed_files_and_another_checkout(project):
    other = Project("elsewhere/checkout")
    text = other.source.read_text()
    first, second = text.index("int sign"), text.index("int never")
    other.source.unlink()
    (other.root / "src/signum.c").write_text(text[:first] + text[second:] + text[first:second])
    other.edit("sign(-4)", "sign(0)", "tests/down.c")
    other.record("after")
    shutil.rmtree("src")
    assert changed_lines("--source", "elsewhere/checkout/src") == {
        "lost": ["sink -= halve(n);", "return -1;"], "gained": ["return 0; /* zero */"]}


EXTRA = """\
static int inner(int n)
{
    return n + 7;
}
int extra(int n)
{
    return inner(n);
}
int unused(void)
{
    return 9;
}
"""


def record_extra(output, *flags):
    """Runs each program in tests/. The linker takes src/extra.c only where it is used."""
    run("gcc", "-g", *flags, "-c", *Path("src").absolute().glob("*.c"))
    run("ar", "rc", f"{output}.a", *(f"{path.stem}.o" for path in Path("src").glob("*.c")))
    tests = sorted(Path("tests").absolute().glob("*.c"))
    for test in tests:
        run("gcc", "-g", *flags, test, f"{output}.a", "-o", test.stem)
    record_all([Path(test.stem).absolute() for test in tests], "-o", output)
    return "".join(run("nm", test.stem).stdout for test in tests)


@pytest.fixture
def with_extra():
    project = Project()
    Path("src/extra.c").write_text(EXTRA)
    Path("tests/more.c").write_text(
        "int extra(int);\nint main(void)\n{\n    extra(1);\n    return 0;\n}\n")
    assert " T extra" in record_extra("before")
    return project


@pytest.mark.parametrize("removal", ["program", "call", "program beside an edit"])
def test_a_function_that_goes_with_its_test_is_lost(with_extra, removal):
    if removal == "call":
        with_extra.edit("    extra(1);\n", "", "tests/more.c")
    else:
        os.remove("tests/more.c")
    if "edit" in removal:
        with_extra.edit("sink ^= 5;", "sink ^= 6;")
    assert " T extra" not in record_extra("after")
    assert sorted(changed_lines("--source=src")["lost"]) == sorted(
        line.strip() for line in EXTRA.splitlines()[:8])
    text = ucov("diff", "--source=src", "--fail-on-lost", "--html=pages", "before", "after",
                status=1).stdout
    assert "return n + 7;" in text and "unused" not in text and "Other blocks" not in text
    Path("src/extra.c").write_text(f"// LCOV_EXCL_START\n{EXTRA}// LCOV_EXCL_STOP\n")
    ucov("diff", "--source=src", "--fail-on-lost", "before", "after")
    os.remove("src/extra.c")
    assert "removed and covered" in ucov("diff", "--source=src", "--fail-on-lost", "before",
                                         "after").stdout


@pytest.mark.parametrize("call", ["halve(n)", "(*(int (*volatile[])(int)){halve})(n)"])
def test_a_helper_whose_last_call_is_edited_away_is_not_lost(call):
    project = Project()
    project.edit("sink += halve(n)", f"sink += {call}")
    project.edit("sink -= halve(n)", "sink -= n")
    assert "halve" in record_extra("before")
    project.edit(call, "n")
    assert "halve" not in record_extra("after")
    assert "such as halve" in ucov("diff", "--source=src", "--fail-on-lost", "before",
                                   "after").stdout


def test_a_function_that_the_compiler_works_out_is_not_lost():
    project = Project()
    project.edit("int main", '#include "../src/halve.h"\nint main', "tests/up.c")
    project.edit("sign(6)", "sign(halve(12))", "tests/up.c")
    for _ in range(2):
        project.edit("halve(n)", "n")
    project.record("before", compiler="clang")
    project.record("after", "-O2", compiler="clang")
    assert "halve.h" not in run("objdump", "-dl", "up").stdout
    assert "such as halve" in ucov("diff", "--source=src", "--fail-on-lost", "before",
                                   "after").stdout


@pytest.mark.parametrize("lines", [1, 2])
def test_a_side_that_was_not_rebuilt_gets_a_note(project, lines):
    """Only the longer edit puts a statement on an empty line, which the recording notices."""
    project.edit("#include", "int more;\n" * lines + "#include")
    record_all([project.root / "down", project.root / "up"], "-o", "after")
    text = ucov("diff", "before", "after").stdout
    assert "not rebuilt" in text and "sign.c" in text and ("after has" in text) == (lines == 2)
    assert "Note" not in ucov("diff", "--source=tests", "before", "after").stdout


def test_headings_have_no_parameters():
    Path("m.cpp").write_text("namespace a { int f(long, char) { return 0; } }\n"
                             "int main(int argc, char **) { return argc > 1 && a::f(1, 2); }\n")
    run("g++", "-g", "m.cpp")
    ucov("record", "-o", "before", "--", "./a.out", "call")
    ucov("record", "-o", "after", "--", "./a.out")
    assert "#### `a::f`: 1 lost" in ucov("diff", "--markdown", "before", "after", status=1).stdout


def test_code_that_is_put_on_a_comment_is_not_new():
    project = Project()
    project.edit("#include", "/* A comment. */\n#include")
    project.edit("int never", "#line 1\nvoid generated(void) {}\n#line 21\nint never")
    project.record("before")
    project.edit("sink ^= 5;", "sink ^= 6;")
    project.record("after")
    assert changed_lines() == {"added": ["sink ^= 6;"]}


def test_marked_lines_pass_the_gate(project):
    project.edit("    return sink;", "    sink++; // LCOV_EXCL_LINE\n    return sink;")
    project.record("after")
    ucov("diff", "--fail-under-lines=100", "--fail-under=100", "before", "after")


def test_a_line_that_varies_is_flaky(project):
    down, up = project.build()
    ucov("record", "-o", "after", "-m", down, "-m", up, "--", up)
    assert changed_lines("--source=src", "before", "--versus", status=0) == {
        "flaky": ["if (n == 0)", "sink -= halve(n);", "return -1;"]}


def test_without_the_sources_blocks_are_compared_and_the_line_gate_refuses():
    project = Project()
    hidden = f"-fdebug-prefix-map={project.root}=/gone"
    project.record("before", hidden)
    project.edit("if (n > 0) {", "if (n > 100 && sink) {")
    project.record("after", hidden)
    text = ucov("diff", "--fail-on-lost", "before", "after", status=1).stdout
    assert "compared by blocks" in text and "sign.c:7" in text
    assert "inconclusive" in ucov("diff", "--fail-under-lines=1", "before", "after",
                                  status=2).stderr


@pytest.mark.parametrize("folder, options", [("", []), ("/src", ["--source=*/sign.c"])])
def test_without_the_sources_the_line_gate_refuses_an_edit_that_no_block_shows(folder, options):
    project = Project()
    hidden = f"-fdebug-prefix-map={project.root}{folder}=/gone"
    project.edit("int sign(", "void keep(void) {}\nvoid wipe(void) {}\nint sign(")
    project.edit("    return sink;", "    keep();\n    return sink;")
    project.record("before", hidden)
    project.edit("    keep();", "    wipe();")
    project.record("after", hidden)
    result = ucov("diff", "--fail-under-lines=1", *options, "before", "after", status=2)
    assert "compared by blocks" in result.stdout and "inconclusive" in result.stderr


def test_gates_and_filters_need_lines(project):
    project.record("after", "-s")
    for option in "--fail-under-lines=0", "--source=src":
        assert "after has no line" in ucov("diff", option, "before", "after", status=2).stderr
    assert "matches no" in ucov("diff", "--source=lib", "before", "before", status=2).stderr


def test_a_long_comment_fits_and_says_what_it_leaves_out(project):
    lines = "".join(f"    sink += {number};\n" for number in range(3000))
    project.edit("    return sink;", f"{lines}    return sink;")
    project.record("after")
    comment = ucov("diff", "--markdown", "before", "after", status=1).stdout
    assert len(comment) < 65536
    assert f"**{3000 - comment.count('`sink += ')} more lost or untested lines" in comment


def test_the_example():
    text = run(ROOT / "examples/cmake-project/run.sh", env={**os.environ, "UCOV": str(UCOV)}).stdout
    assert "lines covered" in text and Path("coverage/index.html").exists()
    comment = Path("comment.md").read_text()
    assert "| lost |" in comment and "| added and not covered |" in comment
    assert "test_" not in comment
