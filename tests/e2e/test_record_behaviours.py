"""One small program for each thing that a target can do, in every mode on every engine."""

import pytest

from elf_file import ElfFile
from harness import PROGRAMS, export, run
from live import check_counted, counted_blocks
from oracle import module_named
from recorder import (MODES, blocks_by_address, enter_steady_folder, judge, program, record,
                      repeatable, stepped)

pytestmark = pytest.mark.parametrize("mode", MODES)

BEHAVIOURS = sorted(path.name for path in (PROGRAMS / "behaviours").iterdir())

BUILDS = {
    "lazy": ("gcc", ["-Wl,-z,lazy"]),
    "fixed_address_stripped": ("gcc", ["-fno-pie", "-no-pie", "-s"]),
    "clang_unoptimised": ("clang", ["-O0"]),
}


def numbers(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


@pytest.mark.parametrize("source", BEHAVIOURS)
def test_behaviour(source, mode, engine):
    """Programs named stopped_* end a thread from outside, which may leave blocks unknown.

    Those named rewritten_* make their code writable.
    """
    binary = program(f"behaviours/{source}")
    command = [f"./{binary.name}"]
    untraced, stepping = run(*command, status=None), stepped(command, [binary]).result
    status = untraced.returncode if untraced.returncode >= 0 else 128 - untraced.returncode
    assert (status, untraced.stdout) == (stepping.returncode, stepping.stdout)
    judge(engine, mode, command, [binary], certain=not source.startswith("stopped_"),
          is_movable=not source.startswith("rewritten_"))


@pytest.mark.parametrize("kind", BUILDS)
def test_other_builds(kind, mode, engine):
    compiler, flags = BUILDS[kind]
    binary = program("behaviours/control_flow.c", *flags, compiler=compiler)
    judge(engine, mode, ["./control_flow"], [binary])


def test_static_program(mode, engine):
    enter_steady_folder("static")
    binary = program("behaviours/control_flow.c", "-static")
    judge(engine, mode, ["./control_flow"], [binary], **repeatable())


def test_odd_instructions(mode, engine):
    """The program would notice single-stepping, so its own comment is the oracle."""
    binary = program("record/odd_instructions.s")
    record(engine, mode, "--", binary)
    blocks = blocks_by_address(module_named(export(), binary))
    symbols = ElfFile(binary).symbols()
    counts = {name: blocks[symbols[name]]["count"] for name in symbols if name.startswith("case_")}
    assert len(counts) == 10 and counts == dict.fromkeys(counts, 1)
    assert blocks[symbols["wrong"]]["state"] == "not_covered"


def test_five_hundred_threads_at_once(mode, engine):
    binary = program("record/crowd.c")
    (counts,) = numbers(record(engine, mode, "--", binary).stdout)
    check_counted(export(), binary, counts)


def test_ignored_and_blocked_sigtrap(mode, engine):
    binary = program("record/masked_sigtrap.c")
    output = record(engine, mode, "--", binary).stdout
    assert output == run(binary).stdout
    check_counted(export(), binary, numbers(output)[0])


def test_restarted_system_call(mode, engine):
    binary = program("record/restarted_syscall.c")
    record(engine, mode, "--", binary)
    blocks = blocks_by_address(module_named(export(), binary))
    symbols = ElfFile(binary).symbols()
    assert [blocks[symbols[name]]["count"] for name in ("reading", "has_read")] == [1, 1]


def test_timer_signals_whose_handler_returns(mode, engine):
    binary = program("record/timer.c")
    counts, _ = numbers(record(engine, mode, "--", binary, "return").stdout)
    check_counted(export(), binary, counts)


def test_timer_signals_whose_handler_jumps_away(mode, engine):
    binary = program("record/timer.c")
    counts, abandoned = numbers(record(engine, mode, "--", binary, "longjmp").stdout)
    for block, count, doubt in zip(counted_blocks(export(), binary), counts, abandoned):
        assert block["state"] == "covered" and not block.get("at_least")
        assert mode == "hit" or count <= block["count"] <= count + doubt, (counts, abandoned)


def test_sigkill_between_two_probes(mode, engine):
    """One block may have been reached without its first instruction having run."""
    binary = program("record/killed_busy.c")
    (counts,) = numbers(record(engine, mode, "--", binary).stdout)
    recording = export()
    assert [(crash["process"], crash["signal"]) for crash in recording["crashes"]] == [(1, 9)]
    blocks = counted_blocks(recording, binary)
    assert all(block["state"] in ("covered", "unknown") for block in blocks)
    for block, count in zip(blocks, counts):
        if mode != "hit" and block["count"] is not None:
            assert (1 if block.get("at_least") else count) <= block["count"] <= count + 1, counts
