"""ucov report --html, as a reader meets it in Chromium at a file: address."""

import os
import re
import shutil
from pathlib import Path

import pytest

from browser import chromium
from harness import build, export, private_copy, run, symbols, ucov
from report_programs import many_functions, oddly_named

SAMPLE = "report_sample.c"
NAMES = "tbody td.name"


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    shared_browser.problems.clear()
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
    names = sorted({block["function"] for block in blocks})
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


def test_without_the_binary_or_graphviz(browser):
    program = build(SAMPLE)
    record("--", program)
    program.unlink()
    result = open_report(browser, env={**os.environ, "PATH": os.getcwd()})
    assert "--binary" in result.stderr and "Install Graphviz" in result.stderr
    open_function(browser, "partly")
    assert len(browser.texts(".block")) == 5 and not browser.texts(".instruction")
    assert "was not found" in browser.texts(".detail .warning")[0]
    assert "Install Graphviz" in browser.texts(".pane p")[0]


def test_a_failing_graphviz_costs_only_graphs(browser):
    record("--", build(SAMPLE))
    Path("dot").symlink_to(shutil.which("false"))
    assert "have no graph" in open_report(browser, env={**os.environ, "PATH": os.getcwd()}).stderr
    open_function(browser, "partly")
    assert browser.texts(".instruction") and not browser.texts(".node")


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
