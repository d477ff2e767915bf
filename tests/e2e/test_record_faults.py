"""When things go wrong around ucov: it is killed, or runs out of disk or descriptors."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from harness import export, private_copy, run, ucov
from live import (Live, attached, changed_code, check_counted, children_of, counted_addresses,
                  recording, thread_states, tracer_of, wait_until)
from recorder import (FAILED, MODES, REPEAT, check_recording, covered_functions, private_mounts,
                      program, record, stepped, system_call, trace_of)

EARLIER = b"an earlier recording"


@pytest.fixture
def orphans():
    """Makes this process adopt what ucov leaves behind; gives a function that lists those."""
    set_child_subreaper = 36
    others = set(children_of(os.getpid()))

    def adopted():
        return {child: name for child, name in children_of(os.getpid()).items()
                if child not in others}

    system_call("prctl", set_child_subreaper, 1, 0, 0, 0)
    yield adopted
    for child in adopted():
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    system_call("prctl", set_child_subreaper, 0, 0, 0, 0)


def surviving_servers(orphans):
    """Waits until no other process of ucov's is left."""
    def only_servers_are_left():
        helpers = [child for child, name in orphans().items() if name != "server"]
        for child in helpers:
            os.waitpid(child, os.WNOHANG)
        return not helpers

    wait_until(only_servers_are_left, "ucov's helpers are gone")
    return list(orphans())


def check_survivor(target, process, server, unread_lines):
    """It is not stopped, has no breakpoint left, and finishes its work."""
    if not target.input.closed:
        target.tell("second")
        for _ in range(unread_lines + 1):
            target.read()
        assert not thread_states(process) & {"T", "t"}
        assert changed_code(process, server) == 0
        target.input.close()
    statuses = []
    wait_until(lambda: statuses.append(os.waitpid(process, os.WNOHANG | os.WUNTRACED))
               or statuses[-1][0], "the target ends")
    assert statuses[-1][1] == 0, target.errors.read_text()


def check_start_of_path(server, path, recording):
    """Gives how many of the loop's blocks it holds, which must be the start of the whole path."""
    assert not export(recording)["complete"]
    digits = {hex(address): str(digit) for digit, address in enumerate(counted_addresses(server))}
    start = "".join(digits.get(word, "") for word in trace_of(recording).split())
    assert path.startswith(start)
    return len(start)


REQUESTS = ["first", "path 3000", "fork", "thread", "worker"]
PHASES = ["start", "run", "end"]


def go_through_phases(target):
    """Yields each phase as it begins, with the number of lines that the target has yet to write."""
    yield "start", 1
    target.read()
    target.tell("\n".join(REQUESTS))
    yield "run", len(REQUESTS)
    for _ in REQUESTS:
        target.read()
    target.input.close()
    yield "end", 0
    target.wait()


def time_phases(target):
    starts = [time.monotonic() for _ in go_through_phases(target)] + [time.monotonic()]
    target.errors.unlink()
    return {phase: end - start for phase, start, end in zip(PHASES, starts, starts[1:])}


