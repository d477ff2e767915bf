"""Writes seeds/NAME for each fuzzer, and the programs/ that inputs refer to, where it is run."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from aarch64 import cross_build
from branch_paths import PtEncoder, build_bare, encode_bts, taken_branches, true_path
from chunk_file import Chunk, read_chunks
from elf_file import ElfFile
from harness import ROOT, build, private_copy, run, symbols
from perf_file import COMPRESSED_TYPE, PID, PerfFile, record, simple_file

SMALL = "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,common-page-size=16"
KERNEL_TEXT = 0xffffffff81000000
NOP, JUMP = b"\x0f\x1f\x44\0\0", b"\xe9\3\0\0\0"  # what its jump label can hold
TABLES = b"BLKS EDGE FUNC UNEX SIGN REFS LINE".split()
ONE_RANGE = b"\1\1\x10\1\x08"  # a row, and two columns of one byte
SAMPLES = sorted((ROOT / "tests" / "samples").glob("*/*.data"))

Seeds = Iterator[bytes]


def go_table(text: int) -> bytes:
    """Go's table for one function. A real Go program is too large to mutate."""
    header = b"\xf1\xff\xff\xff\0\0\1\x08" + struct.pack("<8Q", 1, 0, text, 72, 0, 0, 0, 82)
    return header + b"main.main\0" + struct.pack("<5I", 0, 12, 16, 0, 0)


def elf() -> Seeds:
    for source, *flags in [
        ("finder/switches.c", "-O2", "-s", "-Wl,-z,pack-relative-relocs"),
        ("finder/switches.c", "-Os", "-fno-pie", "-no-pie", "-fcf-protection"),
        ("finder/shapes.s", "-Wa,--defsym,UNWIND=1"),
        ("finder/shapes.s", "-no-pie", "-s"),
        ("finder/text_relocation.s", "-pie", "-Wl,-z,notext"),
        ("behaviours/data_in_text.s", "-shared", "-nostdlib"),
        ("behaviours/exceptions.cpp", "-O2", "-s", "-lstdc++"),
    ]:
        yield build(source, SMALL, *flags, name="seed").read_bytes()
    yield cross_build("finder/switches.c", SMALL, "-O2", "-s", name="seed").read_bytes()
    yield cross_build("aarch64/shapes.s", SMALL, "-Wa,--defsym,UNWIND=1", name="seed").read_bytes()
    program = build_bare("mixed.c", SMALL, "-g", name="seed")
    yield program.read_bytes()
    without_sections = bytearray(program.read_bytes())
    without_sections[40:48], without_sections[60:64] = bytes(8), bytes(4)
    yield without_sections + go_table(ElfFile(program).entry)


def plain(chunks: list[Chunk]) -> bytes:
    """The form that fuzz_chunk_file() seals."""
    return b"".join(b"<chunk>" + tag + contents for tag, contents in chunks)


def with_tables(chunks: list[Chunk], tables: dict[bytes, bytes]) -> list[Chunk]:
    """Replaces tables along with their row counts: two changes that no mutation makes at once."""
    tags = [tag for tag, _ in chunks]
    start, end = tags.index(b"GRPH"), tags.index(b"LINE") + 1
    graph = dict(chunks[start:end]) | tables
    fields = re.findall(rb"[\x80-\xff]*[\0-\x7f]", graph[b"GRPH"])
    for index, tag in enumerate(TABLES, -len(TABLES)):
        if tag in tables:
            fields[index] = tables[tag][:1] or b"\0"
    graph[b"GRPH"] = b"".join(fields)
    kept = [(tag, graph[tag]) for tag in [b"GRPH", b"TEXT", *TABLES] if graph.get(tag)]
    return chunks[:start] + kept + [chunk for chunk in chunks[end:] if chunk[0] not in tables]


def recording() -> Seeds:
    private_copy(SAMPLES[0], "sample.data")
    for sample in SAMPLES:
        chunks = read_chunks(sample.read_bytes())
        tags = [tag for tag, _ in chunks]
        yield sample.read_bytes()
        yield plain(chunks)
        yield plain(chunks[:tags.index(b"RSLT")])
        # With another identity, a diff has to match the blocks.
        rebuilt = [(tag, contents[:-1] + b"?" if tag == b"MODL" else contents)
                   for tag, contents in chunks]
        for rows in [{b"LINE": b""}, {b"REFS": b""}, {b"SIGN": b""}, {b"UNEX": ONE_RANGE},
                     dict.fromkeys([*TABLES, b"COVR"], b"")]:
            yield plain(with_tables(rebuilt, rows))


