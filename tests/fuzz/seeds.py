"""Writes seeds/NAME for each fuzzer, and the programs/ that inputs refer to, where it is run."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from aarch64 import cross_build
from branch_paths import PtEncoder, Steps, build_bare, encode_bts, taken_branches, true_path
from chunk_file import Chunk, numbers, read_chunks
from elf_file import ElfFile
from harness import ROOT, build, private_copy, run, symbols
from perf_file import COMPRESSED_TYPE, PID, PerfFile, record, simple_file

SMALL = "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,common-page-size=16"
KERNEL_TEXT = 0xffffffff81000000
NOP, JUMP = b"\x0f\x1f\x44\0\0", b"\xe9\3\0\0\0"  # what its jump label can hold
TABLES = b"BLKS EDGE FUNC UNEX SIGN REFS LINE".split()
ONE_RANGE = b"\1\1\x10\1\x08"  # a row, and two columns of one byte
SAMPLE_FOLDER = ROOT / "tests" / "samples"
SAMPLES = sorted(SAMPLE_FOLDER.glob("*/*.data"))
# One PT packet of each kind that says nothing of control flow.
PT_NOTES = bytes.fromhex("fb ff0d04 02030d00 02c80d0d0d0d0d 02c3880d0d0d0d0d0d0d0d 02220d0d 0262 "
                         "02c20d0d0d0d0d0d0d0d 02a20d0d0d0d0d 02120d0d0d0d 0253000d0d0d0d0d0d0d0d "
                         "02130200 d9000d 0243000000000000 0263000c0d0d0d0d0d0d0d0d0233")
RING_START, CURSOR = 1 << 16, 16  # offsets in an area of the detour engine

Seeds = Iterator[bytes]


def go_table(text: int) -> bytes:
    """Go's table for one function. A real Go program is too large to mutate."""
    header = b"\xf1\xff\xff\xff\0\0\1\x08" + struct.pack("<8Q", 1, 0, text, 72, 0, 0, 0, 82)
    return header + b"main.main\0" + struct.pack("<5I", 0, 12, 16, 0, 0)


def e9patch_loader() -> bytes:
    """With one mapping. It lies where elf_fuzzer.c puts bare code."""
    return b"E9PATCH\0" + struct.pack("<4Q4I3I", 0x10078, 0, 0, 0, 1, 0, 56, 56, 16, 0, 1 << 30 | 1)


def bare_code() -> Seeds:
    """The first byte is the architecture, plus 2 for position-independent code."""
    flags = "-O2", "-Wl,--unresolved-symbols=ignore-all"  # they never run
    programs = [build(source, *flags, name=f"x86{number}") for number, source in enumerate([
        "record/odd_instructions.s", "finder/shapes.s", "fuzz/riddles.c", "exports/pointers.c",
        "behaviours/conditions.c"])]
    programs += [cross_build(source, *flags, name=f"arm{number}") for number, source in enumerate([
        "finder/switches.c", "aarch64/shapes.s", "aarch64/swaps.c"])]
    for program in programs:
        file = ElfFile(program)
        starts = sorted({address for name, address in symbols(program).items()
                         for part in file.code if 0 <= address - part.address < part.size})
        for start in starts[::2]:
            form = (file.machine == "aarch64") + (start >> 4 & 2)
            yield bytes([form]) + file.data[file.offset(start):][:200]
    yield b"\0" + e9patch_loader()


def elf() -> Seeds:
    yield from bare_code()
    for source, *flags in [
        ("finder/switches.c", "-O2", "-s", "-Wl,-z,pack-relative-relocs"),
        ("finder/switches.c", "-Os", "-fno-pie", "-no-pie", "-fcf-protection"),
        ("finder/shapes.s", "-Wa,--defsym,UNWIND=1"),
        ("finder/shapes.s", "-no-pie", "-s"),
        ("finder/text_relocation.s", "-pie", "-Wl,-z,notext"),
        ("finder/restartable.c", "-O2", "-s"),
        ("behaviours/data_in_text.s", "-shared", "-nostdlib"),
        ("behaviours/exceptions.cpp", "-O2", "-s", "-lstdc++"),
    ]:
        yield build(source, SMALL, *flags, name="seed").read_bytes()
    yield cross_build("finder/switches.c", SMALL, "-O2", "-s", name="seed").read_bytes()
    yield cross_build("aarch64/shapes.s", SMALL, "-Wa,--defsym,UNWIND=1", name="seed").read_bytes()
    program = build(SAMPLE_FOLDER / "sample.c", SMALL, "-g", "-ffunction-sections",
                    "-Wl,--gc-sections,--entry=handle", "-nostartfiles", name="seed")
    yield program.read_bytes()
    run("objcopy", "--compress-debug-sections=zstd", program)
    yield program.read_bytes()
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


def marked_source() -> bytes:
    """The samples' source, with each kind of mark. Comments do not make it another file."""
    lines = (SAMPLE_FOLDER / "sample.c").read_bytes().split(b"\n")
    for number, mark in {11: b"LINE", 16: b"BR_LINE", 17: b"BR_START", 19: b"BR_STOP",
                         27: b"START", 29: b"STOP", 31: b"START"}.items():
        lines[number - 1] += b" // LCOV_EXCL_" + mark
    return b"\n".join(lines)


def source() -> Seeds:
    private_copy(SAMPLE_FOLDER / "v1" / "aarch64.data", "unhashed.data")
    yield marked_source()
    yield marked_source() + (SAMPLE_FOLDER / "sample.c").read_bytes().replace(b"sink", b"drain", 2)
    yield '\ufeff\tputs("/* \\" */"); /* \u202e\x1b */ \'"\' \\\r\na/./../../b//c/\n'.encode()


