"""What reads a whole trace stays small and right when the trace is long, and shows progress."""

import os
import pty
import subprocess
from collections import Counter

import pytest

from harness import export, ucov
from recorder import program, record


def trace(manner, calls):
    record("detour", "trace", "--", program("exports/recursions.c"), manner, calls)


def check_sums(rows):
    """Each function has all of its blocks and calls, wherever they are shown."""
    blocks, calls, expected_blocks = Counter(), Counter(), Counter()
    for _, exclusive, entries, *name in rows:
        blocks[name[-1]] += int(exclusive)
        calls[name[-1]] += int(entries)
    entry_counts = {}
    for block in export()["modules"][0]["blocks"]:
        expected_blocks[block["function"]] += block["count"] or 0
        entry_counts.setdefault(block["function"], block["count"])
    names = [name for name in expected_blocks if name in ("deep", "even", "odd") or name[-2] == "_"]
    assert {name: (blocks[name], calls[name]) for name in names} == {
        name: (expected_blocks[name], entry_counts[name]) for name in names}


@pytest.mark.parametrize("manner, calls, most_rows, notice", [
    ("deep", 100_000, 200, "nearest outer call"),
    ("mutual", 1_000_000, 70_000, "nearest outer call"),
    ("wide", 2_000_000, 1_050_000, "[other stacks]"),
])
def test_the_call_graph_does_not_grow_with_the_trace(manner, calls, most_rows, notice):
    trace(manner, calls)
    result = ucov("report", "--call-graph")
    rows = result.stdout.splitlines()[1:]
    assert notice in result.stderr and len(rows) < most_rows
    check_sums(map(str.split, rows))


def test_a_short_recursion_is_shown_whole():
    trace("deep", 100)
    result = ucov("report", "--folded")
    assert result.stderr == "" and "main" + ";deep" * 100 + " " in result.stdout


@pytest.mark.parametrize("command", [
    ["report", "--call-graph"], ["export", "--format", "trace"], ["export", "--format", "bolt"],
    ["merge", "-o", "merged", "ucov.data"]])
def test_progress_is_shown_on_a_terminal(command):
    trace("mutual", 5_000_000)
    screen, terminal = pty.openpty()
    ucov(*command, stdout=subprocess.DEVNULL, stderr=terminal)
    shown = os.read(screen, 1 << 16).decode().split("\r\033[K")
    os.close(screen)
    os.close(terminal)
    assert len({part for part in shown if part.endswith("%")}) >= 2
    assert not shown[-1].endswith("%")
    assert "%" not in ucov(*command, stdout=subprocess.DEVNULL).stderr
