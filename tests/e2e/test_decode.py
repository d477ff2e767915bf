"""`ucov decode` gives back the true path of single-stepped runs, and so does stock perf."""

import os
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from branch_paths import (PtEncoder, between_places, build_bare, dynamic_path, encode_bts,
                          taken_branches, true_path)
from harness import UCOV, build, export, run, symbols, ucov
from oracle import module_named, start_of
from perf_file import PID, PerfFile, decode_stats, decoded_blocks, perf_branches, simple_file


@pytest.fixture
def program():
    return build_bare("mixed.c")


@pytest.fixture
def path(program):
    return true_path(program)


def expected_blocks(path, biases):
    """The steps that start a block of ucov.data, whose blocks must hold every step."""
    starts, inside = {}, set()
    for module in export()["modules"]:
        file = next(file for file in biases if file.name == Path(module["path"]).name)
        for block in module["blocks"]:
            start = start_of(block) + biases[file]
            starts[start] = file.name, start_of(block)
            inside.update(range(start, start + block["size"]))
    assert {step.address for step in path} <= inside
    return [starts[step.address] for step in path if step.address in starts]


def check_exact(path, biases):
    assert decoded_blocks() == {0: expected_blocks(path, biases)}
    assert export()["complete"]


def encode(path, form):
    if form == "bts":  # perf drops a buffer's last record
        return encode_bts([*taken_branches(path), (0, 0)])
    return PtEncoder(compress=form != "pt-plain", defer=form == "pt-deferred").follow(path).finish()


@pytest.mark.parametrize("form", ["pt", "pt-plain", "pt-deferred", "bts"])
def test_perf_and_ucov_give_back_the_true_path(program, path, form):
    simple_file(program, encode(path, form), form.split("-")[0], form != "pt-plain").save()
    if form != "pt-deferred":
        assert perf_branches() == {PID: taken_branches(path)}
    stats = decode_stats("perf.data")
    check_exact(path, {program: 0})
    assert stats["instructions"] == len(path) > 1000
    assert stats["branch instructions"] == sum(1 for step in path if step.kind)
    assert export()["engine"] == form.split("-")[0]


@pytest.mark.large
def test_a_dynamic_program_with_its_loader_and_libc():
    path, biases = dynamic_path(build("behaviours/longjmp.c", "-O2"))
    for form in ("pt", "pt-plain", "bts"):
        file = PerfFile(form.split("-")[0], form != "pt-plain")
        for module, bias in biases.items():
            file.map(module, bias)
        file.trace(encode(path, form))
        file.save()
        assert perf_branches() == {PID: taken_branches(path)}
        assert decode_stats("perf.data")["instructions"] == len(path) > 50_000
        check_exact(path, biases)


@pytest.mark.parametrize("mode", ["hit", "count", "trace"])
def test_counts_and_branch_outcomes(program, path, mode):
    simple_file(program, encode(path, "pt")).save()
    ucov("decode", "--mode", mode, "-o", "other.data", "perf.data")
    result = export("other.data")
    visits = Counter(step.address for step in path)
    falls = Counter(step.end for step, after in zip(path, path[1:])
                    if step.kind == "branch" and after.address == step.end)
    assert result["mode"] == mode
    for block in module_named(result, program)["blocks"]:
        count = visits[start_of(block)]
        assert block["count"] == (min(count, 1) if mode == "hit" else count)
        if "taken" in block:
            assert block["not_taken"] == falls[start_of(block) + block["size"]]
            assert block["taken"] == count - block["not_taken"]
    assert visits[symbols(program)["never"]] == 0


@pytest.mark.parametrize("kind", ["pt", "bts", "bts-unrecorded"])
def test_interruptions_at_every_instruction_change_nothing(program, path, kind):
    encoder, records = PtEncoder(), []
    for index, step in enumerate(path):
        if not encoder.enabled:
            encoder.enable(step.address)
        encoder.interrupt(step.address)
        encoder.follow(path, index, index + 1)
        branches = taken_branches(path[index:index + 2])[1:-1]
        if kind == "bts":  # at a system call, it would look like one that is restarted
            records += [(step.address, 0), (0, step.address)] * (step.kind != "far") + branches
        else:  # as the processor has it when the kernel is not traced
            records += [(source or 0xffffffff81000000, target)
                        for source, target in [(0, step.address), *branches] if target]
    trace = encoder.finish() if kind == "pt" else encode_bts([(0, path[0].address), *records])
    simple_file(program, trace, kind.split("-")[0]).save()
    assert decode_stats("perf.data")["instructions"] == len(path)
    check_exact(path, {program: 0})
    events = ucov("export", "--format", "trace", "--events").stdout
    assert events.count("signal") == 2


