"""Programs that keep running: attaching, snapshots, Ctrl-C, and who else is affected."""

import fcntl
import os
import signal
import termios
from pathlib import Path

import pytest

from harness import export
from live import (Live, attached, changed_code, check_counted, children_of, growing_limits,
                  recording, thread_states, wait_until)
from recorder import MODES, covered_functions, plugins, program, record

pytestmark = pytest.mark.parametrize("mode", MODES)

CALLED = {"first", "second", "third", "in_thread", "in_child", "in_worker"}


def called(path="ucov.data"):
    return covered_functions(path) & CALLED


@pytest.fixture
def server():
    return program("record/server.c")


def check_unharmed(target, process, server):
    wait_until(lambda: not changed_code(process, server), "the breakpoints are gone")
    target.ask("third", "first", "thread", "worker", "fork", "count 9")
    assert not thread_states(process) & {"T", "t"}
    assert target.finish() == ""


def test_attach_until_ctrl_c(server, mode, engine):
    with Live(server) as target:
        (process,) = target.read()
        before = target.ask("first", "count 100")
        with attached(engine, mode, process, server) as tracer:
            after = target.ask("second", "thread", "worker", "count 300")
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        check_unharmed(target, process, server)
    assert called() == {"second", "in_thread", "in_worker"}
    check_counted(export(), server, [new - old for new, old in zip(after, before)])


def record_until_busy_work_shows(engine, mode, processes):
    for seconds in growing_limits(0.1):
        result = record(engine, mode, "-p", processes, "--duration", seconds)
        if "other_work" in covered_functions():
            break
    return result


def test_attach_for_a_duration_to_a_busy_process(server, mode, engine):
    with Live(server) as target:
        (process,) = target.read()
        target.ask("busy", "busy")
        record_until_busy_work_shows(engine, mode, process)
        check_unharmed(target, process, server)
    assert "other_work" in covered_functions() and not called()
    assert "main" not in covered_functions()


@pytest.mark.parametrize("name", ["./libfirst.so", "libfirst*"])
def test_attach_to_a_library_of_a_process(name, server, mode, engine):
    library = plugins()[0]
    with Live(server, env=os.environ | {"LD_PRELOAD": str(library)}) as target:
        (process,) = target.read()
        with attached(engine, mode, process, library, "-m", name) as tracer:
            target.finish()
            tracer.wait()
    assert covered_functions() & {"constructor", "destructor"} == {"destructor"}


def test_attach_follows_new_children(server, mode, engine):
    with Live(server) as target:
        (process,) = target.read()
        with attached(engine, mode, process, server) as tracer:
            target.ask("fork")
            tracer.process.send_signal(signal.SIGTERM)
            tracer.wait()
        check_unharmed(target, process, server)
    assert called() == {"in_child"}


def test_attach_follows_earlier_children_and_their_execs(server, mode, engine):
    script = "exec 3<&0; ./server <&3; ./server <&3"
    with Live("sh", "-c", f"({script}); true") as target:
        (process,) = target.read()
        with attached(engine, mode, target.process.pid, server, "-m", server,
                      watched=process) as tracer:
            target.ask("first")
            os.kill(process, signal.SIGKILL)
            target.read()
            target.ask("second")
            target.finish()
            tracer.wait()
    assert called() == {"first", "second"} and export()["complete"]


@pytest.mark.parametrize("spelling", ["{} {}\n", "{},{}", "{}|{}", "{}|-p|{}"],
                         ids=["pidof", "commas", "unquoted", "repeated"])
def test_attach_to_several(spelling, server, mode, engine):
    with Live(server) as one, Live(server) as two:
        processes = one.read() + two.read()
        with recording(engine, mode, "-p", *spelling.format(*processes).split("|")) as tracer:
            wait_until(lambda: changed_code(processes[1], server), "there are breakpoints")
            one.ask("first")
            two.ask("second")
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        for target, process in zip((one, two), processes):
            assert "/server\n" in Path(f"/proc/{process}/maps").read_text()
            check_unharmed(target, process, server)
    assert called() == {"first", "second"}


def test_attach_leaves_the_mappings_as_they_were(server, mode, engine):
    def files():
        return [line for line in Path(f"/proc/{process}/maps").read_text().splitlines()
                if "/" in line]

    with Live(server) as target:
        (process,) = target.read()
        before = files(), os.listdir(f"/proc/{process}/fd")
        record(engine, mode, "-p", process, "--duration", 0.01)
        assert (files(), os.listdir(f"/proc/{process}/fd")) == before


def test_attach_ends_with_the_process_and_has_its_crash(server, mode, engine):
    with Live(server) as target:
        (process,) = target.read()
        with attached(engine, mode, process, server) as tracer:
            target.ask("second")
            os.kill(process, signal.SIGABRT)
            target.wait(-signal.SIGABRT)
            assert tracer.process.wait() in (0, 128 + signal.SIGABRT)
    assert called() == {"second"}
    assert [crash["signal"] for crash in export()["crashes"]] == [signal.SIGABRT]


def test_attach_to_a_process_whose_file_is_deleted(server, mode, engine):
    os.mkdir("gone")
    doomed = program("record/server.c", name="gone/server")
    with Live(doomed) as target:
        (process,) = target.read()
        doomed.unlink()
        with attached(engine, mode, process, server) as tracer:
            target.ask("second")
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        check_unharmed(target, process, server)
    assert called() == {"second"}


