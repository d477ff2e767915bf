"""Recordings at scale: more probes than one link holds, and more events than any buffer."""

import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import UCOV, export
from live import (changed_code, check_counted, counted_addresses, recording, thread_states,
                  tracer_of, wait_until)
from recorder import check_recording, program, stepped

READING, RUNNING = ["0", "0x0"], ["running"]  # as /proc/PID/syscall has them
SPINNING_TICKS = 30  # detours wait by spinning, and fill their ring in far fewer

PROBES_IN_A_LINK = 2**20
BUFFERING_ENGINES = pytest.mark.parametrize("engine", ["bpf", "detour"], indirect=True)


@pytest.mark.large
@pytest.mark.parametrize("engine, mode", [("bpf", "hit"), ("bpf", "count"), ("ptrace", "trace"),
                                          ("detour", "trace")], indirect=["engine"])
def test_a_million_blocks(engine, mode):
    binary = program("record/million_blocks.c")
    with recording(engine, mode, "--", binary) as target:
        (process,) = target.read()
        assert mode == "hit" or changed_code(process, binary) > PROBES_IN_A_LINK
        target.finish()
    result = check_recording(stepped(["./million_blocks"], [binary]), [binary], mode)
    assert len(result["modules"][0]["blocks"]) > 1_100_000


def recorded_path(server):
    """The trace as the server writes it: a digit for each block of the counted loop."""
    lines = [f"0 server {address:#x}\n".encode() for address in counted_addresses(server)]
    parts = []
    with subprocess.Popen([UCOV, "export", "--format", "trace"], stdout=subprocess.PIPE) as printer:
        while part := printer.stdout.read(1 << 24) + printer.stdout.readline():
            for digit, line in enumerate(lines):
                part = part.replace(line, bytes([0x80 + digit]))
            parts.append(part.translate(bytes.maketrans(b"\x80\x81\x82\x83", b"0123"),
                                        delete=bytes(range(0x80))))
    assert printer.returncode == 0
    return b"".join(parts)


def check_whole(server, counts):
    result, expected, recorded = export(), Path("path").read_bytes(), recorded_path(server)
    assert result["complete"], result["gaps"]
    check_counted(result, server, counts)
    assert len(recorded) == len(expected) == sum(counts)
    same = recorded == expected  # kept from pytest, which would diff them
    assert same, f"the order differs from block {len(os.path.commonprefix([recorded, expected]))}"


def ask_while_paused(target, process, request):
    """The supervisor is stopped until the target has answered, or has to wait for it."""
    def user_ticks():
        return int(Path(f"/proc/{process}/stat").read_text().rsplit(")")[-1].split()[11])

    def is_held_back():
        call = Path(f"/proc/{process}/syscall").read_text().split()[:2]
        return call not in (READING, RUNNING) or user_ticks() > start + SPINNING_TICKS

    wait_until(lambda: thread_states(process) == {"S"}, "the target reads")
    start = user_ticks()
    os.kill(tracer_of(process), signal.SIGSTOP)
    target.tell(request)
    wait_until(lambda: select.select([target.output], [], [], 0)[0] or is_held_back(),
               "the target answers or is held back")
    os.kill(tracer_of(process), signal.SIGCONT)
    return target.read()


def on_one_processor():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def peak_memory(process):
    fields = Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()
    return int(fields[0]) * 1024


@BUFFERING_ENGINES
def test_trace_is_whole_when_a_small_buffer_fills(engine):
    server = program("record/server.c")
    with recording(engine, "trace", "--buffer-size", 1, "--", server) as target:
        (process,) = target.read()
        counts = ask_while_paused(target, process, "path 100000")
        target.finish()
    check_whole(server, counts)


@pytest.mark.large
@BUFFERING_ENGINES
def test_twenty_million_blocks_on_one_processor_with_a_pause(engine, record_property):
    server = program("record/server.c")
    with recording(engine, "trace", "--", server, preexec_fn=on_one_processor) as target:
        (process,) = target.read()
        ask_while_paused(target, process, "path 3000000")
        target.snapshot().unlink()  # so that ucov has caught up
        halfway = peak_memory(tracer_of(process))
        counts = target.ask("path 3700000")
        target.snapshot().unlink()
        growth = peak_memory(tracer_of(process)) - halfway
        target.finish()
    assert sum(counts) > 20_000_000
    check_whole(server, counts)
    size = os.path.getsize("ucov.data") / sum(counts)
    record_property("bytes a block", size)
    record_property("peak memory halfway, and growth", (halfway, growth))
    assert size < 1 and growth < 1 << 20
