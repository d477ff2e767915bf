"""What is hard with ptrace. Where BPF must do the same, it is tested too."""

import os
import signal
from pathlib import Path

import pytest

from harness import UCOV, export, run
from live import Live, attached, changed_code, thread_states, wait_until
from recorder import FAILED, MODES, REPEAT, covered_functions, judge, plugins, program, record


@pytest.fixture
def situations():
    return program("supervision/situations.c")


@pytest.mark.parametrize("mode", MODES)
def test_instructions_that_run_from_a_copy(mode, engine):
    judge(engine, mode, ["./displaced"], [program("supervision/displaced.c")])


@pytest.mark.parametrize("mode", ["hit", "trace"])
def test_ifunc_resolver_of_a_library(mode, engine):
    library = program("supervision/resolver.c", "-shared", "-fPIC", "-Wl,-soname,libresolver.so",
                      name="libresolver.so")
    program("record/plugin_host.c")
    judge(engine, mode, ["./plugin_host", 2, "./libresolver.so"], [library], "-m", "libres*")
    # The single-stepping oracle skips the loader's work at the start.
    linked = program("record/plugin_linked.c", library.name, "-Wl,-rpath,$ORIGIN")
    record(engine, mode, "-m", "libres*", "--", linked)
    assert {"resolve", "other_work", "work"} <= covered_functions()


def test_glob_names_a_symbolic_link_that_the_loader_follows(engine):
    program("record/plugin_host.c")
    real = plugins()[0].rename("implementation.so").resolve()
    os.symlink(real.name, "libfirst.so.1")
    judge(engine, "count", ["./plugin_host", 1, "./libfirst.so.1"], [real], "-m", "libfirst*")


@pytest.mark.parametrize("modules", [[], ["-m", "situations", "-m", "libnone*"]],
                         ids=["program", "libraries"])
def test_system_calls_do_not_stop_the_target(modules, situations):
    stops = int(record("ptrace", "hit", *modules, "--", situations, "calls").stdout)
    assert stops < 2000


@pytest.mark.parametrize("mode", ["hit", "count"])
@pytest.mark.parametrize("situation", ["late_trap", "ignored"])
def test_signals_are_as_untraced(situation, mode, situations):
    run(situations, situation)
    record("ptrace", mode, "--", situations, situation)


@pytest.mark.parametrize("mode", ["hit", "trace"])
def test_child_that_asks_not_to_be_traced(mode, engine, situations):
    record(engine, mode, "--", situations, "untraced")
    assert "untraced_child" in covered_functions()


def test_library_that_was_mapped_unseen_is_reported(situations):
    library = plugins()[0]
    result = record("ptrace", "hit", "-m", situations, "-m", library, "--", situations, "map",
                    library, status=FAILED)
    assert "libfirst.so ran untraced: it was mapped without" in result.stderr
    assert not export()["complete"]


@pytest.mark.parametrize("mode", ["hit", "count"])
@pytest.mark.parametrize("is_stopped", [False, True], ids=["waiting", "stopped"])
def test_attaching_leaves_no_trace(is_stopped, mode, situations):
    """Its epoll_wait goes on, and its mappings and its blocked, caught SIGTRAP stay."""
    with Live(situations, "poll") as target:
        (process,) = target.read()
        target.ask("")
        wait_until(lambda: thread_states(process) == {"S"}, "it waits")
        mappings = Path(f"/proc/{process}/maps").read_text()
        with attached("ptrace", mode, process, situations) as tracer:
            target.ask("")
            if is_stopped:
                os.kill(process, signal.SIGSTOP)
                wait_until(lambda: thread_states(process) == {"t"}, "it has stopped")
                tracer.snapshot()
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        assert "work" in covered_functions() and changed_code(process, situations) == 0
        assert Path(f"/proc/{process}/maps").read_text() == mappings
        if is_stopped:
            wait_until(lambda: thread_states(process) == {"T"}, "it is stopped as before")
        else:
            assert target.finish() == ""


def test_process_that_has_a_tracer_is_refused(situations):
    with Live(situations, "poll") as target:
        (process,) = target.read()
        with attached("ptrace", "hit", process, situations):
            result = record("ptrace", "hit", "-o", "second", "-p", process, status=FAILED)
            assert f"process {process}" in result.stderr and "tracer" in result.stderr
            assert target.finish() == ""


def test_attaching_again_and_again_to_a_restless_process():
    restless, library = program("supervision/restless.c"), plugins()[0]
    with Live(restless, library) as target:
        (process,) = target.read()
        for turn in range(max(REPEAT, 6)):
            record("ptrace", MODES[turn % 3], "-m", restless, "-m", library, "-p", process,
                   "--duration", 0.01 * (1 + turn % 7))
            target.ask("")
            assert changed_code(process, restless) == 0
        assert target.finish() == ""


def test_proc_of_another_pid_namespace_is_refused(engine):
    if run("unshare", "--pid", "--fork", "true", status=None).returncode:
        pytest.skip("no privilege to create namespaces")
    result = run("unshare", "--pid", "--fork", UCOV, "record", "--engine", engine, "--",
                 program("record/version.c"), status=FAILED)
    assert result.stdout == "" and "pid namespace" in result.stderr


def test_sigkill_of_a_thread_that_waits_at_a_breakpoint():
    """On one processor, the kill often comes between a stop and our look at it."""
    binary = program("record/killed_busy.c")
    processor = {min(os.sched_getaffinity(0))}
    for _ in range(40):
        record("ptrace", "count", "--", binary,
               preexec_fn=lambda: os.sched_setaffinity(0, processor))
    assert export()["complete"]