@pytest.mark.parametrize("form", ["pipe", "standard input", "compressed", "pieces", "folder"])
def test_container_forms(program, path, form):
    trace = encode(path, "pt")
    file = PerfFile()
    file.exec()
    file.map(program, in_header=True)
    step = 13 if form == "pieces" else len(trace)  # so that padding falls inside packets
    for start in range(0, len(trace), step):
        file.trace(trace[start:start + step])
    if form == "compressed":
        file.compress_side_records()
    if form == "folder":
        os.mkdir("perf.data")
    file.save("perf.data/data" if form == "folder" else "perf.data")
    if form == "pipe":
        Path("perf.data").write_bytes(file.as_pipe())
    if form == "standard input":
        subprocess.run([UCOV, "decode", "-"], input=file.as_pipe(), check=True)
    else:
        assert "no build id" not in ucov("decode", "perf.data").stderr
    check_exact(path, {program: 0})


def test_a_trace_longer_than_the_decoders_window(program, path):
    once = PtEncoder(period=40).follow(path).finish()
    times = 700_000 // len(once)
    simple_file(program, once * times).save()
    stats = decode_stats("--mode", "count", "perf.data")
    assert (stats["instructions"], stats["gaps"]) == (times * len(path), 0)


def test_a_position_just_before_tracing_starts_is_an_erratum(program, path):
    encoder = PtEncoder()
    encoder.sync(0x7fff0000)  # a position that the processor gives although tracing is off
    encoder.enabled = False
    file = simple_file(program, encoder.follow(path).finish())
    file.cpuid = "GenuineIntel,6,61,4"
    ucov("decode", file.save())
    check_exact(path, {program: 0})


