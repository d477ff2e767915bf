"""ucov report on a terminal: tables, annotation, the gate, and finding the binary."""

import os
import pty
import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, build, export, run, symbols, ucov
from report_programs import many_functions, oddly_named

SAMPLE = "report_sample.c"


def record(*options, program=None, arguments=(), status=0):
    """What a report shows does not depend on the engine, so any that works will do."""
    program = program or build(SAMPLE, "-g")
    ucov("record", *options, "--", program, *arguments, status=status)
    return program


def table(*options, by="function"):
    """The rows by name, each a dictionary by column."""
    lines = ucov("report", "--by", by, *options).stdout.split("\n\n")[1].splitlines()
    titles = re.split(r"  +", lines[0].strip())
    rows = [line.split(None, len(titles) - 1) for line in lines[1:] if not line.startswith("...")]
    return {row[len(titles) - 1 - (by == "file")]: dict(zip(titles, row)) for row in rows}


def test_tables_add_up_the_blocks_without_the_binary(engine):
    program = build(SAMPLE, "-g")
    ucov("record", "--engine", engine, "--", program)
    names = symbols(program)
    program.unlink()
    blocks = export()["modules"][0]["blocks"]
    rows = table()
    assert set(rows) == {block["function"] for block in blocks} & set(names)
    for name, row in rows.items():
        states = [block["state"] for block in blocks if block["function"] == name]
        assert ([int(row[title]) for title in ("BLOCKS", "COVERED", "MISSED")]
                == [len(states), states.count("covered"), states.count("not_covered")])
    assert [rows[name]["COVERAGE"] for name in ("always", "partly", "never")] == [
        "100.0%", "80.0%", "0.0%"]
    covered = sum(block["count"] == 1 for block in blocks)
    assert f"{covered} of {len(blocks)} blocks covered" in ucov("report").stdout
    assert table(by="module")[str(program)]["COVERED"] == str(covered)
    assert table(by="file")[str(PROGRAMS / SAMPLE)]["MISSED LINES"] == "14,17-26,37"
    assert list(table("--function", "*@plt")) == ["__cxa_finalize@plt"]


def test_counts_and_branches():
    record("--mode", "count")
    row = table()["partly"]
    assert (row["ENTERED"], row["EXECUTED"], row["BRANCHES"]) == ("10", "32", "3/4")


@pytest.mark.parametrize("key, value", [
    ("missed", lambda row: -int(row["MISSED"])),
    ("coverage", lambda row: int(row["COVERED"]) / int(row["BLOCKS"])),
    ("size", lambda row: -int(row["BYTES"])),
    ("count", lambda row: -int(row["EXECUTED"].lstrip(">="))),
    ("name", lambda row: row["FUNCTION"]),
    ("address", lambda row: int(row["ADDRESS"], 16)),
])
def test_sorting(key, value):
    record("--mode", "count")
    rows = table("--sort", key)
    values = [value(row) for row in rows.values()]
    assert values == sorted(values) and len(set(values)) > 2
    assert list(table("--sort", key, "--reverse", "--limit", 3)) == list(rows)[::-1][:3]


def test_selection_and_the_gate():
    record()
    assert set(table("--function", "a*ys", "--function", "never", "-m", "report_*")) == {
        "always", "never"}
    ucov("report", "--function", "partly", "--fail-under", 80)
    failed = ucov("report", "--function", "partly", "--fail-under", 80.01, status=1)
    assert "4 of 5 blocks" in failed.stderr and "partly" in failed.stdout
    ucov("report", "--html", "pages", "--fail-under", 100, status=1)
    assert Path("pages/index.html").exists()


def test_excluded_blocks_do_not_count():
    record("--function", "always")
    text = ucov("report", "--fail-under", 100).stdout
    assert "1 of 1 blocks covered (100.0%)" in text and "Excluded:" in text


def test_crash_is_shown_at_its_instruction():
    record(arguments=["crash"], status=132)
    assert re.search(r"Crash: .* SIGILL at 0x\w+ in crash of report_sample", ucov("report").stdout)
    assert re.search(r"ud2 +; killed here by SIGILL", ucov("report", "--annotate").stdout)


def test_signals_of_a_passing_suite_take_one_line():
    program = build(SAMPLE)
    ucov("record", "-m", program, "--", "sh", "-c", f"{program} a; {program} b; exit 0")
    text = ucov("report").stdout
    assert "Crash" not in text and re.search(r"(?m)^Signals: .*passed.*: 2 by SIGILL$", text)


def test_annotation_agrees_with_objdump_and_the_source():
    program = record("--mode", "count")
    text = ucov("report", "--annotate", "--function", "partly").stdout
    listing = run("objdump", "--disassemble=partly", "--no-show-raw-insn", program).stdout
    assert re.findall(r" [|!]   0x(\w+)  ", text) == re.findall(r"(?m)^ +(\w+):\t", listing)
    assert re.search(r"report_sample.c:12  sink\+\+; /\* twice \*/\n +2 \| ", text)
    assert re.search(r"/\* not reached \*/\n +0 ! ", text)
    assert re.findall(r"; taken (\d+), not taken (\d+)", text) == [("8", "2"), ("10", "0")]
    assert "<always>" in ucov("report", "--annotate", "--function", "main").stdout