def with_pairs_and_engines(chunks: list[Chunk]) -> list[Chunk]:
    """No sample has these optional chunks."""
    end = 1 + max(index for index, (tag, _) in enumerate(chunks) if tag in (b"COVR", b"srcs"))
    added = [(b"pair", numbers(2, 0x11e9, 0x1189, 3, 0, 16, 1)), (b"engs", b"bpf,detour\0")]
    return chunks[:end] + added + chunks[end:]


def recording() -> Seeds:
    private_copy(SAMPLE_FOLDER / "v1" / "lines.data", "sample.data")
    build(SAMPLE_FOLDER / "sample.c", "-O1", "-pthread", "-Wl,-z,now")
    Path("sample.c").write_bytes(marked_source())
    for sample in SAMPLES:
        chunks = read_chunks(sample.read_bytes())
        tags = [tag for tag, _ in chunks]
        yield sample.read_bytes()
        yield plain(chunks)
        yield plain(with_pairs_and_engines(chunks))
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
    kcore = build_bare("kernel.s", SMALL, "-s", f"-Wl,-Ttext={KERNEL_TEXT:#x}", name="seed")
    kallsyms = b"%x T _text\n%x t poll\t[ext4]\n" % (KERNEL_TEXT, KERNEL_TEXT + 5)
    yield kcore.read_bytes() + b"\0" + kallsyms
    path = true_path(program)[:400]
    yield from perf_of_rare_packets(program, path)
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


def perf_of_rare_packets(program: Path, path: Steps) -> Seeds:
    file, encoder = PerfFile(timed=True), PtEncoder(period=100)
    file.config |= 1 << 31  # events
    file.crystal = 2, 1
    file.map(program, time=1)
    encoder.time = 1000
    encoder.follow(path, 0, 100).flush()
    encoder.data += b"\x02\x73" + bytes(5) + b"\x59\x64\x59\xc8" + PT_NOTES
    file.trace(encoder.follow(path, 100).finish())
    yield file.save().read_bytes()
    # Long enough to be cut into parts. Padding keeps it quick.
    trace = PtEncoder(period=64).follow(path).finish()
    yield simple_file(program, trace + bytes(8 << 10) + trace).save().read_bytes()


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
    """A whole file of an even size stands for the original, and of an odd one for the other."""
    original = build("validate/workload.c", "-O2", "-Wl,--emit-relocs", name="original")
    yield original.read_bytes()
    for flags in "--split-functions --split-strategy=random2", "--reorder-blocks=reverse":
        run("llvm-bolt-19", original, "-o", "rewritten", "--enable-bat", "--no-huge-pages",
            *flags.split())
        run("objcopy", "--dump-section", ".note.bolt_bat=seed", "rewritten", os.devnull)
        yield Path("seed").read_bytes()
        whole = Path("rewritten").read_bytes()
        yield whole.ljust(len(whole) | 1, b"\0")


def map_file() -> Seeds:
    addresses = sorted(symbols(Path("original")).values())[-4:]
    yield "".join(f"{address:x} {address + 16:#x} # moved\n" for address in addresses).encode()
    yield b"name original rewritten\n" + b"main 1139 1141\n" * 4
    for encoding in "utf-8", "utf-16-le", "utf-16-be":
        yield '\ufeffnew,old\r\n"0x1139";\xa01140\r\n// the end\r'.encode(encoding)


def area_writes(*writes: tuple[int, bytes]) -> bytes:
    """The form that write_area() of target_fuzzer.c reads."""
    return b"".join(struct.pack("<I", len(data) << 24 | offset) + data for offset, data in writes)


def target() -> Seeds:
    """The first byte is the enum part of target_fuzzer.c."""
    at = symbols(build_bare("mixed.c", "-g", name="target"))
    yield b"\0" + b"400000-401000 r-xp 00001000 fe:01 77    /a b (deleted)\n70-80 rw-s 0 0:0 0\n"
    for name in "status", "auxv":
        yield b"\0" + Path("/proc/self", name).read_bytes()
    returns = b"".join(struct.pack("<Q", address + 5) for address in sorted(at.values()))
    for pointer in 0, at["_start"], *sorted(at.values())[:3]:
        yield b"\1" + struct.pack("<Q", pointer) + returns

    page, ring_end = os.sysconf("SC_PAGE_SIZE"), 5 * RING_START
    yield b"\2" + area_writes((page, b"\1\0\1\1" * 8))
    slots = [(page + 16 * index, struct.pack("<qQ", ~index, 2)) for index in range(0, 400, 40)]
    yield b"\3" + area_writes(*slots, (page + (1 << 19), struct.pack("<16Q", *range(16))))
    words = struct.pack("<3IQI", 1, 2, 1 << 31 | 3, 0x7ffc0000, 4)
    moves = [(CURSOR, struct.pack("<I", cursor))
             for cursor in (RING_START + len(words), ring_end - 8, RING_START + 4)]
    yield b"\4" + area_writes((RING_START, words), moves[0])
    yield b"\4" + area_writes(moves[1], (0, b""), (ring_end - 8, b"\xff" * 4), moves[2])


def main() -> None:
    top = Path.cwd()
    Path("programs").mkdir(exist_ok=True)
    os.chdir("programs")
    for name, seeds in {"elf": elf, "recording": recording, "cache": cache, "perf": perf,
                        "bolt": bolt, "map": map_file, "source": source,
                        "target": target}.items():
        folder = top / "seeds" / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
