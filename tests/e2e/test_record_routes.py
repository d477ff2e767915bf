"""The behaviours and the faults by every route to a recording, with and without privilege."""

import os
import signal

import pytest

import oracle
from actors import ROUTES, shell_status, verdict_of
from harness import PROGRAMS, export, private_copy
from live import Live, changed_code, helpers_in, wait_until
from recorder import REQUIREMENT_FAILED, covered_functions, program, stepped

BEHAVIOURS = sorted(path.name for path in (PROGRAMS / "behaviours").iterdir())
# A fork server's run ends with its first process.
OUTLIVE_THEIR_RUN = {"outliving_child.c"}


@pytest.mark.parametrize("source", BEHAVIOURS)
def test_behaviour_by_every_route(source, actor):
    binary = program(f"behaviours/{source}")
    command = [f"./{binary.name}"]
    stepping = stepped(command, [binary])
    for name, route in ROUTES.items():
        if name == "afl" and source in OUTLIVE_THEIR_RUN:
            continue
        outcome = route(actor, command)
        assert outcome.status == stepping.result.returncode, name
        assert outcome.output in (None, stepping.result.stdout), name
        recording = export()
        assert not recording["gaps"], name
        assert recording["engine"].split(",")[0] == actor.engine_of(name), name
        oracle.check_coverage(oracle.module_named(recording, binary), stepping.reached(binary.name))
        os.unlink("ucov.data")


@pytest.mark.parametrize("actor", ["root-bpf", "user-ptrace"], indirect=True)
@pytest.mark.parametrize("source", BEHAVIOURS)
def test_validate_never_blames_a_behaviour(source, actor):
    binary = program(f"behaviours/{source}")
    verdict = verdict_of(actor, "validate", "--level", "set", binary, private_copy(binary, "copy"))
    assert verdict == "same" or (verdict == "inconclusive" and source.startswith("stopped_"))


@pytest.mark.parametrize("name", ["fork", "fault_middle", "own_sigtrap", "exec"])
def test_crosscheck_agrees_on_a_behaviour(name, actor):
    binary = program(f"behaviours/{name}.c", "-static")
    assert verdict_of(actor, "crosscheck", "--source", "step", "--", binary) == "same"


HAZARDS = {
    "ignored signals": ("undisturbed.c", [], ["writev"]),
    "own ptrace": ("debugs.c", [], ["traceme"]),
    "sandbox": ("sandboxed.c", [], ["handles"]),
    "leak check": ("leaks.c", ["-fsanitize=address"], ["leak"]),
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_hazard_by_every_route(hazard, actor):
    source, flags, arguments = HAZARDS[hazard]
    command = [program(f"supervision/{source}", *flags), *arguments]
    untraced = actor.untraced(*command, status=None)
    assert REQUIREMENT_FAILED not in untraced.stderr
    for name, route in ROUTES.items():
        outcome = route(actor, command)
        aborts = hazard == "leak check" and name in ("afl", "corpus")
        assert outcome.status == (128 + signal.SIGABRT if aborts else shell_status(untraced)), name
        assert outcome.output in (None, untraced.stdout), name
        assert export()["complete"] and "work" in covered_functions(), name
        os.unlink("ucov.data")


@pytest.mark.parametrize("route", ["record", "validate", "afl", "corpus"])
def test_killing_a_route_with_its_group_leaves_no_process(route, actor):
    script = "echo $$ >started; exec sleep 999"
    os.mkdir("inputs")
    open("inputs/empty", "w").close()
    shell = private_copy("dash")
    arguments = {"validate": [shell, private_copy(shell, "copy"), "--"],
                 "corpus": ["--timeout", 999, "inputs", "--", shell]}.get(route, ["--", shell])
    with Live(*actor.words(route, *arguments, "-c", script)) as tool:
        tool.input.close()
        wait_until(lambda: os.path.exists("started"), "the target runs")
        os.killpg(tool.process.pid, signal.SIGKILL)
    wait_until(lambda: not helpers_in(os.getcwd()), "every process is gone")


@pytest.mark.parametrize("mode", ["hit", "count", "trace"])
@pytest.mark.parametrize("joins", [False, True], ids=["command", "joined"])
def test_sigkill_harms_no_target_and_the_recording_is_saved(joins, mode, actor):
    server = program("record/server.c")
    words = actor.words("record", "--mode", mode)
    with Live(*actor.launcher, server) if joins else Live(*words, "--", server) as target:
        (process,) = target.read()
        with Live(*words, "-p", process) if joins else Live("true") as joiner:
            tool = joiner if joins else target
            wait_until(lambda: changed_code(process, server), "there are breakpoints")
            tool.snapshot()
            target.ask("first")
            tool.process.kill()
            wait_until(lambda: os.path.exists("ucov.data"), "the recording is saved")
        assert changed_code(process, server) == 0
        target.ask("second", "fork", "thread", "count 9")
    assert covered_functions() & {"first", "second"} == {"first"}
    assert export()["gaps"] == ["ucov was killed while the target ran on"]