def test_annotation_of_a_stripped_program():
    program = build(SAMPLE)
    name = f"sub_{symbols(program)['never']:x}"
    run("strip", program)
    record(program=program)
    text = ucov("report", "--annotate", "--function", name).stdout
    assert re.search(r"! +0x\w+  ret", text) and " |   0x" not in text


def test_annotation_shows_the_strings_that_code_refers_to():
    Path("hello.c").write_text(r'int puts(); int main(void) { return puts("say \"hi\"\n") < 0; }')
    record(program=build(Path("hello.c").absolute(), "-s"))
    assert r'  # "say \"hi\"\n"' in ucov("report", "--annotate").stdout


def test_moved_sources():
    record(program=build(SAMPLE, "-g", f"-fdebug-prefix-map={PROGRAMS}=/gone"))
    text = ucov("report", "--annotate").stdout
    assert "report_sample.c:12\n" in text and "twice" not in text
    assert "twice" in ucov("report", "--annotate", "--map-source", f"/gone={PROGRAMS}").stdout
    assert list(table("--map-source", "/gone=", by="file")) == [SAMPLE]


def test_the_binary_is_found_by_identity(monkeypatch):
    program = record()
    expected = ucov("report", "--annotate").stdout
    Path("kept").mkdir()
    program.rename("kept/renamed")
    assert "--binary" in ucov("report", "--annotate", status=2).stderr
    for place in ("kept/renamed", "kept"):
        assert ucov("report", "--annotate", "--binary", place).stdout == expected

    identifier = export()["modules"][0]["build_id"]
    Path(f"debug/.build-id/{identifier[:2]}").mkdir(parents=True)
    shutil.copy("kept/renamed", f"debug/.build-id/{identifier[:2]}/{identifier[2:]}")
    monkeypatch.setenv("UCOV_DEBUG_PATH", "debug")
    assert ucov("report", "--annotate").stdout == expected


def test_a_patched_binary_with_the_same_build_id_is_refused():
    program = record()
    patched = bytearray(program.read_bytes())
    patched[symbols(program)["never"]] ^= 1
    Path("patched").write_bytes(patched)
    assert "another build" in ucov("report", "--annotate", "--binary", "patched", status=2).stderr
    program.write_bytes(patched)
    refused = ucov("report", "--annotate", status=2)
    assert "another build" in refused.stderr and not refused.stdout


@pytest.mark.parametrize("options", [[], ["--annotate"]])
def test_names_stay_text(options):
    record(program=oddly_named())
    text = ucov("report", *options).stdout
    assert all(character.isprintable() for character in text.replace("\n", ""))
    assert r"bell\x07 escape\x1b[2J line\x0a bad\xff\xc0 turn\xe2\x80\xae" in text
    assert r"""<img src=x onerror=alert(3)>"',\x1b\xff.c""" in text


def on_terminal(*arguments):
    reader, writer = pty.openpty()
    ucov(*arguments, stdout=writer)
    os.write(writer, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(reader, 1 << 16)
    os.close(writer)
    os.close(reader)
    return text.decode()


def test_only_a_terminal_gets_colour_and_a_limit(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    record(program=many_functions(49, 1))
    assert len(table()) == 50 and "\x1b" not in ucov("report").stdout
    shown = on_terminal("report", "--by", "function")
    assert "\x1b[" in shown and "and 10 more" in shown
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_terminal("report", "--limit", 1)


@pytest.mark.parametrize("arguments, message", [
    (["absent.data"], "absent.data"),
    (["a", "b"], "one recording"),
    (["--sort", "luck"], "--sort takes one of"),
    (["--fail-under", "101"], "from 0 to 100"),
    (["--limit", "1.5"], "whole number"),
    (["--function", "absent"], "no function matches 'absent'"),
    (["-m", "absent"], "no recorded module matches 'absent'"),
    (["--binary", "absent"], "cannot open absent"),
    (["--map-source", "old"], "OLD=NEW"),
    (["--source", "absent"], "--source 'absent' matches no recorded source file"),
    (["--exclude-source", "*.rs"], "--exclude-source '*.rs' matches no"),
    (["--source", SAMPLE, "--exclude-source", "*.c"], "no line of ucov.data is left"),
    (["--source", ""], "empty value"),
    (["--fail-under-lines", "most"], "takes a number"),
    (["--covering", SAMPLE], "FILE:LINE"),
    (["--covering", f"{SAMPLE}:1"], "has no code"),
    (["--covering", "absent.c:1"], "no recording has a source file absent.c"),
    (["--covering", f"{SAMPLE}:6", "--annotate"], "goes only with"),
    (["--annotate", "--call-graph"], "only one of"),
    (["--html", "ucov.data/pages"], "cannot make the folder"),
    (["--html", ""], "is empty"),
])
def test_bad_input(arguments, message):
    record()
    result = ucov("report", *arguments, status=2)
    assert message in result.stderr and not result.stdout