def test_sigkill_at_random_moments(engine, orphans, monkeypatch):
    """The moments cover attaching, the run with its disarming or full buffer, and saving."""
    server = program("record/server.c", "-DBALLAST")
    os.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("cache"))
    options, seconds = ["--buffer-size", 1, "--", server], {}
    for mode in reversed(MODES):
        with recording(engine, mode, *options) as target:
            seconds[mode] = time_phases(target)
    path, earlier = Path("path").read_text(), Path("ucov.data").read_bytes()
    surviving_servers(orphans)
    files, mounts = set(Path().rglob("*")), Path("/proc/self/mountinfo").read_text()

    moments = random.Random(1)
    for turn in range(max(REPEAT, 9)):
        mode, phase = MODES[turn % 3], PHASES[turn // 3 % 3]
        Path("ucov.data").write_bytes(earlier)
        with recording(engine, mode, *options) as target:
            lines = next(lines for begun, lines in go_through_phases(target) if begun == phase)
            time.sleep(moments.uniform(0, seconds[mode][phase]))
            target.process.kill()
            target.process.wait()
            survivors = surviving_servers(orphans)
            assert survivors or phase != "run"
            for process in survivors:
                check_survivor(target, process, server, lines)
            target.errors.unlink()
        assert export()["gaps"] in ([], ["ucov was killed while the target ran on"])
        if phase == "run":
            assert Path("ucov.data").read_bytes() != earlier and "main" in covered_functions()
        if phase == "run" and mode == "trace":
            check_start_of_path(server, path, "ucov.data")
        assert set(Path().rglob("*")) == files
        assert Path("/proc/self/mountinfo").read_text() == mounts
    with Live(server) as later:
        assert changed_code(later.read()[0], server) == 0
        later.finish()


def test_full_buffer_holds_the_target_unseen_and_loses_nothing(bpf):
    server = program("record/server.c")
    with recording(bpf, "trace", "--buffer-size", 1, "--", server) as target:
        (process,) = target.read()
        os.kill(tracer_of(process), signal.SIGSTOP)
        target.tell("count 30000")
        wait_until(lambda: "t" in thread_states(process), "the target is held back")
        assert "T" not in thread_states(process)
        os.kill(tracer_of(process), signal.SIGCONT)
        counts = target.read()
        target.finish()
    check_counted(export(), server, counts)


@pytest.mark.parametrize("mode", MODES)
def test_sigkill_while_attached(mode, engine):
    server = program("record/server.c", "-DBALLAST")
    with Live(server) as target:
        (process,) = target.read()
        target.ask("busy")
        with attached(engine, mode, process, server) as tracer:
            tracer.process.kill()
        target.ask("first", "fork")
        wait_until(lambda: not changed_code(process, server), "the breakpoints are gone")
        assert target.finish() == ""


@pytest.mark.large
def test_trace_that_was_cut_short_opens(bpf, orphans):
    server = program("record/server.c")
    Path("ucov.data").write_bytes(EARLIER)
    with recording(bpf, "trace", "--", server) as target:
        (process,) = target.read()
        empty = None
        for _ in range(100):
            target.ask("path 50000")
            empty = empty or os.path.getsize("ucov.data.partial")
            if os.path.getsize("ucov.data.partial") > empty + 10000:
                break
        os.kill(tracer_of(process), signal.SIGKILL)
    assert check_start_of_path(server, Path("path").read_text(), "ucov.data.partial") > 0
    assert Path("ucov.data").read_bytes() == EARLIER


@pytest.fixture
def small_disk():
    if os.geteuid():
        pytest.skip("no privilege to mount a file system")
    with private_mounts():
        os.mkdir("disk")
        system_call("mount", "tmpfs", "disk", "tmpfs", 0, "size=64k")
        Path("disk/out").write_bytes(EARLIER)
        yield


def fill_disk():
    with pytest.raises(OSError), open("disk/filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def check_full_disk(messages):
    assert "No space left" in messages and "disk/out" in messages, messages
    assert Path("disk/out").read_bytes() == EARLIER
    assert set(os.listdir("disk")) <= {"out", "filler"}
    assert "main" in covered_functions(messages.partition("was saved as ")[2].strip())


@pytest.mark.parametrize("route", [["record"], ["record", "--mode", "trace"],
                                   ["corpus", "--timeout=999", "inputs"], ["afl"]], ids=" ".join)
def test_recording_outlives_its_folder(route, engine):
    os.mkdir("build")
    os.mkdir("inputs")
    Path("inputs/empty").touch()
    result = ucov(route[0], "--engine", engine, "-o", "build/out", *route[1:], "--",
                  private_copy("rm"), "-r", "build", status=None)
    assert result.returncode and "build/out" in result.stderr
    assert covered_functions(result.stderr.partition("was saved as ")[2].strip())


def test_run_without_any_hit_keeps_the_earlier_recording(engine):
    binary = program("record/version.c")
    assert "earlier" not in record(engine, "hit", "-m", binary, "--", "true").stderr
    record(engine, "hit", "--", binary)
    for mode in MODES:
        result = record(engine, mode, "-m", binary, "--", "sh", "-c", "exit 3", status=3)
        assert "earlier recording" in result.stderr and "work" in covered_functions()
    assert sorted(os.listdir()) == ["ucov.data", "version"]


def test_arguments_are_stored_only_on_request_and_permissions_stay(engine):
    binary = program("record/version.c")
    record(engine, "hit", "--keep-arguments", "--", binary, "--password=made-up")
    assert export()["command"] == [str(binary), "--password=made-up"]
    os.chmod("ucov.data", 0o600)
    record(engine, "hit", "--", binary, "--password=made-up")
    assert export()["command"] == [str(binary)] and os.stat("ucov.data").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("mode", MODES)
def test_disk_is_full_from_the_start(small_disk, mode, engine):
    fill_disk()
    result = record(engine, mode, "-o", "disk/out", "--", program("record/version.c"),
                    status=FAILED)
    check_full_disk(result.stderr)


@pytest.mark.parametrize("mode", MODES)
def test_disk_fills_during_the_run(small_disk, mode, engine):
    server = program("record/server.c")
    with recording(engine, mode, "-o", "disk/out", "--", server) as target:
        target.read()
        fill_disk()
        target.ask(f"count {200_000 if engine == 'bpf' else 10_000}", "first", "fork")
        check_full_disk(target.finish(FAILED))


def test_full_disk_for_the_cache_does_no_harm(small_disk, engine, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("disk"))
    fill_disk()
    record(engine, "hit", "--", program("record/server.c", "-DBALLAST"), input="first\n")
    assert "first" in covered_functions()


@pytest.mark.parametrize("mode", MODES)
def test_file_size_limit(mode, engine):
    Path("ucov.data").write_bytes(EARLIER)
    result = record(engine, mode, "--", program("record/version.c"), status=FAILED,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
    assert "too large" in result.stderr and Path("ucov.data").read_bytes() == EARLIER


@pytest.mark.parametrize("mode", ["hit", "trace"])
def test_every_low_descriptor_limit(mode, engine):
    binary = program("behaviours/fork.c")
    stepping = stepped(["./fork"], [binary])
    successes = 0
    for limit in range(4, 100):
        Path("ucov.data").write_bytes(EARLIER)
        result = record(engine, mode, "--", binary, status=None, preexec_fn=lambda: (
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))))
        assert result.stdout in ("", stepping.result.stdout), limit
        if result.returncode == 0:
            check_recording(stepping, [binary], mode)
            if (successes := successes + 1) == 3:
                return
        else:
            assert result.returncode == FAILED, (limit, result.stderr)
            assert "open files" in result.stderr or "descriptor" in result.stderr, result.stderr
            assert Path("ucov.data").read_bytes() == EARLIER or not export()["complete"], limit
    pytest.fail("100 descriptors are not enough")


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("mode", MODES)
def test_target_writes_to_a_closed_pipe(closed_pipe, mode, engine):
    """So does ucov, with its messages."""
    record(engine, mode, "--", program("record/version.c"), stdout=closed_pipe, stderr=closed_pipe,
           status=128 + signal.SIGPIPE)
    assert "work" in covered_functions()
    assert [crash["signal"] for crash in export()["crashes"]] == [signal.SIGPIPE]


def test_recording_goes_to_a_closed_pipe(closed_pipe, engine):
    result = record(engine, "trace", "-o", f"/dev/fd/{closed_pipe}", "--",
                    program("behaviours/longjmp.c"), pass_fds=[closed_pipe], status=FAILED)
    assert f"/dev/fd/{closed_pipe}" in result.stderr


def test_export_to_a_closed_pipe_is_no_success(closed_pipe):
    record("auto", "trace", "--", program("record/version.c"))
    result = ucov("export", "--format", "trace", stdout=closed_pipe, status=None)
    assert result.returncode in (2, -signal.SIGPIPE)


@pytest.mark.parametrize("mode", MODES)
def test_running_binary_is_replaced(mode, engine):
    server = program("record/server.c")
    original = program("record/server.c", name="original")
    with recording(engine, mode, "--", server) as target:
        target.read()
        target.ask("first")
        program("record/version.c").rename(server)
        counts = target.ask("second", "fork", "count 100")
        target.input.close()
        status = target.process.wait()
    result = export()
    assert status == 0
    assert {"first", "second", "in_child"} <= covered_functions()
    original.rename(server)
    blocks = {block["addr"]: block["count"] for block in result["modules"][0]["blocks"]}
    for address, count in zip(counted_addresses(server), counts):
        assert blocks[hex(address)] == (1 if mode == "hit" else count)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("how", ["renamed over", "overwritten"])
def test_binary_is_replaced_between_two_runs(how, mode, engine):
    binary = program("record/version.c")
    rebuilt = program("record/version.c", "-DSECOND", name="rebuilt")
    outputs = [run(path).stdout.encode() for path in (binary, rebuilt)]
    with recording(engine, mode, "-m", binary, "--", "sh", "-c",
                   "./version; echo; read nothing; ./version") as target:
        assert target.output.readline() == outputs[0] and target.read() == []
        if how == "overwritten":
            binary.write_bytes(rebuilt.read_bytes())
        else:
            rebuilt.rename(binary)
        target.tell("")
        second = outputs.index(target.output.readline())
        status = target.process.wait()
    assert (status, second) == (0, 1) and {"work", "other_work"} <= covered_functions()
