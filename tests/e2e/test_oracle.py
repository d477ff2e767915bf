"""The judges themselves: they agree with each other, and they notice a wrong recording."""

import pytest

import oracle
from elf_file import ElfFile
from harness import export
from recorder import program, record, stepped, trace_of


@pytest.mark.large
@pytest.mark.parametrize("name", ["control_flow", "fork", "fault_kinds", "handler_longjmps"])
def test_qemu_and_single_stepping_agree(name):
    binary = program(f"behaviours/{name}.c")
    reached = oracle.emulate(binary, status=None).reached[binary]
    assert reached == stepped([f"./{name}"], [binary]).reached(name)


def test_single_stepping_repeats_no_instruction_after_a_fault():
    binary = program("behaviours/fault_retried.c")
    first = ElfFile(binary).symbols()["touch"] + 2
    steps = [step for step in stepped(["./fault_retried"], [binary]).threads[0]
             if step.address == first]
    assert [step.again for step in steps].count(False) == 5 < len(steps)


def test_judges_notice_each_kind_of_error():
    binary = program("behaviours/fault_middle.c")
    stepping = stepped(["./fault_middle"], [binary])
    record("auto", "trace", "--", binary, status=139)
    lines = trace_of().splitlines()

    def judge(recording, trace=lines):
        oracle.check_coverage(recording["modules"][0], stepping.reached(binary.name))
        oracle.check_counts(recording["modules"][0], stepping)
        oracle.check_order(recording, "\n".join(trace), stepping)
        oracle.check_crashes(recording, stepping)

    def changed(field, old, new):
        recording = export()
        blocks = recording["modules"][0]["blocks"]
        next(block for block in blocks if block.get(field) == old)[field] = new
        return recording

    judge(export())
    for complaint, arguments in {
        "falsely covered": [changed("state", "not_covered", "covered")],
        "falsely not covered": [changed("state", "covered", "not_covered")],
        "the count of": [changed("count", 1, 2)],
        "not_taken of": [changed("not_taken", 1, 0)],
        "around block 3 ": [export(), lines[:3] + lines[4:]],
        "crashes": [export() | {"crashes": []}],
    }.items():
        with pytest.raises(AssertionError, match=complaint):
            judge(*arguments)
