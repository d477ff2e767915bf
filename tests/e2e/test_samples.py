"""Released recordings stay readable, and docs/formats.md is enough to read them."""

import ctypes
import io
import json
import struct

import pytest

from harness import ROOT, export, ucov

SAMPLES = ROOT / "tests" / "samples" / "v1"
MODES = ["hit", "count", "trace"]


def assert_holds(actual, pinned):
    """Later versions may add fields."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert_holds(actual[key], value)
    elif isinstance(pinned, list):
        for pair in zip(actual, pinned, strict=True):
            assert_holds(*pair)
    else:
        assert actual == pinned


def pinned_json(mode):
    return json.loads((SAMPLES / f"{mode}.json").read_text())


@pytest.mark.parametrize("mode", [*MODES, "aarch64"])
def test_sample_exports_as_it_did(mode):
    assert_holds(export(SAMPLES / f"{mode}.data"), pinned_json(mode))
    assert "sample.c" in ucov("report", "--by", "file", SAMPLES / f"{mode}.data").stdout


def test_sample_without_line_table_gives_the_first_line_of_each_block():
    result = ucov("export", "--format", "lcov", SAMPLES / "count.data")
    assert "FNDA:1,main" in result.stdout and "only the first line" in result.stderr


def test_sample_with_line_table_exports_as_it_did():
    result = ucov("export", "--format", "lcov", SAMPLES / "lines.data")
    assert result.stdout == (SAMPLES / "lines.info").read_text()


def test_sample_trace_exports_as_it_did():
    result = ucov("export", "--format", "trace", "--events", SAMPLES / "trace.data")
    assert result.stdout == (SAMPLES / "trace.txt").read_text()


class Values(io.BytesIO):
    def number(self, signed=False):
        value = shift = 0
        while True:
            (byte,) = self.read(1)
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift if signed and byte & 0x40 else 0)


def xxh3(data, seed=0):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))


def chunks_of(path):
    file, chain = Values(path.read_bytes()), 0
    assert file.read(12) == bytes.fromhex("89 75 63 6f 76 0d 0a 1a 01 00 00 00")
    while header := file.read(24):
        tag, stored_size, size, check, checksum = struct.unpack("<4sIIIQ", header)
        stored, contents = file.read(stored_size), ctypes.create_string_buffer(size)
        assert (check, checksum) == (xxh3(header[:12]) % 2**32, xxh3(stored))
        assert size == ctypes.CDLL("libzstd.so.1").ZSTD_decompress(
            contents, ctypes.c_size_t(size), stored, ctypes.c_size_t(stored_size))
        assert tag != b"DONE" or contents.raw == struct.pack("<Q", chain)
        chain = xxh3(header, chain)
        yield tag.decode(), Values(contents.raw)


def blocks_in(run):
    """Decodes one thread's run of a trace that has one module."""
    slots, block = {}, 0
    field_counts = {1: 3, 2: 1, 4: 1, 5: 1, 6: 1, 8: 1}
    while True:
        repeats, step = divmod(run.number(), 4)
        for _ in range(repeats):
            yield (block := slots.setdefault(block % 16384, [block + 1, block + 2])[0])
        if step < 2:
            slot = slots.setdefault(block % 16384, [block + 1, block + 2])
            block = block + run.number(signed=True) if step else slot[1]
            slot[:] = block, slot[0]
            yield block
        elif step == 2:
            assert run.number() == 0
            yield (block := run.number())
        elif kind := run.number():
            for _ in range(field_counts.get(kind, 0)):
                run.number()
        else:
            return


def test_reader_written_from_the_documentation_agrees():
    addresses, lines = [], []
    for tag, contents in chunks_of(SAMPLES / "trace.data"):
        if tag == "BLKS":
            rows, end = contents.number(), 0
            distances, sizes = (Values(contents.read(contents.number())) for _ in range(2))
            for _ in range(rows):
                addresses.append(end + distances.number(signed=True))
                end = addresses[-1] + sizes.number()
        elif tag == "THRD":
            runs = [(contents.number(True), contents.number()) for _ in range(contents.number())]
        elif tag == "EVTS":
            thread = 0
            for delta, size in runs:
                thread += delta
                lines += [f"{thread} sample {addresses[block]:#x}"
                          for block in blocks_in(Values(contents.read(size)))]
    pinned = (SAMPLES / "trace.txt").read_text().splitlines()
    assert lines == [line for line in pinned if line[0] != "#"] != []
    (module,) = pinned_json("trace")["modules"]
    assert list(map(hex, addresses)) == [block["addr"] for block in module["blocks"]]
