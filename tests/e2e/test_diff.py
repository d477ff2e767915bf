"""`ucov diff`: what it reports, in which forms, and with which exit status."""

import json
import os
from pathlib import Path

import pytest

from browser import chromium
from harness import ROOT, UCOV, build, export, private_copy, run, symbols, ucov


def record(name, letters, *options, program="./diff_inputs"):
    ucov("record", "-o", name, *options, "--", program, letters)
    return name


def diff(*arguments, status=1):
    return json.loads(ucov("diff", "--json", *arguments, status=status).stdout)


def functions(entries):
    return {entry["function"] for entry in entries} - {"main"}


def counts(recording):
    return {block["addr"]: block["count"] for block in export(recording)["modules"][0]["blocks"]}


@pytest.fixture
def program():
    return build("diff_inputs.c", "-g")


@pytest.fixture
def two_builds(program):
    """The second build has overwritten the first, and has a new function."""
    record("before", "ab")
    build("diff_inputs.c", "-g", "-DEXTRA")
    record("after", "acd")
    return "before", "after"


def test_one_build_is_a_set_difference(program, engine):
    result = diff(record("one", "ab", "--engine", engine), record("two", "bc", "--engine", engine))
    one, two = ({address for address, count in counts(name).items() if count}
                for name in ("one", "two"))
    assert {entry["addr"] for entry in result["lost"]} == one - two
    assert {entry["addr"] for entry in result["gained"]} == two - one
    assert (functions(result["lost"]), functions(result["gained"])) == ({"apple"}, {"cherry"})
    assert result["added"] == result["removed"] == result["counts"] == []


def test_the_same_coverage_is_no_change(program):
    record("one", "ab")
    assert "No change in coverage" in ucov("diff", "one", record("two", "bbaa")).stdout


def test_counts_of_one_build(program):
    one, two = record("one", "ab", "--mode", "count"), record("two", "aaab", "--mode", "trace")
    changed = {entry["addr"]: (entry["before"]["count"], entry["after"]["count"])
               for entry in diff(one, two)["counts"]}
    assert changed == {address: (count, counts(two)[address])
                       for address, count in counts(one).items() if count != counts(two)[address]}
    assert changed[hex(symbols(program)["apple"])] == (1, 3)
    assert "1 -> 3" in ucov("diff", one, two, status=1).stdout
    assert diff(one, record("five", "aaaaab", "--mode", "count"), "--versus", two, status=0)["same"]


def test_flaky_blocks_are_set_apart(program):
    sides = record("a", "a"), record("ab", "ab"), "--versus", record("aa", "aa")
    assert functions(diff(*sides, status=0)["flaky"]) == {"berry"}
    result = diff(*sides[:3], record("c", "c"), record("bc", "bc"))
    assert [functions(result[name]) for name in ("lost", "gained", "flaky")] == [
        {"apple"}, {"cherry"}, {"berry"}]


def test_excluded_blocks_are_not_lost(program):
    result = diff(record("all", "ab"), record("some", "ab", "--function", "apple"), status=0)
    assert "a filter excluded" in result["notes"][0]


def test_two_builds_without_their_binaries(two_builds):
    addresses = symbols(Path("diff_inputs"))
    os.remove("diff_inputs")
    result = diff(*two_builds)
    assert [functions(result[name]) for name in ("lost", "gained", "added")] == [
        {"berry"}, {"cherry"}, {"damson"}]
    assert result["removed"] == []
    [lost] = [entry for entry in result["lost"] if entry["function"] == "berry"]
    assert lost["addr"] == hex(addresses["berry"])
    assert (Path(lost["file"]).name, lost["line"]) == ("diff_inputs.c", 12)
    backwards = diff(*reversed(two_builds))
    assert {entry["addr"] for entry in backwards["removed"]} == {
        entry["addr"] for entry in result["added"]}


