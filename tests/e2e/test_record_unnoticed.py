"""Holding a target must not show: in its system calls, its signals, its ptrace or its sandbox."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import export, private_copy
from live import Live, attached, changed_code, recording, thread_states, tracer_of, wait_until
from recorder import FAILED, covered_functions, plugins, program, record

CALLS = ["write", "writev", "send", "sendmsg", "sendfile", "recv", "recvmsg", "random",
         "epoll_wait", "sigtimedwait", "socket_timeout", "handled", "restarted"]


@pytest.mark.parametrize("mode", ["hit", "trace"])
@pytest.mark.parametrize("call", CALLS)
def test_ignored_signals_cut_no_call_short(call, mode, engine):
    binary = program("supervision/undisturbed.c")
    record(engine, mode, "--function", "work", "--function", "main" if mode == "hit" else "handler",
           "--", binary, call)
    assert "work" in covered_functions()


@pytest.mark.parametrize("call", ["write", "sendmsg"])
def test_joining_and_leaving_cut_no_call_short(call, engine):
    binary = program("supervision/undisturbed.c")
    with Live(binary, call, "wait") as target:
        (process,) = target.read()
        wait_until(lambda: thread_states(process) == {"S"}, "it is blocked")
        record(engine, "hit", "-p", process, "--duration", 0.01)
        assert changed_code(process, binary) == 0
        target.tell("")
        assert target.wait() == ""


@pytest.mark.parametrize("how, arguments", [(os.killpg, []), (os.kill, []), (os.killpg, ["apart"])],
                         ids=["group", "ucov_alone", "target_left_the_group"])
def test_signal_arrives_once(how, arguments, engine):
    binary = program("supervision/counts_signals.c")
    with recording(engine, "hit", "--", binary, *arguments) as target:
        target.read()
        for sent in 1, 2, 3:
            how(target.process.pid, signal.SIGTERM)
            wait_until(lambda: target.ask("")[0] >= sent, "it has the signal")
            target.snapshot()  # ucov has dealt with its own by now
            assert target.ask("") == [sent]
        target.finish()


@pytest.mark.parametrize("how", ["traceme", "seize"])
def test_own_ptrace_hears_what_it_would_untraced(how, actor):
    command = [program("supervision/debugs.c"), how]
    for mode in "hit", "count":
        result = actor.ucov("record", "--mode", mode, "--", *command)
        assert result.stdout == actor.untraced(*command).stdout
        assert {"work", "other_work"} <= covered_functions()


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.large)])
def test_leak_sanitizer_works(compiler, actor):
    binary = program("supervision/leaks.c", "-fsanitize=address", compiler=compiler)
    assert "Sanitizer" not in actor.ucov("record", "--", binary).stderr
    for mode in ("hit", "count") if compiler == "gcc" else ["hit"]:
        result = actor.ucov("record", "--mode", mode, "--", binary, "leak", status=1)
        assert "77 byte(s) leaked in 1 allocation" in result.stderr
        assert "lose" in covered_functions()


@pytest.mark.large
def test_strace_sees_the_same_calls_and_the_program_is_covered(actor):
    binary = program("behaviours/fork.c")

    def calls(name):
        return sorted(re.findall(r"^\d+ +(\w+)\(", Path(name).read_text(), re.MULTILINE))

    untraced = actor.untraced("strace", "-f", "-o", "untraced", binary)
    result = actor.ucov("record", "-m", binary, "--", "strace", "-f", "-o", "traced", binary)
    assert (result.stdout, calls("traced")) == (untraced.stdout, calls("untraced"))
    assert {"work", "other_work"} <= covered_functions()


def debugged(binary, *commands):
    return ["gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), binary]


def without_ids(text):
    return re.sub(r"(process|LWP) \d+|0x[0-9a-f]+", "", text)


@pytest.mark.large
def test_gdb_stops_at_its_breakpoints_and_the_recording_says_what_that_cost(actor):
    binary = program("record/version.c", "-g")
    command = debugged(binary, "break work", "run", "bt", "next", "stepi", "delete", "continue")
    untraced = actor.untraced(*command)
    result = actor.ucov("record", "-m", binary, "--", *command, status=FAILED)
    assert without_ids(result.stdout) == without_ids(untraced.stdout) and "#1" in result.stdout
    assert all("debugger" in gap for gap in export()["gaps"])


@pytest.mark.large
def test_library_that_gdb_does_not_touch_is_covered(actor):
    library = plugins()[0]
    binary = program("record/plugin_host.c", "-g")
    command = debugged(binary, "break main", f"run 1 {library}", "continue")
    result = actor.ucov("record", "-m", library, "--", *command)
    assert without_ids(result.stdout) == without_ids(actor.untraced(*command).stdout)
    assert "plugin_run" in covered_functions()


@pytest.mark.parametrize("mode", ["hit", "count"])
@pytest.mark.parametrize("setting", ["ignores", "handles"])
def test_strict_seccomp_is_not_tripped(setting, mode, actor):
    actor.ucov("record", "--mode", mode, "--", program("supervision/sandboxed.c"), setting)
    assert "work" in covered_functions()


def test_library_loaded_in_a_sandbox(actor):
    """Without the right to suspend the filter, breakpoints stand in for the other engines."""
    library = plugins()[0]
    actor.ucov("record", "-m", library, "--", program("supervision/sandboxed.c"), library)
    assert "plugin_run" in covered_functions()
    assert export()["engine"] == ("ptrace" if actor.launcher else actor.engine)


def test_code_keeps_its_path_and_protection_in_the_list_of_mappings(actor):
    command = [program("supervision/loads.c"), "maps"]
    assert actor.ucov("record", "--", *command).stdout == f"r-xp {command[0]}\n"


def test_target_shares_our_namespaces(actor):
    command = ["readlink", "/proc/self/ns/mnt", "/proc/self/ns/user"]
    result = actor.ucov("record", "--", private_copy("readlink"), *command[1:])
    assert result.stdout == actor.untraced(*command).stdout


@pytest.mark.parametrize("actor", ["user-bpf", "user-ptrace"], indirect=True)
def test_set_id_child_keeps_its_privilege(actor):
    binary = program("record/identity.c")
    os.chown(binary, 61003, 61003)
    binary.chmod(0o4755)
    command = [private_copy("dash"), "-c", "./identity; echo $?"]
    result = actor.ucov("record", "--", *command, status=FAILED)
    assert result.stdout == actor.untraced(*command).stdout and "61003" in result.stdout
    assert "identity gains privileges" in result.stderr


def test_target_outlives_its_supervisor_under_bpf(bpf):
    server = program("record/server.c")
    with Live(server) as target:
        (process,) = target.read()
        target.ask("busy")
        with attached(bpf, "count", process, server) as tool:
            os.kill(tracer_of(process), signal.SIGKILL)
            assert "supervis" in tool.wait(FAILED)
        target.ask("first", "fork", "thread")
        wait_until(lambda: not changed_code(process, server), "the breakpoints are gone")
        target.ask("second")
        assert target.finish() == ""


@pytest.mark.parametrize("inner", ["bpf", "ptrace"])
def test_nested_recordings_are_right_or_incomplete(inner, actor, bpf):
    binary = program("behaviours/fork.c")
    actor.ucov("record", "-o", "alone", "--", binary)
    result = actor.ucov("record", "-o", "outer", "-m", binary, "--", "./ucov", "record", "-o",
                        "inner", *["--engine", "ptrace"] * (inner == "ptrace"), "--", binary,
                        status=None)
    assert result.stdout == actor.untraced(binary).stdout
    for name in "outer", "inner":
        assert not export(name)["complete"] or covered_functions(name) == covered_functions("alone")


@pytest.mark.parametrize("module", ["build/", "build/version"])
@pytest.mark.parametrize("host", ["valgrind -q --tool=none", "qemu-x86_64"])
def test_guest_of_an_emulator_runs_and_is_a_gap(host, module, actor):
    os.mkdir("build")
    command = [*host.split(), private_copy(program("record/version.c"), "build/version")]
    result = actor.ucov("record", "-m", module, "--", *command, status=FAILED)
    untraced = actor.untraced(*command, status=None)
    assert result.stdout == untraced.stdout != "" and "as valgrind and emulators" in result.stderr
    (guest,) = export()["modules"]
    assert {block["state"] for block in guest["blocks"]} == {"unknown"}
