"""Indirect calls and jumps, paired with their targets: against single-stepping, and in BOLT."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import build, export, run, symbols, ucov
from oracle import start_of
from pairs import indirect_transfers, pairs_of_path, recorded_pairs
from recorder import program, record, stepped

COMMAND = ["./pointers", 0, 1, 2]


def stepped_pairs(binary):
    sources = [address for address, (function, _) in indirect_transfers(binary).items()
               if function != "into_library"]
    return sum((pairs_of_path([step.address for step in steps], sources)
                for steps in stepped(COMMAND, [binary]).threads.values()), Counter())


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_counting_pairs_all_that_stays_in_the_module(flags):
    binary = program("exports/pointers.c", *flags)
    assert record("detour", "count", "--", *COMMAND).stdout == run(*COMMAND).stdout
    expected = stepped_pairs(binary)
    assert len({source for source, _ in expected}) >= 14
    # With fixed addresses, a pointer to a function of libc's leads to an import stub.
    pairs = recorded_pairs()
    assert pairs >= expected and len(pairs - expected) == (2 if flags else 0)


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]])
def test_a_trace_gives_the_same_pairs(engine, flags):
    binary = program("exports/pointers.c", *flags)
    record(engine, "trace", "--", *COMMAND)
    unknown = {start_of(block) for block in export()["modules"][0]["blocks"]
               if block["state"] == "unknown"}
    assert recorded_pairs() == {pair: count for pair, count in stepped_pairs(binary).items()
                                if engine == "detour" or pair[0] not in unknown}


def test_pairs_add_up_in_a_merge_until_counts_are_lost():
    program("exports/pointers.c")
    for name, engine, mode, start in [("a", "detour", "count", 3), ("b", "ptrace", "trace", 30),
                                      ("c", "ptrace", "count", 35), ("d", "ptrace", "hit", 0)]:
        record(engine, mode, "-o", name, "--", "./pointers", start)
    ucov("merge", "-o", "all", "a", "b", "c")
    assert recorded_pairs("all") == recorded_pairs("a") + recorded_pairs("b") != recorded_pairs("a")
    ucov("merge", "-o", "some", "c", "b")
    ucov("merge", "-o", "some", "some", "a")
    assert Path("some").read_bytes() == Path("all").read_bytes()
    ucov("merge", "-o", "all", "all", "d")
    assert not recorded_pairs("all")


def test_more_sites_than_a_table_has_slots():
    """Pairs then compete for slots. One that has none is left out, and no other gains by it."""
    count = 40_000
    Path("many.s").write_text(
        ".globl main; .type main, @function; main: push %rbx; mov $3, %ebx\n"
        "1: lea target(%rip), %rdx\n" + "call *%rdx; nopl 0(%rax,%rax)\n" * count +
        "lea other(%rip), %rdx; dec %ebx; jg 1b; pop %rbx; xor %eax, %eax; ret\n"
        ".size main, . - main; .type target, @function; target: lea other(%rip), %rdx\n"
        "ret; .size target, . - target; .type other, @function; other: lea target(%rip), %rdx\n"
        "cmp $2, %ebx; jne 2f; lea other(%rip), %rdx; 2: ret; .size other, . - other\n"
        '.section .note.GNU-stack, "", @progbits\n')
    binary = build(Path("many.s").absolute())
    record("detour", "count", "--", binary)
    names = symbols(binary)
    calls = [address for address, (name, _) in indirect_transfers(binary).items() if name == "main"]
    turns = [names["target"], names["other"]] * (count // 2)
    expected = Counter([*zip(calls, turns)] * 2)
    expected.update(zip(calls, [names["target"]] + [names["other"]] * count))
    pairs = recorded_pairs()
    assert all(expected[pair] == times for pair, times in pairs.items())
    assert {source for source, _ in pairs} >= set(calls[:100] + calls[-100:])


def calls_in(profile):
    """How often each instruction of ours called each function of ours."""
    calls = Counter()
    for words in map(str.split, Path(profile).read_text().splitlines()):
        if words[0] == words[3] == "1" and words[5] == "0":
            calls[words[1], words[2], words[4]] += int(words[7])
    return calls


@pytest.mark.parametrize("mode", ["count", "trace"])
def test_bolt_promotes_the_calls_that_the_profile_pairs(mode):
    binary = program("exports/pointers.c", "-Wl,--emit-relocs", "-fno-pie", "-no-pie")
    record("detour", mode, "--", binary)
    ucov("export", "--format", "bolt", "-o", "ours.fdata")
    chosen = "--funcs=mostly_common.*,tail_call.*,common.*,twice.*,halve.*,negate.*,square.*,mask.*"
    result = run("llvm-bolt-19", binary, "-o", "optimised", "--data", "ours.fdata", chosen,
                 "--indirect-call-promotion=calls", "--indirect-call-promotion-topn=1")
    assert "invalid" not in result.stdout + result.stderr
    listing = run("objdump", "-d", "-j", ".text", "--disassemble=mostly_common", "optimised").stdout
    assert re.search(r"call +\w+ <common>", listing)
    assert run("./optimised").stdout == run(binary).stdout

    run(os.path.realpath(shutil.which("llvm-bolt-19")), binary, "-o", "instrumented", chosen,
        "--instrument", f"--instrumentation-file={Path.cwd()}/theirs.fdata")
    run("./instrumented")
    ours, theirs = ({call: count for call, count in calls_in(name).items()
                     if call[0] == "mostly_common/1"} for name in ("ours.fdata", "theirs.fdata"))
    assert ours == theirs and sorted(ours.values()) == [2, 38]
    assert not re.search(r"mostly_common/1 \w+ 0 \[unknown\]|\[unknown\] 0 1 common/1",
                         Path("ours.fdata").read_text())
