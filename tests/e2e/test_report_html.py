"""ucov report --html, as a reader meets it in Chromium at a file: address."""

import itertools
import os
import re
from pathlib import Path

import pytest

from browser import chromium
from harness import build, export, private_copy, run, symbols, ucov
from report_programs import many_functions, oddly_named
from source_project import Project, parse_lcov

SAMPLE = "report_sample.c"
NAMES = "tbody td.name"


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    shared_browser.problems.clear()
    shared_browser.resize(1440, 900)
    yield shared_browser
    assert not shared_browser.problems


def record(*arguments, status=0):
    ucov("record", *arguments, status=status)


def open_report(browser, *options, **settings):
    result = ucov("report", "--html", "deep/pages", *options, **settings)
    browser.open("deep/pages/index.html")
    return result


def open_function(browser, name):
    browser.type("input[type=search]", name)
    browser.click(f"{NAMES} a")
    browser.wait_for(".block")


def test_overview_searches_sorts_and_filters(browser):
    record("--", build(SAMPLE, "-g"))
    open_report(browser)
    blocks = export()["modules"][0]["blocks"]
    covered = sum(block["count"] == 1 for block in blocks)
    assert f"{covered} of {len(blocks)}" in browser.texts(".figures .card")[0]
    assert browser.texts(NAMES)[0] == "never"
    names = sorted({block["function"] for block in blocks} & set(symbols(Path("report_sample"))))
    for expected in (names, names[::-1]):
        browser.click("th [name=Function]")
        assert browser.texts(NAMES) == expected
    browser.type("input[type=search]", "ALWAY")
    assert browser.texts(NAMES) == ["always"]
    browser.evaluate("{ const list = document.querySelector('select'); list.value = 'Never ran';"
                     "list.dispatchEvent(new Event('change')) }")
    assert browser.texts(NAMES) == []


def test_treemap_areas_follow_size_and_tiles_lead_to_functions(browser):
    record("--", build(SAMPLE))
    open_report(browser, "--function", "always", "--function", "never")
    browser.settle()
    dark, light = browser.evaluate("""{
        const canvas = document.querySelector("canvas"), counts = [0, 0];
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        for (let at = 0; at < data.length; at += 4)
            counts[Number(data[at] + data[at + 1] + data[at + 2] > 384)]++;
        counts;
    }""")
    size = {name: sum(block["size"] for block in export()["modules"][0]["blocks"]
                      if block["function"] == name) for name in ("always", "never")}
    assert dark / light == pytest.approx(size["always"] / size["never"], rel=0.03)
    browser.click("canvas")
    browser.wait_for(".block")
    assert browser.texts("h1") == ["never"]


def test_function_page_has_disassembly_source_and_graph(browser):
    program = build(SAMPLE, "-g")
    record("--mode", "count", "--", program)
    open_report(browser)
    open_function(browser, "partly")
    listing = run("objdump", "--disassemble=partly", "--no-show-raw-insn", program).stdout
    assert browser.texts(".instruction .address") == re.findall(r"(?m)^ +(\w+):\t", listing)
    assert browser.texts(".block .state") == ["10×", "2×", "10×", "not covered", "10×"]
    assert "sink--; /* not reached */" in browser.texts(".block.missed .origin .text")
    assert [text[0] for text in browser.texts(".node .title")] == list("✓✓✓✗✓")
    assert (len(browser.texts(".edge")), len(browser.texts(".edge.missed"))) == (6, 2)

    browser.click(".node.missed")
    browser.wait_for(".block.missed.selected")
    browser.click("[name=Source]")
    assert "not reached" in browser.texts(".line.missed.selected")[0]
    assert any(re.match(r"122 +sink\+\+", line) for line in browser.texts(".line.covered"))
    browser.click("[name=Callers]")
    browser.click(".caller a")
    browser.wait_for(".block.selected")
    assert browser.texts("h1") == ["main"] and "<partly>" in browser.texts(".block.selected")[0]

    browser.click(".heading a")
    assert browser.texts(NAMES) == ["partly"]
    browser.type("input[type=search]", "sample")
    browser.click("[name=Files]")
    browser.click(f"{NAMES} a")
    browser.wait_for(".line")
    assert any("never called" in line for line in browser.texts(".line.missed"))


