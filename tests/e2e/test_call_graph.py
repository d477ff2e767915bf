"""`ucov report --call-graph` on traces from probes and from PT."""

import pytest

from branch_paths import PtEncoder, build_bare, true_path
from harness import build, symbols, ucov
from perf_file import decoded_blocks, simple_file


def folded(*options):
    lines = ucov("report", "--call-graph", "--folded", *options).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


def stacks_of(function):
    """The stacks that end in the function, from main on, without import stubs or cold parts."""
    stacks = ([name for name in stack.split(";") if "@plt" not in name and ".cold" not in name]
              for stack in folded())
    return {";".join(stack[stack.index("main"):]) for stack in stacks if stack[-1] == function}


def record(engine, case, *flags):
    program = build("hwtrace/calls.cpp", "-O2", *flags, compiler="g++")
    ucov("record", "--engine", engine, "--mode", "trace", "--", program, case)
    assert sum(folded().values()) == len(decoded_blocks()[0])


def test_tail_calls(engine):
    record(engine, "tail")
    assert stacks_of("leaf") == {"main;tail;leaf"}
    assert stacks_of("pong") == {"main;ping;pong"}
    assert stacks_of("after") == {"main;after"}
    rows = [line.split() for line in ucov("report", "--call-graph").stdout.splitlines()]
    assert [row[2] for row in rows if row[-1] in ("ping", "pong")] == ["51", "50"]


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_callbacks_from_a_library_that_is_not_traced(engine, flags):
    record(engine, "callback", *flags)
    assert stacks_of("compare") == {"main;compare"}
    assert stacks_of("after") == {"main;after"}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]])
def test_tail_calls_into_a_library_that_is_not_traced(flags):
    record("auto", "into_library", *flags)
    assert stacks_of("compare") == {"main;sort;compare"}
    stacks = folded()
    assert {stack for stack in stacks if stack.endswith("leaf")} == {
        "_start;main;flush;leaf", "_start;tail;leaf"}
    comparisons = max(count for stack, count in stacks.items() if stack.endswith("compare"))
    rows = [line.split() for line in ucov("report", "--call-graph").stdout.splitlines()]
    assert [int(row[2]) for row in rows if row[-1] == "compare"] == [comparisons]


def test_longjmp_out_of_a_recursion(engine):
    record(engine, "longjmp")
    assert "main;nest;nest;nest;nest" in stacks_of("nest")
    assert stacks_of("after") == {"main;nest;after", "main;after"}


def test_exceptions(engine):
    record(engine, "exception")
    assert stacks_of("leaf") == {"main;catcher" + ";thrower" * depth + ";leaf"
                                 for depth in (1, 2, 3)}
    assert stacks_of("after") == {"main;catcher;after", "main;after"}


def test_signals(engine):
    record(engine, "signal")
    assert stacks_of("leaf") == {"main;[signal 10];handler;leaf"}
    assert stacks_of("after") == {"main;after"}


@pytest.fixture
def program():
    return build_bare("mixed.c")


def test_counts_are_those_of_the_true_stack(program):
    path, names = true_path(program), {address: name for name, address in symbols(program).items()}
    ucov("decode", simple_file(program, PtEncoder().follow(path).finish()).save())
    starts = {address for _, address in decoded_blocks()[0]}
    stack, expected = ["_start"], {}
    for before, step in zip([None, *path], path):
        name = names.get(step.address)
        if before and ("call" in before.kind or name == "handler"):
            stack += ["[interrupted]"] * (name == "handler") + [name]
        elif before and before.kind == "return":
            stack[-1:] = ["restorer"] * (name == "restorer")
        elif stack[-1] == "restorer" and before.kind == "far":
            del stack[-2:]
        expected[";".join(stack)] = expected.get(";".join(stack), 0) + (step.address in starts)
    assert folded() == expected

    rows = [line.split() for line in ucov("report", "--call-graph").stdout.splitlines()]
    below_main = sum(count for stack, count in expected.items() if stack.startswith("_start;main"))
    assert rows[2] == [str(below_main), str(expected["_start;main"]), "1", "main"]
    assert set(folded("--function", "twice")) == {
        stack[stack.index("twice"):] for stack in expected if "twice" in stack}


def test_the_stack_starts_afresh_at_a_gap(program):
    path = true_path(program)
    descend = symbols(program)["descend"]
    deepest = max(index for index, step in enumerate(path) if step.address == descend)
    encoder = PtEncoder().follow(path, 0, 100)
    encoder.overflow(path[deepest].address)
    ucov("decode", simple_file(program, encoder.follow(path, deepest).finish()).save())
    assert {stack for stack in folded() if "gap" in stack} == {
        f"[after a gap];{rest}" for rest in
        ("descend", "main", "_start", "main;[interrupted];handler", "main;[interrupted];restorer")}
    assert "has 1 gap" in ucov("report", "--call-graph").stdout


def test_a_recording_without_order_is_refused(program):
    ucov("record", "--", program)
    assert "--mode trace" in ucov("report", "--call-graph", status=2).stderr
