"""Generated functions, moved by detours, against their own untraced steps."""

import os
from collections import Counter
from pathlib import Path

import pytest

import random_functions
from elf_file import ElfFile
from harness import export, run
from oracle import end_of, start_of
from pairs import indirect_transfers, pairs_of_path, recorded_pairs
from recorder import MODES, program, record, trace_of

NO_BREAKPOINTS = 78
SEEDS = range(int(os.environ.get("UCOV_SEEDS", 4)))
RCX = 16  # in a printed state


def address_of(state):
    return int(state.partition(" ")[0], 16)


def bytes_at(code, address, size):
    return code.data[code.offset(address):][:size]


def branches_to_next(code, block):
    opcode, distance = bytes_at(code, end_of(block) - 2, 2)
    return not distance and opcode >> 4 in (0x7, 0xe)


def path_of(states, code):
    """The processor does not trap after a system call, so those instructions are added."""
    path, after_calls = [], set()
    for address in map(address_of, states):
        path.append(address)
        if bytes_at(code, address, 2) == b"\x0f\x05":
            path.append(address + 2)
            after_calls.add(address + 2)
    return path, after_calls


def check_results(mode, code, path, runs):
    recording = export()
    assert (recording["engine"], recording["gaps"]) == ("detour", [])
    blocks = [block for block in recording["modules"][0]["blocks"] if block["state"] != "excluded"]
    visits, steps = Counter(path), Counter(zip(path, path[1:]))
    for block in blocks:
        count = visits[start_of(block)] * runs
        # Code that nothing leads to may pass for data.
        if block["count"] is None and not count:
            continue
        assert block["count"] == (min(count, 1) if mode == "hit" else count), block
        if "taken" in block:
            falls = runs * sum(times for (before, after), times in steps.items()
                               if start_of(block) <= before < after == end_of(block))
            assert block["taken"] + block["not_taken"] == count, block
            assert block["not_taken"] == falls or branches_to_next(code, block), block
    if mode == "trace":
        starts = set(map(start_of, blocks))
        once = "".join(f"0 signal_everywhere {address:#x}\n"
                       for address in path if address in starts)
        is_same = trace_of() == once * runs  # kept from pytest, which would diff them
        assert is_same


def check_pairs(binary, path, runs):
    """A jump may go without, if its edges follow from the counts."""
    transfers, pairs = indirect_transfers(binary), recorded_pairs()
    sources = {address for address, (_, kind) in transfers.items() if kind == "call"}
    expected = pairs_of_path(path, sources | {source for source, _ in pairs})
    assert pairs == {pair: count * runs for pair, count in expected.items()}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_signal_at_every_instruction_sees_the_programs_own_state(seed, mode):
    Path("generated.s").write_text(random_functions.source(seed))
    binary = program("record/signal_everywhere.c", "-fno-pie", "-no-pie", "generated.s")
    *states, result = run(binary, "step").stdout.splitlines()
    path, after_calls = path_of(states, ElfFile(binary))

    traced = record("detour", mode, "--function", "generated_*", "--", binary, "break", status=None)
    if traced.returncode == NO_BREAKPOINTS:
        pytest.skip(f"no {'privilege' if os.geteuid() else 'device'}: hardware breakpoints")
    assert traced.returncode == 0, traced.stderr
    *seen, last = traced.stdout.splitlines()
    assert last.split()[:2] == result.split()[:2]
    assert len(seen) > len(set(path))
    for state in set(seen) - set(states):
        assert address_of(state) in after_calls, f"no step has {state}"
        assert int(state.split()[RCX], 16) == address_of(state)
    check_results(mode, ElfFile(binary), path, int(last.split()[2]))
    if mode == "count":
        check_pairs(binary, path, int(last.split()[2]))