def test_snapshots(server, mode, engine):
    Path("ucov.data").touch(0o600)
    with recording(engine, mode, "--", server) as target:
        target.read()
        counts = target.ask("first", "count 100")
        (pid,) = (child for child, name in children_of(target.process.pid).items()
                  if name == server.name)
        wait_until(lambda: thread_states(pid) == {"S"}, "the server is idle")
        snapshot = target.snapshot()
        assert called(snapshot) == {"first"} and not Path("ucov.data").read_bytes()
        assert snapshot.stat().st_mode & 0o777 == 0o600
        check_counted(export(snapshot), server, counts)
        target.ask("second", "fork")
        assert called(target.snapshot()) == {"first", "second", "in_child"}
        counts = target.ask("third", "count 50")
        target.finish()
    assert called() == {"first", "second", "in_child", "third"} and export()["complete"]
    check_counted(export(), server, counts)


@pytest.mark.parametrize("number, send", [(signal.SIGINT, os.killpg), (signal.SIGHUP, os.killpg),
                                          (signal.SIGTERM, os.kill)],
                         ids=["ctrl_c", "hang_up", "term_to_ucov_alone"])
def test_signal_ends_the_target_and_coverage_is_saved(number, send, server, mode, engine):
    with recording(engine, mode, "--", server) as target:
        target.read()
        counts = target.ask("first", "count 100")
        send(target.process.pid, number)
        target.wait(128 + number)
    assert called() == {"first"} and export()["complete"]
    assert [crash["signal"] for crash in export()["crashes"]] == [number]
    check_counted(export(), server, counts)


def test_ctrl_c_on_a_terminal_reaches_the_target_once(mode, engine):
    keyboard, terminal = os.openpty()
    with (open(keyboard, "wb", buffering=0) as keys, open(terminal),
          recording(engine, mode, "--", program("record/interrupted.c"),
                    preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)) as target):
        assert target.read() == [0]
        keys.write(b"\x03")
        target.read()
        target.snapshot()  # ucov has dealt with its own SIGINT by now
        keys.write(b"\n")
        assert target.read() == [1]
        keys.write(b"\x04")
        target.wait(3)
    assert "handler" in covered_functions() and export()["complete"]


def test_target_stays_stopped_until_it_is_continued(server, mode, engine):
    with recording(engine, mode, "--", server) as target:
        (process,) = target.read()
        os.kill(process, signal.SIGSTOP)
        wait_until(lambda: thread_states(process) <= {"T", "t"}, "the target has stopped")
        target.tell("first")
        assert not called(target.snapshot()) and not called(target.snapshot())
        os.kill(process, signal.SIGCONT)
        target.read()
        target.finish()
    assert called() == {"first"}


def test_no_wait_leaves_an_outliving_child_unharmed(server, mode, engine):
    command = ["sh", "-c", "exec 3<&0; ./server <&3 & read nothing <gate"]
    os.mkfifo("gate")
    with recording(engine, mode, "--no-wait", "-m", server, "--", *command) as target:
        (process,) = target.read()
        target.ask("first")
        Path("gate").write_text("\n")
        target.process.wait()
        assert called() == {"first"}
        wait_until(lambda: not changed_code(process, server), "the breakpoints are gone")
        target.ask("second", "fork", "thread")


@pytest.mark.parametrize("order", ["before", "during"])
def test_bystander_takes_no_trap_and_adds_no_coverage(order, server, mode, engine):
    with Live(server) as early, recording(engine, mode, "--", server) as target:
        target.read()
        with Live(server) as late:
            bystander = early if order == "before" else late
            (process,) = bystander.read()
            assert changed_code(process, server) == 0
            bystander.ask("second", "fork", "count 77")
            # The kernel maps this page into a process when it first steps a uprobe there.
            assert "[uprobes]" not in Path(f"/proc/{process}/maps").read_text()
        counts = target.ask("first", "count 10")
        target.finish()
    assert called() == {"first"}
    check_counted(export(), server, counts)


def test_bystander_of_an_attached_process(server, mode, engine):
    with Live(server) as target, Live(server) as early:
        (process,) = target.read()
        with attached(engine, mode, process, server) as tracer, Live(server) as late:
            for bystander in early, late:
                assert changed_code(bystander.read()[0], server) == 0
                bystander.ask("second")
            target.ask("first")
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
    assert called() == {"first"}


def test_two_recordings_at_once(server, mode, engine):
    with (recording(engine, mode, "-o", "one", "--", server) as one,
          recording(engine, mode, "-o", "two", "--", server) as two):
        one.read()
        two.read()
        one.ask("first", "count 10")
        two.ask("second", "count 500")
        one_counts = one.ask("count 20")
        one.finish()
        two_counts = two.ask("third", "count 1")
        two.finish()
    assert (called("one"), called("two")) == ({"first"}, {"second", "third"})
    check_counted(export("one"), server, one_counts)
    check_counted(export("two"), server, two_counts)


def test_two_recordings_into_one_file_leave_a_whole_one(server, mode, engine):
    with recording(engine, mode, "--", server) as one:
        one.read()
        counts = one.ask("first", "count 10")
        other = record(engine, mode, "--", server, input="second\n", status=None)
        assert called() == {"second"} if other.returncode == 0 else "ucov.data" in other.stderr
        one.finish()
    assert called() == {"first"}
    check_counted(export(), server, counts)


def test_attach_keeps_the_probes_that_a_vfork_child_shares(mode, engine):
    binary = program("record/slow_vfork.c")
    with Live(binary) as target:
        target.read()
        with attached(engine, mode, target.process.pid, binary) as tracer:
            target.ask("")
            target.finish()
            tracer.process.wait()
    assert "afterwards" in covered_functions()


def test_list_with_a_process_that_has_ended(server, mode, engine):
    with Live("true") as ended, Live(server) as target:
        ended.wait()
        (process,) = target.read()
        target.ask("busy")
        result = record_until_busy_work_shows(engine, mode, f"{ended.process.pid} {process}")
        target.finish()
    assert f"no process {ended.process.pid}" in result.stderr
    assert "other_work" in covered_functions()