def test_a_stripped_build_takes_the_names_of_the_other(program):
    record("before", "ab")
    build("diff_inputs.c", "-s", "-DEXTRA", name="other")
    assert "berry" in functions(diff("before", record("after", "a", program="./other"))["lost"])


def test_libraries_pair_by_name_without_their_version():
    for name, library, flags, letters in (("before", "libfruit.so.1", [], "ab"),
                                          ("after", "libfruit.so.2", ["-DEXTRA"], "a")):
        library = build("diff_inputs.c", "-shared", "-fPIC", *flags, name=library)
        run("gcc", "-o", "shell", library)  # main is in the library too
        record(name, letters, "-m", "./shell", "-m", library, program="./shell")
    result = diff("before", "after")
    assert [module["after"] for module in result["modules"] if "so.1" in module["before"]] == [
        str(library)]
    assert "berry" in functions(result["lost"]) and result["notes"] == []
    record("alone", "a", program="./shell")
    assert "libfruit.so.2 was recorded only after" in diff("alone", "after")["notes"][0]


def test_text_starts_with_lost_coverage(two_builds):
    text = ucov("diff", *two_builds, status=1).stdout
    order = [text.index(name) for name in ("berry: 4 lost", "cherry: ", "Other blocks", "damson:")]
    assert order == sorted(order)
    assert 'diff_inputs.c:27  puts("<b>negative' in text
    assert "\033" not in text


def test_markdown_keeps_source_as_text(two_builds):
    comment = ucov("diff", "--markdown", *two_builds, status=1).stdout
    assert "#### `berry`: 4 lost" in comment
    assert r'`puts("<b>negative</b> \| \x60odd\x60 @someone");`' in comment


def test_failing_only_on_what_was_asked(two_builds):
    before, after = two_builds
    more = record("more", "abcd")
    ucov("diff", "--fail-on-lost", before, after, status=1)
    ucov("diff", "--fail-on-lost", before, more, status=0)
    added = diff(before, more)["added"]
    share = 100 * sum(entry["after"]["state"] == "covered" for entry in added) / len(added)
    assert 0 < share < 100
    ucov("diff", "--fail-under", share - 0.01, before, after, status=0)
    assert "new code" in ucov("diff", "--fail-under", share + 0.01, before, more, status=1).stderr
    ucov("diff", "--fail-under", 100, after, more, status=0)


def test_a_recording_that_was_cut_short_is_inconclusive(program):
    whole = Path(record("whole", "ab" * 50000, "--mode", "trace")).read_bytes()
    Path("cut").write_bytes(whole[:-20])
    result = diff("whole", "cut", "--fail-on-lost", status=2)
    assert not result["complete"] and "cut is incomplete" in result["notes"][0]


@pytest.mark.parametrize("arguments, message", [
    (["before"], "give two recordings"),
    (["before", "after", "after"], "--versus"),
    (["--versus", "before", "after"], "give two recordings"),
    (["before", "after", "--versus", "after"], "recordings of different builds"),
    (["before", "missing"], "missing"),
    (["before", "diff_inputs"], "diff_inputs"),
    (["--fail-under", "many", "before", "after"], "--fail-under takes a number"),
    (["--json", "--markdown", "before", "after"], "give one"),
    (["--html", "before/folder", "before", "after"], "before/folder"),
])
def test_trouble(two_builds, arguments, message):
    result = ucov("diff", *arguments, status=2)
    assert message in result.stderr and result.stdout == ""


def test_the_example():
    text = run(ROOT / "examples/diff-builds/run.sh", env={**os.environ, "UCOV": str(UCOV)}).stdout
    changed = [line.split(":")[0] for line in text.splitlines() if line.startswith("set")]
    assert changed == ["set_colour", "set_size"]
    assert any("lost" in line and 'puts("colour");' in line for line in text.splitlines())
    assert any("not covered" in line and "negative" in line for line in text.splitlines())
    assert Path("diff-html/index.html").exists()


