"""What `ucov decode` cannot know is a named gap, never a wrong path."""

import os
import random
import shutil
import struct
from pathlib import Path

import pytest

from branch_paths import PSB, PtEncoder, build_bare, encode_bts, taken_branches, true_path
from elf_file import ElfFile
from harness import SHARED, export, symbols, ucov
from oracle import start_of
from perf_file import (PID, PerfFile, build_id, decode_stats, decoded_blocks, perf_branches,
                       simple_file)


@pytest.fixture
def program():
    return build_bare("mixed.c")


@pytest.fixture
def path(program):
    return true_path(program)


def blocks_by_address():
    return {start_of(block): block for block in export()["modules"][0]["blocks"]}


def stretches():
    """The addresses of thread 0, cut at its gaps."""
    result = [[]]
    for line in ucov("export", "--format", "trace", "--events").stdout.splitlines():
        if not line.startswith("#"):
            result[-1].append(int(line.split()[2], 16))
        elif "gap" in line:
            result.append([])
    return result


def starts_in(steps):
    blocks = blocks_by_address()
    return [step.address for step in steps if step.address in blocks]


def index_of(path, address):
    return next(index for index, step in enumerate(path) if step.address == address)


def after_branch(path, start):
    return next(index for index in range(start, len(path)) if path[index - 1].kind == "branch")


@pytest.mark.parametrize("loss", ["overflow", "truncation", "lost buffer", "damage", "bts"])
def test_decoding_resumes_after_a_loss(program, path, loss):
    stop, resume = after_branch(path, 200), index_of(path, symbols(program)["handler"]) + 1
    encoder, file = PtEncoder().follow(path, 0, stop), PerfFile("bts" if loss == "bts" else "pt")
    file.map(program)
    if loss == "overflow":
        encoder.overflow(path[resume].address)
    elif loss == "bts":
        stop = next(index for index in range(200, 300) if "call" in path[index - 1].kind)
        file.trace(encode_bts(taken_branches(path[:stop + 1])[:-1]))
    else:
        file.trace(encoder.finish() + (b"\x02\xff" if loss == "damage" else b""))
        encoder = PtEncoder()
        encoder.data += b"\x06\x04"  # bits, which mean nothing before the next PSB
        encoder.sync(path[resume].address)
    if loss in ("truncation", "bts"):
        file.truncate()
    file.positions[0] = file.positions.get(0, 0) + 4096 * (loss == "lost buffer")
    file.trace(encode_bts(taken_branches(path[resume:])) if loss == "bts"
               else encoder.follow(path, resume).finish())
    ucov("decode", file.save())

    result, blocks = export(), blocks_by_address()
    cause = {"overflow": "overflowed", "damage": "damaged"}.get(loss, "truncated")
    assert not result["complete"] and len(result["gaps"]) == 1 and cause in result["gaps"][0]
    assert stretches() == [starts_in(path[:stop]), starts_in(path[resume:])]
    assert blocks[symbols(program)["handler"]]["state"] == "unknown"
    assert blocks[symbols(program)["main"]]["at_least"]
    if loss == "overflow":
        tail = taken_branches(path[resume:])[1:]
        assert perf_branches()[PID][-len(tail):] == tail


def test_a_buffer_that_ends_mid_run(program, path):
    stop = after_branch(path, 500)
    ucov("decode", simple_file(program, PtEncoder().follow(path, 0, stop).finish()).save())
    assert stretches() == [starts_in(path[:stop]), []]
    assert "ends while the program runs" in export()["gaps"][0]


def test_a_file_cut_short_keeps_what_it_has(program, path):
    whole = simple_file(program, PtEncoder().follow(path).finish()).save().read_bytes()
    Path("perf.data").write_bytes(whole[:whole.index(PSB) + 100])
    assert "cut short" in ucov("decode", "perf.data").stderr
    seen = stretches()[0]
    assert len(seen) > 20 and seen == starts_in(path)[:len(seen)]


@pytest.mark.parametrize("kind, body, words", [(2, (1, 5), "5 records"), (13, (3,), "3 samples")])
def test_lost_records(program, path, kind, body, words):
    file = simple_file(program, PtEncoder().follow(path).finish())
    file.add(kind, struct.pack(f"<{len(body)}Q", *body))
    ucov("decode", file.save())
    assert words in export()["gaps"][0] and stretches() == [starts_in(path)]


def test_a_thread_that_was_not_traced(program, path):
    file = simple_file(program, PtEncoder().follow(path).finish())
    file.fork(PID, PID + 1)
    assert "--per-thread" in ucov("decode", file.save()).stderr and not export()["complete"]


