"""What only an AArch64 host can show. The arm64 machine of `make test-kernels` runs it."""

import platform

import pytest

from harness import TARGET, export, ucov
from recorder import FAILED, MODES, covered_functions, judge, program, record

if platform.machine() != "aarch64" and not TARGET:
    pytest.skip("no AArch64 processor; see `make test-kernels`", allow_module_level=True)


@pytest.mark.parametrize("mode", MODES)
def test_exclusive_sequences_end(mode, engine):
    assert record(engine, mode, "--", program("aarch64/swaps.c")).stdout == "600\n"
    assert export()["complete"] and "add_one" in covered_functions()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["control_flow.c", "exceptions.cpp"])
def test_branch_protection(source, mode, engine):
    binary = program(f"behaviours/{source}", "-mbranch-protection=standard")
    judge(engine, mode, [f"./{binary.name}"], [binary])


def test_auto_does_without_detours(bpf):
    ucov("record", "--mode", "count", "--", "true")
    assert export()["engine"] == bpf
    assert "no detours" in record("detour", "count", "--", "true", status=FAILED).stderr
