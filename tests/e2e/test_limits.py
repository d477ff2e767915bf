"""Sizes past a limit, and size fields that lie, are refused by name in little time and memory."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

from branch_paths import PSB, build_bare
from chunk_file import FILE_HEADER, join_chunks, numbers, read_chunks, seal
from elf_file import PT_LOAD, ElfFile
from harness import ROOT, UCOV, build, run, ucov
from perf_file import COMPRESSED_TYPE, record, simple_file

MIB, GIB, HUGE = 1 << 20, 1 << 30, (1 << 63) - 1
PT_GNU_EH_FRAME = 0x6474e550
SAMPLE = ROOT / "tests" / "samples" / "v1" / "trace.data"
GRAPH_FIELDS = ["version", "start", "end", "texts", "blocks", "edges", "functions", "unexplained",
                "signatures", "references", "lines"]


def confined(*arguments, status=2, memory=128 * MIB, **options):
    """With little memory, and no file of more than 32 MiB."""
    if b"__asan_init" in UCOV.read_bytes():
        pytest.skip("not applicable: AddressSanitizer cannot start under ulimit -v")
    return run("sh", "-c", f'ulimit -v {memory >> 10}; ulimit -f 65536; exec "$@"',
               "sh", UCOV, *arguments, status=status, **options)


def check_refused(command, file, cause, **options):
    line = confined(*command.split(), file, **options).stderr.splitlines()[-1]
    assert file in line and cause in line


def patch(file, offset, form, *values):
    data = bytearray(Path(file).read_bytes())
    struct.pack_into(form, data, offset, *values)
    Path(file).write_bytes(data)


def save_with(tag, contents):
    """Writes the sample with other contents in each chunk of that tag."""
    Path("input").write_bytes(join_chunks((other, contents if other == tag else old)
                                          for other, old in read_chunks(SAMPLE.read_bytes())))


def graph_sizes(**sizes):
    return numbers(*(sizes.get(field, 0) for field in GRAPH_FIELDS))


def test_the_sample_fits_the_confinement():
    save_with(None, None)
    command = "export", "--format", "trace"
    assert confined(*command, "input", status=0).stdout == ucov(*command, SAMPLE).stdout


@pytest.mark.parametrize("sizes, cause", [
    ({"size": 16 * MIB + 1}, "larger than the format allows"),
    ({"stored_size": 0xffffffff}, "larger than the format allows"),
    ({"size": 16 * MIB}, "does not decompress to its stated size"),
    ({"size": 1}, "does not decompress to its stated size"),
    ({"stored_size": 16 * MIB}, "truncated"),
])
def test_a_chunk_with_a_wrong_size(sizes, cause):
    Path("input").write_bytes(FILE_HEADER + seal(b"HEAD", b"\0bpf\0\0", **sizes))
    check_refused("report", "input", cause)


WRONG_COUNTS = {
    "words past the limit": (b"HEAD", b"\2bpf\0" + numbers((1 << 20) + 1) + bytes(2 * MIB)),
    "words that are missing": (b"HEAD", b"\2bpf\0" + numbers(1 << 20)),
    "build id": (b"MODL", b"name\0" + numbers(65) + bytes(100)),
    "texts past the limit": (b"GRPH", graph_sizes(texts=4 * GIB + 1)),
    "texts that are missing": (b"GRPH", graph_sizes(texts=3 * GIB)),
    "rows past the limit": (b"GRPH", graph_sizes(blocks=(1 << 28) + 1)),
    "rows of a chunk": (b"BLKS", numbers(65537)),
    "column": (b"BLKS", numbers(1, HUGE)),
    "runs": (b"THRD", numbers((1 << 18) + 1) + bytes(MIB)),
    "thread": (b"THRD", numbers(1, 1 << 24, 1)),
    "run": (b"THRD", numbers(1, 0, HUGE)),
    "gaps": (b"RSLT", numbers(0, 1 << 28, 0)),
    "crashes": (b"RSLT", numbers(0, 0, 1 << 28)),
}


@pytest.mark.parametrize("name", WRONG_COUNTS)
def test_a_recording_with_a_wrong_count(name):
    save_with(*WRONG_COUNTS[name])
    check_refused("report", "input", "damaged")


def test_a_row_count_that_the_size_of_the_file_makes_likely():
    chunks = [(b"HEAD", b"\0bpf\0\0"), (b"MODL", b"name\0" + bytes(17)),
              (b"GRPH", graph_sizes(blocks=1 << 28, functions=1)),
              (b"BLKS", numbers(1, 1, 0, 1, 1, *[1, 0] * 9))]
    Path("input").write_bytes(join_chunks(chunks))
    os.truncate("input", GIB)
    check_refused("report", "input", "truncated")


def test_a_recording_that_unpacks_to_more_than_there_is_memory():
    chunks = [(b"HEAD", b"\0bpf\0\0"), (b"MODL", b"name\0" + bytes(17)),
              (b"GRPH", graph_sizes(texts=2 * GIB))]
    Path("input").write_bytes(join_chunks(chunks) + seal(b"TEXT", bytes(16 * MIB)) * 128)
    check_refused("report", "input", "out of memory")


def test_a_run_that_repeats_for_ever():
    events = numbers(2, 0, 0, 1, 0, HUGE // 4 * 4)
    chunks = {b"THRD": numbers(1, 0, len(events)), b"EVTS": events}
    Path("input").write_bytes(join_chunks((tag, chunks.get(tag, contents))
                                          for tag, contents in read_chunks(SAMPLE.read_bytes())))
    check_refused("export --format trace", "input", "damaged", stdout=subprocess.DEVNULL)


def test_a_cache_entry_that_lies_costs_only_an_analysis(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = build_bare("mixed.c")
    expected = ucov("blocks", "--json", program).stdout
    (entry,) = (tmp_path / "ucov").iterdir()
    for sizes in graph_sizes(blocks=1 << 28), graph_sizes(texts=HUGE):
        entry.write_bytes(entry.read_bytes()[:len(FILE_HEADER)] + seal(b"GRPH", sizes))
        assert confined("blocks", "--json", program, status=0).stdout == expected


@pytest.fixture
def elf():
    return ElfFile(build("finder/switches.c", "-O2", name="input"))


def header_of(elf, kind):
    return 64 + 56 * [segment.kind for segment in elf.segments].index(kind)


def test_program_headers_that_lie(elf):
    patch("input", header_of(elf, PT_LOAD) + 32, "<QQ", HUGE, HUGE)
    check_refused("blocks", "input", "a segment lies past its end")
    patch("input", 56, "<H", 0xfff0)
    check_refused("blocks", "input", "program headers are missing or cut short")


def test_tables_that_the_kernel_does_not_read_may_lie(elf):
    """Such a program can still run, so it is analysed from what is really there."""
    sections, count = struct.unpack_from("<Q12xH", elf.data, 40)
    index = next(segment for segment in elf.segments if segment.kind == PT_GNU_EH_FRAME)
    lies = [(sections + 64 * number + 32, "<Q", HUGE) for number in range(count)]
    for lie in lies:
        patch("input", *lie)
    for lie in (index.offset + 8, "<I", 0xffffffff), (60, "<H", 0xff00), (60, "<H", 0):
        patch("input", *lie)
        assert f'"{elf.entry:#x}"' in confined("blocks", "--json", "input", status=0).stdout


def test_an_elf_file_larger_than_memory(elf):
    os.truncate("input", 3 * GIB)
    check_refused("blocks", "input", "3072 MiB")


@pytest.fixture
def perf():
    return simple_file(build_bare("mixed.c"), PSB)


@pytest.mark.parametrize("offset, value", [(16, HUGE), (16, 0), (32, HUGE), (40, HUGE),
                                           (248, HUGE), (248, 65 * MIB)])
def test_a_perf_header_that_lies(perf, offset, value):
    patch(perf.save("input"), offset, "<Q", value)
    os.truncate("input", 100 * MIB)
    check_refused("decode", "input", "damaged")


def test_a_trace_buffer_that_lies_is_cut_at_the_end_of_the_file(perf):
    perf.records[-2] = perf.records[-2][:8] + struct.pack("<Q", HUGE) + perf.records[-2][16:]
    assert "input is cut short" in confined("decode", perf.save("input").name).stderr


def test_compressed_records_that_unpack_to_zeros(perf):
    perf.records.insert(0, record(COMPRESSED_TYPE, seal(b"none", bytes(16 * MIB))[24:] * 100))
    check_refused("decode", perf.save("input").name, "impossible size")


@pytest.mark.large
def test_pt_without_synchronisation_need_not_fit_in_memory(perf):
    perf.records[-2:] = [perf.records[-2][:8] + struct.pack("<Q", GIB) + perf.records[-2][16:]]
    Path("input").write_bytes(perf.as_pipe())
    os.truncate("input", 160 * MIB)
    check_refused("decode", "input", "could be decoded")


def test_a_map_file_past_the_limit(elf):
    Path("map").touch()
    os.truncate("map", GIB + 1)
    check_refused("validate input input --map", "map", "larger than 1024 MiB")


@pytest.mark.parametrize("command, cause", [
    ("report", "not a ucov recording"),
    ("blocks", "a device or pipe"),
    ("decode", "not a little-endian perf.data"),
    ("validate input input --map", "out of memory"),
])
def test_input_that_never_ends(elf, command, cause):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        check_refused(command, "/dev/stdin", cause, stdin=endless.stdout)
