"""Runs in which a late write of a disarmed byte, or a lost event, would show. See REPEAT."""

import dataclasses
import os

import pytest

from recorder import (MODES, REPEAT, REQUIREMENT_FAILED, check_recording, plugins, program, record,
                      stepped)

pytestmark = pytest.mark.parametrize("mode", MODES)


def repeat(engine, mode, command, modules, stepping):
    selection = [word for path in modules for word in ("-m", path)]
    # Only hit mode disarms, and so only it writes to a running target.
    for _ in range(REPEAT if mode == "hit" or "UCOV_REPEAT" in os.environ else 1):
        result = record(engine, mode, *selection, "--", *command)
        assert REQUIREMENT_FAILED not in result.stderr
        yield result
        check_recording(stepping, modules, mode)


@pytest.mark.parametrize("kind, rounds", [("exec", 20), ("fork", 100), ("threads", 128)],
                         ids=["exec_chain", "fork_storm", "eight_busy_threads"])
def test_stress(kind, rounds, mode, engine):
    modules, command = [program("record/stress.c")], ["./stress", kind, rounds]
    stepping = stepped(command, modules)
    assert stepping.result.returncode == 0
    for result in repeat(engine, mode, command, modules, stepping):
        assert result.stdout == stepping.result.stdout


def with_more_rounds(short, longer, extra):
    """Single-stepping the loader is slow, so the round that `longer` adds is repeated instead."""
    old, new = short.threads[0], longer.threads[0]
    same = len(os.path.commonprefix([old, new]))
    added = new[same:same + len(new) - len(old)]
    assert added and old[:same] + added + old[same:] == new
    return dataclasses.replace(short, threads={0: old[:same] + added * extra + old[same:]})


def test_dlopen_and_dlclose_over_two_libraries(mode, engine):
    program("record/plugin_host.c")
    modules, rounds = plugins(), 50

    def command(count):
        return ["./plugin_host", count, "./libfirst.so", "./libsecond.so"]

    short, longer = (stepped(command(count), modules) for count in (1, 2))
    stepping = with_more_rounds(short, longer, rounds - 1)
    for result in repeat(engine, mode, command(rounds), modules, stepping):
        assert int(result.stdout) == int(short.result.stdout) * rounds