def test_stripped_program_and_its_library(browser):
    record("-m", "xz", "-m", "liblzma*", "--", private_copy("xz"), "--version")
    open_report(browser, "--function", "lzma_version*", "--function", "sub_[0-5]???")
    assert "Modules (2)" in browser.texts("[role=tab]")
    open_function(browser, "lzma_version_string liblzma")
    assert browser.texts(".block .state") == ["covered"] and browser.texts(".node")
    assert "Source" not in browser.texts(".detail [role=tab]")


def test_crashes_gaps_and_exclusions_show(browser):
    program = build(SAMPLE)
    record("--exclude", "never", "--", program, "crash", status=132)
    open_report(browser)
    assert "Excluded blocks" in browser.texts(".figures h2")
    browser.click(".warning a")
    browser.wait_for(".block.selected")
    assert "killed here by SIGILL" in browser.texts(".block.selected")[0]

    record("--mode", "trace", "--", program)
    os.truncate("ucov.data", os.path.getsize("ucov.data") - 1)
    gap = export()["gaps"][0]
    assert gap in open_report(browser).stdout and gap in browser.texts(".warning")[0]
    assert "incomplete" in browser.texts(".top .badge")
    assert "Branch ways takenunknown" in "".join(browser.texts(".figures .card"))


def test_without_the_binary(browser):
    program = build(SAMPLE, "-g")
    record("--", program)
    program.unlink()
    assert "--binary" in open_report(browser).stderr
    assert str(program) in browser.texts(".overview .warning")[0]
    open_function(browser, "partly")
    assert len(browser.texts(".block")) == len(browser.texts(".node")) == 5
    assert not browser.texts(".instruction") and "not reached" in browser.texts(".block.missed")[0]
    assert "was not found" in browser.texts(".detail .warning")[0]


def test_a_large_function_has_a_graph_around_the_selected_block(browser):
    program = many_functions(1, 3000)
    record("--", program)
    open_report(browser, env={**os.environ, "PATH": os.getcwd()})
    blocks = [block["addr"][2:] for block in export()["modules"][0]["blocks"]]
    for address in blocks[10], blocks[4000]:
        browser.open("deep/pages/index.html", f"#function/0/{symbols(program)['f0']:x}/{address}")
        browser.wait_for(".node.selected")
        assert address in browser.texts(".node.selected .title")[0]
        boxes = browser.evaluate("[...document.querySelectorAll('.node rect')].map("
                                 "node => node.getBoundingClientRect().toJSON())")
        assert len(boxes) == 60 <= len(browser.texts(".edge")) + 1 and not any(
            a["left"] < b["right"] and b["left"] < a["right"] and a["top"] == b["top"]
            for a, b in itertools.combinations(boxes, 2))
    before = browser.texts(".node .title")
    browser.evaluate("location.hash = document.querySelector('.beyond').parentNode.href.baseVal")
    browser.wait_for(".node.selected:not(:has(.beyond))")
    browser.settle()
    assert browser.texts(".node .title") != before


def test_calls_pass_through_the_plt(browser):
    Path("half.c").write_text("int half(int n) { return n / 2; }\n")
    Path("user.c").write_text("int half(int); int main(void) { return half(1); }\n")
    library = build(Path("half.c").absolute(), "-shared", "-fPIC", name="libhalf.so")
    run("gcc", "user.c", library, "-o", "user")
    record("-m", "./user", "-m", library, "--", "./user")
    open_report(browser)
    assert not any("@plt" in name for name in browser.texts(NAMES))
    open_function(browser, "main")
    browser.click(".instruction a[title=half]")
    browser.wait_for("[name=Callers]")
    browser.click("[name=Callers]")
    assert browser.texts("h1") == ["half"] and "in main of user" in browser.texts(".caller")[0]