def cache() -> Seeds:
    chunks = with_tables(read_chunks(SAMPLES[0].read_bytes()), {b"UNEX": ONE_RANGE})
    tags = [tag for tag, _ in chunks]
    yield plain(chunks[tags.index(b"GRPH"):tags.index(b"LINE") + 1])


def stored_frame(data: bytes) -> bytes:
    """A zstd frame that holds its bytes as they are, without a checksum, to be mutated."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + struct.pack("<I", len(data) << 3 | 1)[:3] + data


def perf() -> Seeds:
    program = build_bare("mixed.c")
    kernel = build_bare("kernel.s", f"-Wl,-Ttext={KERNEL_TEXT:#x}", "-Wa,--defsym,TABLE=1")
    yield from perf_of_patched_kernel(kernel)
    path = true_path(program)[:400]
    traces = {"pt": PtEncoder(period=64).follow(path).finish(),
              "bts": encode_bts(taken_branches(path)[:60])}
    for kind, trace in traces.items():
        file = simple_file(program, trace, kind)
        yield file.save().read_bytes()
        side = b"".join(file.records[:-2])
        file.records[:-2] = [record(COMPRESSED_TYPE, stored_frame(side))]
        yield file.as_pipe()

    for kind, snapshot in ("pt", False), ("pt", True), ("bts", False):
        file = PerfFile(kind, timed=True, per_cpu=kind == "pt", snapshot=snapshot, kernel=True)
        file.map_kernel(kernel, KERNEL_TEXT)
        file.exec(time=1)
        file.map(program, in_header=True, time=2)
        file.map_range("//anon", 0x500000, 0x1000, time=2)
        file.fork(PID + 1, time=4)
        file.switch(PID, 0, 5)
        encoder = PtEncoder(defer=True)
        encoder.time = 10
        encoder.follow(path, 0, 100).interrupt(path[100].address, KERNEL_TEXT)
        encoder.tick(20)
        encoder.overflow(path[120].address)
        calls = [(path[0].address, KERNEL_TEXT), (KERNEL_TEXT + 8, path[0].address)]
        file.trace(encoder.follow(path, 120, 200).finish() if kind == "pt" else
                   encode_bts(calls) + traces[kind][:480])
        file.truncate()
        file.switch(PID, 0, 30, out=True)
        file.switch(PID + 1, 0, 31)
        file.trace(traces[kind][:240])
        file.exit(time=40)
        yield file.save().read_bytes()


def perf_of_patched_kernel(kernel: Path) -> Seeds:
    program = build_bare("kernel.s", name="unpatched")
    path = true_path(program, KERNEL_TEXT - symbols(program)["_text"])
    encoder = PtEncoder()
    encoder.time = 10
    traces = {"pt": encoder.follow(path).finish(), "bts": encode_bts(taken_branches(path))}
    for kind, trace in traces.items():
        file = PerfFile(kind, timed=True, kernel=True)
        file.map_kernel(kernel, KERNEL_TEXT)
        file.poke(symbols(kernel)["site"], JUMP, NOP, time=5)
        file.poke(symbols(kernel)["site"], NOP, JUMP, time=20)
        file.trace(trace)
        yield file.save().read_bytes()


def bolt() -> Seeds:
    original = build("validate/workload.c", "-O2", "-Wl,--emit-relocs", name="original")
    for flags in "--split-functions --split-strategy=random2", "--reorder-blocks=reverse":
        run("llvm-bolt-19", original, "-o", "rewritten", "--enable-bat", *flags.split())
        run("objcopy", "--dump-section", ".note.bolt_bat=seed", "rewritten", os.devnull)
        yield Path("seed").read_bytes()


def map_file() -> Seeds:
    addresses = sorted(symbols(Path("original")).values())[-4:]
    yield "".join(f"{address:x} {address + 16:#x} # moved\n" for address in addresses).encode()
    for encoding in "utf-8", "utf-16-le", "utf-16-be":
        yield '\ufeffnew,old\r\n"0x1139";\xa01140\r\n// the end\r'.encode(encoding)


def main() -> None:
    top = Path.cwd()
    Path("programs").mkdir(exist_ok=True)
    os.chdir("programs")
    for name, seeds in {"elf": elf, "recording": recording, "cache": cache, "perf": perf,
                        "bolt": bolt, "map": map_file}.items():
        folder = top / "seeds" / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
