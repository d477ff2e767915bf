"""What a trace holds besides blocks: threads, execs, modules, signals and endings."""

from collections import defaultdict

from harness import ucov
from recorder import plugins, program, record


def events(engine, *arguments, status=0):
    """Each thread's events, but for stack depths, which an engine may leave out."""
    record(engine, "trace", *arguments, status=status)
    threads = defaultdict(list)
    for line in ucov("export", "--format", "trace", "--events").stdout.splitlines():
        mark, thread, event = line.split(" ", 2)
        if mark == "#" and not event.startswith("stack "):
            threads[int(thread)].append(event)
    return threads


def only(kind, thread):
    return [event for event in thread if event.startswith(kind)]


def test_threads_and_processes_are_numbered_by_creation(engine):
    threads = events(engine, "--", program("behaviours/leader_exits_first.c"), status=6)
    assert [threads[number][0] for number in sorted(threads)] == [
        "start process 0", "start process 0 parent 0", "start process 1 parent 1"]
    assert threads[1][-1] == "end exit 6"


def test_signals_nest(engine):
    (thread,) = events(engine, "--", program("behaviours/handler_returns.c")).values()
    assert only("signal", thread) == 3 * [
        "signal 10", "signal 12", "signal-return", "signal-return", "signal 12", "signal-return"]


def test_exec_and_a_fatal_signal(engine):
    program("behaviours/fault_first.c")
    (thread,) = events(engine, "-m", "./fault_first", "--", "env", "./fault_first",
                       status=139).values()
    assert thread[-3:] == ["exec", "load fault_first", "end signal 11"]


def test_loading_and_unloading(engine):
    libraries = plugins()
    (thread,) = events(engine, "-m", libraries[0], "-m", libraries[1], "--",
                       program("record/plugin_host.c"), 2, *libraries).values()
    assert only(("load", "unload"), thread) == 2 * [
        "load libfirst.so", "unload libfirst.so", "load libsecond.so", "unload libsecond.so"]