def test_a_project_in_a_narrow_window(browser):
    project = Project("a-folder-with-a-name-that-is-long-enough-to-fill-any-column")
    project.record()
    (project.source.parent / "halve.h").unlink()
    browser.resize(640, 900)
    open_report(browser, "--source", project.source.parent)
    lines = [count for file in parse_lcov(ucov(
        "export", "--format=lcov", "--source", project.source.parent).stdout).values()
        for count in file["lines"].values()]
    assert f"{sum(map(bool, lines))} of {len(lines)}" in browser.texts(".figures .card")[0]
    assert "--source" in browser.texts(".filters")[0]
    assert "halve.h" in browser.texts(".overview .warning")[0]
    assert browser.evaluate("""[...document.querySelectorAll(".path > :last-child")].map(name =>
        name.scrollWidth <= name.clientWidth && name.getBoundingClientRect().right <=
        name.closest("td").getBoundingClientRect().right)""") == [True, True]
    browser.click(f"{NAMES} a")
    for text in "return 0; /* zero */", "int never(int n)", "return 0; /* zero */":
        browser.click(".next")
        browser.wait_for(".line.selected")
        assert text in browser.texts(".line.missed.selected")[0]


def test_a_changed_source_is_not_marked(browser):
    project = Project()
    project.record()
    project.edit("#include", "/* Two\n   lines */\n#include")
    assert "has changed since the build" in open_report(browser, "--source", "*/sign.c").stderr
    assert "sign.c" in browser.texts(".overview .warning")[0]
    browser.click(f"{NAMES} a")
    browser.wait_for(".line")
    assert "has changed" in browser.texts(".warning")[0]
    assert set(browser.texts(".line .text")) == {""}


def test_back_finds_the_page_as_it_was_left(browser):
    record("--", build(SAMPLE, "-g"))
    open_report(browser)
    browser.resize(1440, 500)
    open_function(browser, "main")
    browser.click("[name=Source]")
    link = ".line:nth-child(6) a"
    browser.click(link)
    browser.wait_for(".block.selected")
    assert browser.texts("h1") == ["always"]
    browser.evaluate("history.back()")
    browser.wait_for(f"{link}:focus")
    assert browser.texts("[aria-selected=true]") == ["Source"]
    assert browser.evaluate("document.querySelector('.listing').scrollTop") == 0
    browser.evaluate("history.back()")
    browser.wait_for(f"{NAMES} a:focus")


def test_search_finds_addresses_and_dead_links_say_so(browser):
    program = build(SAMPLE, "-g")
    record("--", program)
    open_report(browser)
    start = symbols(program)["partly"]
    for text in f"{start:016x}", f"0x{start + 5:08X}", hex(start + 5):
        browser.type("input[type=search]", text)
        assert browser.texts(NAMES) == ["partly"]
    browser.click(f"{NAMES} a")
    browser.wait_for(".block.selected")
    for link in ("#function/0/1", f"#function/0/{start:x}/1", "#source/9", "#source/0/999", "#x"):
        browser.open("deep/pages/index.html", link)
        browser.wait_for(".warning")
        assert f"nothing at {link}" in browser.texts(".warning")[0]


def test_a_page_left_open_notices_a_new_report(browser):
    record("--", build(SAMPLE))
    open_report(browser)
    ucov("report", "--html", "deep/pages", "--function", "main")
    browser.click(f"{NAMES} a")
    browser.wait_for(".warning")
    assert "Reload" in browser.texts(".warning")[0] and not browser.texts(".block")