@pytest.mark.parametrize("overlap", [True, False])
def test_snapshots(program, path, overlap):
    encoder = PtEncoder(period=30)
    encoder.time = 0
    syncs = {}
    for index in range(len(path)):
        encoder.time += 1
        syncs.setdefault(encoder.follow(path, index, index + 1).synced_at, index)
    trace, offsets = encoder.finish(), sorted(syncs)
    file = PerfFile(snapshot=True)
    file.map(program)
    file.trace(trace[offsets[1] - 3:offsets[5] + 40])
    file.trace(trace[offsets[3 if overlap else 8] - 5:])
    ucov("decode", file.save())
    seen = stretches()[1:]
    if overlap:
        assert seen == [starts_in(path[syncs[offsets[1]]:])]
    else:
        assert seen[0] == starts_in(path[syncs[offsets[1]]:])[:len(seen[0])] and seen[0]
        assert seen[1:] == [starts_in(path[syncs[offsets[8]]:])]
    assert not export()["complete"]


@pytest.mark.parametrize("in_header", [False, True])
def test_a_file_with_another_build_id_is_never_decoded(program, path, in_header):
    file = PerfFile()
    file.map(program, in_header=in_header)
    file.trace(PtEncoder().follow(path).finish())
    wanted = build_id(program)
    program.write_bytes(program.read_bytes().replace(wanted, bytes(range(20))))
    Path("ucov.data").write_text("earlier")
    message = ucov("decode", file.save(), status=2).stderr
    assert all(part in message for part in (str(program), wanted.hex(), bytes(range(20)).hex()))
    assert Path("ucov.data").read_text() == "earlier"


@pytest.mark.parametrize("place", ["symfs", "flat symfs", "cache", "old cache", "variable"])
def test_files_are_found_by_build_id(program, path, place, monkeypatch):
    simple_file(program, PtEncoder().follow(path).finish()).save()
    entry = f".build-id/{build_id(program)[:1].hex()}/{build_id(program)[1:].hex()}"
    copy = Path({"symfs": f"root/{program}", "flat symfs": "root/mixed",
                 "cache": f"home/.debug/{entry}/elf", "old cache": f"home/.debug/{entry}",
                 "variable": f"elsewhere/{entry}/elf"}[place])
    copy.parent.mkdir(parents=True)
    shutil.move(program, copy)
    build_bare("mixed.c", "-O2")  # another build takes its place
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    monkeypatch.setenv("PERF_BUILDID_DIR", "elsewhere")
    ucov("decode", *["--symfs", "root"] * ("symfs" in place), "perf.data")
    assert decoded_blocks() == {0: [("mixed", address) for address in starts_in(path)]}


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name, words", [("/gone/libtwice.so", "/gone/libtwice.so"),
                                         ("//anon", "generated code")])
def test_calls_into_code_without_a_file(program, path, compress, name, words):
    """The function `twice`, which is called through a pointer, is moved to another mapping."""
    start, end = symbols(program)["twice"], symbols(program)["never"]
    path = [step._replace(address=step.address + (1 << 32),
                          kind="indirect call" if step.kind == "call" else step.kind)
            if start <= step.address < end else step for step in path]
    file = simple_file(program, PtEncoder(compress).follow(path).finish(), compress=compress)
    file.map_range(name, 1 << 32, 1 << 24)
    ucov("decode", file.save())
    result, seen, truth = export(), sum(stretches(), []), starts_in(path)
    assert words in result["gaps"][0] and len(stretches()) > 1
    assert blocks_by_address()[symbols(program)["main"]].get("at_least", False) == compress
    remaining = iter(truth)
    assert all(address in remaining for address in seen) and (compress or seen == truth)


def test_code_that_is_not_the_files_gives_no_wrong_path(program, path):
    """The file calls `never` where the program that ran called `descend`."""
    names, image = symbols(program), ElfFile(program)
    call = next(step for step, after in zip(path, path[1:])
                if after.address == names["descend"] and step.address > names["main"])
    simple_file(program, PtEncoder(compress=False).follow(path).finish(), compress=False).save()
    with open(program, "r+b") as binary:
        binary.seek(image.offset(call.address) + 1)
        binary.write(struct.pack("<i", names["never"] - call.end))
    assert "does not fit the code" in ucov("decode", "perf.data").stderr
    assert blocks_by_address()[names["never"]]["state"] == "unknown"
    assert blocks_by_address()[names["handler"]]["count"] == 1