def test_html_shows_both_builds_side_by_side(two_builds):
    build("diff_inputs.c", "-g", name="old")
    os.rename(two_builds[0], "<i>before")
    ucov("diff", "--html", "gone", "<i>before", "after", status=1)
    ucov("diff", "--html", "pages", "--binary", "old", "<i>before", "after", status=1)
    with chromium() as browser:
        browser.open("gone/index.html")
        assert "--binary" in browser.texts("#function-0 th")[0]
        browser.open("pages/index.html")
        names = browser.texts(".functions a")
        assert {"berry", "cherry", "damson"} <= set(names)
        old, change, new = browser.texts(f"#function-{names.index('berry')} .changed td")
        assert change == "lost" and "ret" in old and "ret" in new
        added = f"#function-{names.index('damson')} .changed"
        assert set(browser.texts(f"{added} td:first-child")) == {""}
        assert any("<b>negative</b>" in text for text in browser.texts(f"{added} .missed"))
        assert browser.texts("b, i") == [] and not browser.problems


def test_options_may_follow_versus(program):
    one, two = record("one", "ab"), record("two", "bc")
    assert json.loads(ucov("diff", one, "--versus", "--json", two, status=1).stdout)["lost"]
    assert "give two recordings" in ucov("diff", one, two, "--versus", status=2).stderr


def test_filters_with_nothing_in_common_are_inconclusive(program):
    one, two = record("one", "ab", "--function=apple"), record("two", "bc", "--function=cherry")
    result = ucov("diff", "--fail-on-lost", one, two, status=2)
    assert "Nothing was compared" in result.stdout and "same filter" in result.stderr
    assert not diff(one, two, status=2)["same"]
    watched = sum(count is not None for count in counts(one).values())
    assert diff(one, record("all", "ab"), status=0)["paired"] == watched


def test_a_stripped_run_takes_the_names_of_the_other(program):
    run("strip", program, "-o", "stripped")
    result = diff(record("one", "ab"), record("two", "bc", program="./stripped"))
    assert (functions(result["lost"]), functions(result["gained"])) == ({"apple"}, {"cherry"})
    assert all("line" in entry for entry in result["gained"] if entry["function"] == "cherry")


@pytest.mark.parametrize("flags", [[], ["-s"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_a_new_import_leaves_the_other_stubs_paired(flags):
    calls = ["getpid", "getppid", "getuid", "geteuid", "getgid", "getegid", "getpgrp"]
    for name, used in ("one", calls[1:]), ("two", calls):
        body = "".join(f"{call}();" for call in used)
        Path("imports.c").write_text(f"#include <unistd.h>\nint main(void) {{ {body} }}\n")
        run("gcc", "imports.c", "-o", "imports", "-Wl,-z,lazy", *flags)
        record(name, "", program="./imports")
    result = diff("one", "two")
    assert result["removed"] == result["lost"] == result["gained"] == []
    assert len(result["added"]) == 3  # the call, the stub and its part for lazy binding


def test_an_incomplete_recording_is_never_called_the_same(program):
    whole = record("whole", "ab", "--mode=trace")
    Path("cut").write_bytes(Path(whole).read_bytes()[:-1])
    assert not diff(whole, "cut", status=2)["same"]
    for form in [], ["--markdown"], ["--html=page"]:
        text = ucov("diff", *form, whole, "cut", status=2).stdout
        assert "Inconclusive" in text and "No change in coverage" not in text
    assert "Inconclusive" in Path("page/index.html").read_text()


def test_copies_of_a_file_in_one_recording_add_up(program):
    private_copy(program, "copy")
    ucov("record", "-o", "both", "--mode=count", "-m", program, "-m", "./copy", "--",
         "sh", "-c", f"{program} a; ./copy c")
    assert len(export("both")["modules"]) == 2
    ucov("merge", "-o", "sum", "both")
    assert diff("both", "sum", status=0)["same"]
    assert functions(diff(record("one", "a"), "both")["gained"]) == {"cherry"}