def test_a_diff_reads_in_a_narrow_window(browser):
    code = ("int a, b; int twice(int n) { return n * 2; }\nint main(int argc, char **) {\n"
            "    if (argc > %d) {\n        a = argc + 1000;\n        b = twice(a);\n    }\n}\n")
    for name, least in ("before", 0), ("after", 5):
        Path("m.cpp").write_text(code % least)
        record("-o", name, "--", build(Path("m.cpp").absolute(), "-g", compiler="g++"))
    ucov("diff", "--html", "pages", "before", "after", status=1)
    browser.resize(400, 900)
    browser.open("pages/index.html")
    lost = ["a = argc + 1000;", "b = twice(a);"]
    assert [text.strip() for text in browser.texts("#lines-0 .missed code")][1:] == lost
    assert set(lost) <= set(browser.texts(".blocks .missed .source"))
    assert "<twice(int)>" in "".join(browser.texts("pre"))
    assert "_Z" not in browser.texts("main")[0]
    assert browser.evaluate("""Math.min(...[...document.querySelectorAll(".line code, pre")]
        .map(text => text.clientWidth))""") > 280
    assert browser.evaluate("document.documentElement.scrollWidth") == 400


def test_a_narrow_table_shows_whole_names_and_its_sorted_column(browser):
    Path("m.c").write_text("void a_function_with_a_name_that_is_too_long(void) {}\nint main() {}\n")
    record("--", build(Path("m.c").absolute(), "-g"))
    browser.resize(400, 900)
    for options in [], ["--source=m.c"]:
        open_report(browser, *options)
        browser.click("[name=Functions]")
        assert browser.evaluate("""(right => right("th[aria-sort=descending]") <= right(".wide"))(
            name => document.querySelector(name).getBoundingClientRect().right)""")
        assert browser.evaluate(f"""[...document.querySelectorAll("{NAMES}")].every(
            cell => cell.scrollWidth <= cell.clientWidth)""")


def test_names_stay_text(browser):
    record("--", oddly_named(), "</script><h1>", status=132)
    open_report(browser)
    names = browser.texts(NAMES)
    assert '</script><script>alert(1)</script><img src=x onerror="alert(2)">' in names
    assert r"bell\x07 escape\x1b[2J line\x0a bad\xff\xc0 turn\u202e" in names
    for table in ("Files", "Modules", "Functions"):
        browser.click(f"[name={table}]")
        assert any("<img src=x" in name for name in browser.texts(NAMES))
    open_function(browser, "main")
    assert "<quote\"', comma \\N \\ &amp; <b>>" in "".join(browser.texts(".instruction"))
    browser.click("[name=Source]")
    assert browser.texts(".line .text")[-1] == r"// </script><h1>\x1b[2J"
    assert browser.texts("h1") == ["main"] and not browser.texts("img")


def test_only_its_own_files_are_replaced():
    record("--", build(SAMPLE, "-g"))
    ucov("report", "--html", "pages")
    Path("pages/data/mine.js").touch()
    ucov("report", "--html", "pages", "--function", "_start")
    assert sorted(os.listdir("pages/data")) == ["code-0.js", "mine.js"]
    Path("pages/index.html").write_text("mine")
    assert "not written by ucov" in ucov("report", "--html", "pages", status=2).stderr
    assert Path("pages/index.html").read_text() == "mine"


@pytest.mark.large
def test_fifty_thousand_functions(browser):
    program = many_functions(50_000, 2)
    record("--", program)
    open_report(browser)
    assert browser.texts(".rows footer span") == ["1–100 of 50,001"]
    browser.click("[name=Next]")
    assert browser.texts(".rows footer span") == ["101–200 of 50,001"]
    assert browser.evaluate("document.querySelectorAll('*').length") < 5000
    open_function(browser, "f49998")
    assert len(browser.texts(".node")) == len(browser.texts(".block")) == 5

    # The last call of _start.
    last = export()["modules"][0]["blocks"][16_666]
    browser.open("deep/pages/index.html",
                 f"#function/0/{symbols(program)['_start']:x}/{last['addr'][2:]}")
    browser.wait_for(".block.selected")
    assert len(browser.texts(".block")) == 400 and "call" in browser.texts(".block.selected")[0]