@pytest.mark.parametrize("how", ["writable", "protected again"])
def test_code_that_could_be_written_is_a_gap(program, path, how):
    file, encoder = PerfFile(timed=True), PtEncoder()
    page, offset = ElfFile(program).code[0].address, ElfFile(program).code[0].offset
    file.map_range(program, page, 0x2000, offset, time=1)
    file.map_range(program, page, 0x1000, offset, protection=7 if how == "writable" else 5, time=50)
    encoder.time = 10
    encoder.follow(path).tick(60)
    file.trace(encoder.follow(path).finish())
    ucov("decode", file.save())
    assert "writable" in export()["gaps"][0] and stretches() == [starts_in(path), []]


def test_code_of_another_width_is_not_decoded(program, path):
    encoder = PtEncoder().follow(path)
    encoder.data += b"\x99\x02"
    encoder.ip_packet(0x11, path[0].address)
    encoder.enabled = True
    ucov("decode", simple_file(program, encoder.follow(path, 0, 100).finish()).save())
    assert "not 64-bit" in export()["gaps"][0] and stretches() == [starts_in(path), []]


def test_only_the_modules_asked_for(program, path):
    simple_file(program, PtEncoder().follow(path).finish()).save()
    ucov("decode", "-m", "mix*", "perf.data")
    assert "-m libz*" in ucov("decode", "-m", "libz*", "perf.data", status=2).stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "give one perf.data"), (["absent"], "cannot open absent"), (["."], "folder"),
    (["/bin/sh"], "not a little-endian perf.data"), (["--symfs", "absent", "x"], "--symfs absent"),
    (["--vmlinux", "absent", "x"], "--vmlinux absent"), (["--mode", "x", "x"], "--mode takes")])
def test_bad_arguments(arguments, words):
    assert words in ucov("decode", *arguments, status=2).stderr


@pytest.mark.parametrize("kind", ["pt", "pipe", "bts"])
def test_damaged_files_never_crash_or_hang(program, path, kind):
    encoder = PtEncoder(period=60)
    encoder.time = 10
    file = PerfFile("bts" if kind == "bts" else "pt", timed=True, per_cpu=kind == "pt")
    file.exec(time=1)
    file.map(program, in_header=True, time=2)
    file.switch(PID, 0, 3)
    file.poke(1 << 63, b"ab", b"cd", 4)
    file.trace(encode_bts(taken_branches(path[:150])) if kind == "bts"
               else encoder.follow(path).finish())
    file.truncate()
    whole = file.as_pipe() if kind == "pipe" else file.save().read_bytes()
    chance, statuses = random.Random(kind), set()
    for _ in range(int(os.environ.get("UCOV_MUTATIONS", 60))):
        damaged = bytearray(whole[:chance.choice([None, None, chance.randrange(len(whole))])])
        for _ in range(chance.choice([1, 2, 10])):
            at = chance.randrange(len(whole))
            damaged[at:at + 1] = [chance.choice([0, 0xff, chance.randrange(256)])]
        Path("damaged").write_bytes(damaged)
        statuses.add(ucov("decode", "--stats", "damaged", status=None).returncode)
    assert statuses == {0, 2}


def shared_file(name):
    file = SHARED / "perf-data" / name
    if not file.exists():
        pytest.skip(f"{file} is absent")
    return file


@pytest.mark.outside
@pytest.mark.parametrize("name, counts", [
    ("perf.data.intel_pt-4.14", (10, 69516, 377248, 12039, 10, 10, 149)),
    ("perf.data.piped.intel_pt-4.14", (10, 69470, 376867, 11878, 8, 8, 144))])
def test_real_traces_without_their_programs(name, counts):
    arguments = "--symfs", ".", shared_file(f"perf_data_converter/{name}")
    stats = decode_stats(*arguments, status=2)
    names = "PSB", "TNT", "TNT bits", "TIP", "TIP.PGE", "TIP.PGD", "FUP"
    assert tuple(stats[name] for name in names) == counts
    message = ucov("decode", *arguments, status=2).stderr
    assert all(part in message for part in ("/usr/bin/coreutils", "--symfs", "--vmlinux"))
    assert not os.path.exists("ucov.data")


@pytest.mark.outside
@pytest.mark.parametrize("name", [
    "perf_data_converter/perf.data.lost_samples-4.4", "linux-perf-data/sleep.data",
    "linux-perf-data/fibo.compressed2.pipe.data", "linux-perf-data/sleep.compressed.data",
    "linux-perf-data/sleep.compressed.pipe.data", "linux-perf-data/sleep.compressed2.data"])
def test_real_files_without_a_branch_trace(name):
    message = ucov("decode", shared_file(name), status=2).stderr
    assert "holds no branch trace from" in message and "perf record -e intel_pt" in message
