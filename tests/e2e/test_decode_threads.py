"""A long trace is decoded in parts on several threads, and gives what it would give in one."""

import os
import pty
import random
from collections import Counter
from pathlib import Path

import pytest

from branch_paths import PtEncoder, build_bare, true_path
from harness import export, run, ucov
from oracle import module_named, start_of
from perf_file import PerfFile, decode_stats, decoded_blocks, simple_file
from real_trace import RealTrace, record_sqlite


def decode_alike(mode):
    """Decodes perf.data with several numbers of threads, and gives its statistics."""
    results = []
    for threads in "1", "2", "5":
        text = ucov("decode", "--stats", "--mode", mode, "perf.data",
                    env={**os.environ, "UCOV_THREADS": threads}).stdout
        results.append((text, Path("ucov.data").read_bytes()))
    assert results[0] == results[1] == results[2]
    return decode_stats("--mode", mode, "perf.data")


def check_counts(program, path, times):
    visits = Counter(step.address for step in path)
    assert all(block["count"] == times * visits[start_of(block)]
               for block in module_named(export(), program)["blocks"])


def interrupted(path, encoder, chance):
    for index, step in enumerate(path):
        if encoder.enabled and chance.random() < 0.01:
            encoder.interrupt(step.address)
        encoder.follow(path, index, index + 1)
    return encoder


@pytest.mark.parametrize("form", ["compressed", "plain", "deferred"])
def test_parts_add_up_to_the_true_path(form):
    program = build_bare("mixed.c")
    path, chance = true_path(program), random.Random(form)
    passes = [interrupted(path, PtEncoder(form != "plain", period, form == "deferred"),
                          chance).finish() for period in (30, 100, 300, 10_000)]
    simple_file(program, b"".join(passes) * 40, compress=form != "plain").save()
    assert decode_alike("count")["instructions"] == 160 * len(path)
    check_counts(program, path, 160)
    decode_alike("trace")
    starts = set(map(start_of, module_named(export(), program)["blocks"]))
    assert decoded_blocks()[0] == 160 * [("mixed", step.address) for step in path
                                         if step.address in starts]


def test_a_mapping_that_is_replaced_in_the_middle_of_a_part():
    """The builds differ in a constant alone, so the trace of one would fit the other too."""
    programs = [build_bare("mixed.c", f"-DROUNDS={rounds}", name=f"r{rounds}") for rounds in (9, 8)]
    file, encoder, paths = PerfFile(timed=True), PtEncoder(), list(map(true_path, programs))
    for turn in range(100):
        file.map(programs[turn % 2], time=10 * turn + 1)
        encoder.time = 10 * turn + 2
        encoder.sync()
        encoder.follow(paths[turn % 2])
    file.trace(encoder.finish())
    file.save()
    assert decode_alike("count")["gaps"] == 0
    for program, path in zip(programs, paths):
        check_counts(program, path, 50)


def test_timing_packets_tell_which_mapping_ran():
    """After one TSC packet, the crystal runs at half the counter's rate, and wraps many times."""
    programs = [build_bare("mixed.c", f"-DROUNDS={rounds}", name=f"r{rounds}") for rounds in (9, 8)]
    file, encoder, paths = PerfFile(timed=True), PtEncoder(period=9999), map(true_path, programs)
    file.crystal = 2, 1
    encoder.time = 1000
    encoder.sync()
    encoder.data += b"\x02\x73" + bytes(5)
    for program, path, mapped in zip(programs, paths, (1, 2999)):
        file.map(program, time=mapped)
        encoder.follow(path)
        encoder.data += b"".join(bytes([0x59, count % 256]) for count in range(100, 1001, 100))
    file.trace(encoder.finish())
    ucov("decode", file.save())
    for program in programs:
        check_counts(program, true_path(program), 1)


def test_damage_gives_the_same_gaps_on_any_number_of_threads():
    program, chance = build_bare("mixed.c"), random.Random(1)
    trace = bytearray(PtEncoder(period=200).follow(true_path(program)).finish() * 300)
    for _ in range(40):
        trace[chance.randrange(len(trace))] = chance.randrange(256)
    simple_file(program, bytes(trace)).save()
    assert decode_alike("trace")["gaps"] > 0


@pytest.mark.large
def test_a_real_program_as_libipt_reads_it():
    record_sqlite(Path.cwd(), 200_000)
    trace = RealTrace(Path.cwd())
    trace.perf_file().save()
    stats = decode_alike("count")
    assert (stats["instructions"], stats["gaps"]) == (int(run(*trace.libipt_command()).stdout), 0)


def test_progress_is_shown_on_a_terminal():
    program = build_bare("mixed.c")
    simple_file(program, PtEncoder().follow(true_path(program)).finish() * 2000).save()
    screen, terminal = pty.openpty()
    ucov("decode", "--mode", "count", "perf.data", stderr=terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert len({part for part in shown.split("\r\033[K") if "decoding" in part}) > 2
    assert "decoding" not in ucov("decode", "--mode", "count", "perf.data").stderr