def test_two_processes_interleaved_on_two_cpus(program, path):
    other = build_bare("mixed.c", "-O2", "-DROUNDS=70", name="other")  # at the same addresses
    paths = {PID: path, PID + 1: true_path(other)}
    file, encoders = PerfFile(timed=True, per_cpu=True), [PtEncoder(), PtEncoder()]
    for pid, binary in ((PID, program), (PID + 1, other)):
        file.exec(pid, time=1)
        file.map(binary, pid=pid, time=2)
    for turn in range(max(map(len, paths.values())) // 97 + 1):
        for pid, steps in paths.items():
            cpu, time = (pid + turn // 2) % 2, 1000 * (turn + 1) + pid
            start, stop = 97 * turn, min(97 * (turn + 1), len(steps))
            if start >= stop:
                continue
            file.switch(pid, cpu, time)
            encoders[cpu].time = time + 10
            encoders[cpu].sync()
            if encoders[cpu].follow(steps, start, stop).enabled:
                encoders[cpu].interrupt(steps[stop].address)
            file.switch(pid, cpu, time + 500, out=True)
    for cpu, encoder in enumerate(encoders):
        file.trace(encoder.finish(), cpu)
    file.save()

    assert {pid: between_places(found) for pid, found in perf_branches().items()} == {
        pid: between_places(taken_branches(steps)) for pid, steps in paths.items()}
    ucov("decode", "perf.data")
    threads, result = decoded_blocks(), export()
    for thread, binary in enumerate((program, other)):
        starts = set(map(start_of, module_named(result, binary)["blocks"]))
        assert threads[thread] == [(binary.name, step.address) for step in paths[PID + thread]
                                   if step.address in starts]
    assert result["complete"]


def test_threads_in_per_cpu_buffers_without_time_are_refused(program, path):
    file = simple_file(program, b"")
    file.per_cpu = True
    file.fork(PID + 1)
    file.trace(encode(path, "pt"), 1)
    assert "--per-thread" in ucov("decode", file.save(), status=2).stderr


@pytest.mark.parametrize("form", ["timed", "pt", "bts"])
def test_a_child_inherits_mappings_and_then_execs(program, path, form):
    other = build_bare("mixed.c", "-O2", name="other")
    first, second = [index for index, step in enumerate(path) if step.kind == "far"][:2]
    child = [*path[first + 1:second + 1], *true_path(other)]
    file = PerfFile("bts" if form == "bts" else "pt", timed=form == "timed")
    file.exec(time=1)
    file.map(program, time=2)
    file.fork(PID + 1, time=20)
    file.exec(PID + 1, time=40)
    file.map(other, pid=PID + 1, time=41)
    parent_trace, child_trace = PtEncoder(), PtEncoder()
    parent_trace.time, child_trace.time = 10, 30
    child_trace.follow(child, 0, second - first).tick(50)
    child_trace.follow(child, second - first)
    file.trace(encode(path, form) if form == "bts" else parent_trace.follow(path).finish())
    file.trace(encode(child, form) if form == "bts" else child_trace.finish(), 1, PID + 1)
    ucov("decode", file.save())
    result = export()
    expected = []
    for binary, steps in ((program, child[:second - first]), (other, child[second - first:])):
        starts = set(map(start_of, module_named(result, binary)["blocks"]))
        expected += [(binary.name, step.address) for step in steps if step.address in starts]
    assert decoded_blocks()[1] == expected and result["complete"]
    assert ucov("export", "--format", "trace", "--events").stdout.count("exec") == 1


@pytest.mark.parametrize("timed", [True, False])
def test_a_mapping_replaced_by_another(program, path, timed):
    other = build_bare("mixed.c", "-O2", name="other")
    other_path = true_path(other)
    file, encoder = PerfFile(timed=timed), PtEncoder()
    file.map(program, time=1)
    file.map(other, time=100)
    encoder.time = 10
    encoder.follow(path).tick(110)
    file.trace(encoder.follow(other_path).finish())
    if not timed:
        assert "no timestamps" in ucov("decode", file.save(), status=2).stderr
        return
    assert decode_stats(file.save())["instructions"] == len(path) + len(other_path)
    for binary, steps in ((program, path), (other, other_path)):
        visits = Counter(step.address for step in steps)
        assert all(block["count"] == visits[start_of(block)]
                   for block in module_named(export(), binary)["blocks"])


def test_blocks_that_only_the_trace_shows_are_added():
    program = build_bare("hidden.s")
    path = true_path(program)
    whole, blob = symbols(program)["whole"], symbols(program)["blob"]
    assert f"{blob + 2:#x}" not in ucov("blocks", "--json", program).stdout.split("unexplained")[0]
    simple_file(program, encode(path, "pt")).save()
    assert decode_stats("perf.data")["blocks added"] == 2
    check_exact(path, {program: 0})
    counts = {start_of(block): block["count"] for block in export()["modules"][0]["blocks"]}
    assert (counts[whole], counts[whole + 5], counts[blob + 2]) == (1, 2, 1)
    piped = subprocess.run([UCOV, "decode", "-o", "/dev/stdout", "perf.data"], check=True,
                           capture_output=True).stdout
    Path("ucov.data").write_bytes(piped)
    check_exact(path, {program: 0})


def test_a_fault_at_the_start_of_a_block_covers_it(program, path):
    stop = [step.address for step in path].index(symbols(program)["twice"])
    encoder = PtEncoder().follow(path, 0, stop)
    encoder.interrupt(path[stop].address)
    simple_file(program, encoder.finish()).save()
    assert decode_stats("perf.data")["instructions"] == stop
    check_exact(path[:stop + 1], {program: 0})


def test_arguments_are_not_stored(program, path):
    file = simple_file(program, encode(path, "pt"))
    file.command += ["--", "./client", "--password=made-up"]
    ucov("decode", file.save())
    assert export()["command"] == ["./client"]


def test_other_commands_take_the_recording(program, path):
    simple_file(program, encode(path, "pt")).save()
    ucov("decode", "perf.data")
    ucov("record", "--mode", "count", "-o", "probes.data", "--", program)
    assert "descend" in ucov("report", "--function", "descend", "--annotate").stdout
    ucov("diff", "probes.data", "ucov.data")
    ucov("merge", "-o", "both.data", "probes.data", "ucov.data")
    main = next(block for block in export("both.data")["modules"][0]["blocks"]
                if start_of(block) == symbols(program)["main"])
    assert main["count"] == 2


def test_validate_holds_a_decoded_trace_against_probes():
    program = build_bare("kernel.s")
    ucov("decode", simple_file(program, encode(true_path(program), "pt")).save())
    ucov("record", "--mode", "trace", "-o", "probes.data", "--", program)
    assert ucov("validate", "probes.data", "ucov.data").stdout.startswith("same")


def test_an_aborted_transaction_is_a_jump_and_no_signal(program, path):
    resume = [step.address for step in path].index(symbols(program)["handler"])
    encoder = PtEncoder().follow(path, 0, 200)
    encoder.flush()
    encoder.data += b"\x99\x22"
    encoder.interrupt(path[200].address, path[resume].address)
    encoder.calls = []
    ucov("decode", simple_file(program, encoder.follow(path, resume, resume + 4).finish()).save())
    seen = expected_blocks([*path[:200], *path[resume:resume + 4]], {program: 0})
    assert decoded_blocks() == {0: seen}
    assert "signal" not in ucov("export", "--format", "trace", "--events").stdout


def test_a_direct_call_out_of_an_address_filter(program, path):
    start, end = symbols(program)["descend"], symbols(program)["choose"]
    encoder = PtEncoder(compress=False)
    inside = [step for step in path if not start <= step.address < end]
    for index, step in enumerate(path):
        if step.kind == "call" and path[index + 1].address == start and encoder.enabled:
            encoder.ip_packet(0x01, start)
            encoder.enabled = False
        elif not start <= step.address < end:
            encoder.follow(path, index, index + 1)
    ucov("decode", simple_file(program, encoder.finish(), compress=False).save())
    assert decoded_blocks() == {0: expected_blocks(inside, {program: 0})}


def test_the_vdso_of_this_kernel_needs_no_file():
    line = next(line for line in open("/proc/self/maps") if "[vdso]" in line)
    start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
    with open("/proc/self/mem", "rb") as memory:
        memory.seek(start)
        Path("copy").write_bytes(memory.read(end - start))
    listing = run("objdump", "-d", "copy").stdout.splitlines()
    address = next(int(line.split(":")[0], 16) for line in listing if line.endswith("\tret"))
    file = PerfFile("bts")
    file.map(Path("copy"), 0x7000000, name="[vdso]", in_header=True)
    os.remove("copy")
    file.trace(struct.pack("<6Q", 0, 0x7000000 + address, 0, 0x7000000 + address, 0, 0))
    ucov("decode", file.save())
    assert [module["path"] for module in export()["modules"]] == ["[vdso]"]
