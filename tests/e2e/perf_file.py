"""Writes perf.data files that stock perf accepts, and asks perf and ucov what they hold."""

import re
import struct
import subprocess

from pathlib import Path

from elf_file import ElfFile
from harness import run, ucov

PID, NOBODY, EVENT_TYPE, EVENT_ID = 100, 0xffffffff, 8, 1
KERNEL, USER = 1, 2
SAMPLE_IP_TID_IDENTIFIER, SAMPLE_TIME_CPU = 0x10003, 0x84
COMPRESSED_TYPE = 81


def padded(data: bytes, alignment: int = 8) -> bytes:
    return data + bytes(-len(data) % alignment)


def text(value: object) -> bytes:
    return padded(str(value).encode() + b"\0")


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id(file: Path) -> bytes:
    match = re.search(r"Build ID: (\w+)", run("readelf", "-n", file).stdout)
    assert match
    return bytes.fromhex(match[1])


class PerfFile:
    """With `timed`, a tick of the time-stamp counter is one nanosecond."""

    def __init__(self, kind: str = "pt", compress: bool = True, timed: bool = False,
                 per_cpu: bool = False, snapshot: bool = False, kernel: bool = False,
                 cpuid: str = "GenuineIntel,6,94,3") -> None:
        self.kind, self.timed, self.per_cpu, self.snapshot = kind, timed, per_cpu, snapshot
        self.kernel, self.cpuid = kernel, cpuid
        self.config = 0x2001 | (0 if compress else 0x800) | (0x400 if timed else 0)
        self.crystal = 0, 0  # the counter's rate over the crystal's, as a fraction
        self.records: list[bytes] = []
        self.build_ids: list[bytes] = []
        self.command = ["perf", "record"]
        self.positions: dict[int, int] = {}

    def add(self, kind: int, body: bytes, misc: int = USER, pid: int = PID, tid: int = 0,
            time: int = 0, cpu: int = 0) -> None:
        trailer = struct.pack("<II", pid, tid or pid)
        trailer += struct.pack("<QQ", time, cpu) if self.timed else b""
        self.records.append(record(kind, body + trailer + struct.pack("<Q", EVENT_ID), misc))

    def name_build_id(self, name: object, identifier: bytes, misc: int = USER) -> None:
        body = struct.pack("<i20sI", -1, identifier, len(identifier)) + text(name)
        self.build_ids.append(record(67, body, misc | 0x8000))

    def map_range(self, name: object, start: int, size: int, offset: int = 0,
                  identifier: bytes = b"", protection: int = 5, pid: int = PID,
                  time: int = 0) -> None:
        body = struct.pack("<IIQQQI20sII", pid, pid, start, size, offset, len(identifier),
                           identifier, protection, 2)
        self.add(10, body + text(name), USER | (0x4000 if identifier else 0), pid, time=time)

    def map(self, file: Path, bias: int = 0, name: object = "", in_header: bool = False,
            protection: int = 5, pid: int = PID, time: int = 0) -> None:
        """Maps a file's code, with its build id in the record or else in the header."""
        if in_header:
            self.name_build_id(name or file, build_id(file))
        for part in ElfFile(file).code:
            slack = part.address % 4096
            self.map_range(name or file, part.address - slack + bias,
                           (part.size + slack + 4095) // 4096 * 4096, part.offset - slack,
                           b"" if in_header else build_id(file), protection, pid, time)

    def map_kernel(self, vmlinux: Path, text_address: int, size: int = 0x1000) -> None:
        self.name_build_id("[kernel.kallsyms]", build_id(vmlinux), KERNEL)
        body = struct.pack("<IIQQQ", NOBODY, 0, text_address, size, text_address)
        self.add(1, body + text("[kernel.kallsyms]_text"), KERNEL, NOBODY)

    def exec(self, pid: int = PID, time: int = 0) -> None:
        self.add(3, struct.pack("<II", pid, pid) + text("test"), 0x2000, pid, time=time)

    def fork(self, pid: int, tid: int = 0, time: int = 0) -> None:
        self.add(7, struct.pack("<IIIIQ", pid, PID, tid or pid, PID, time), time=time)

    def exit(self, pid: int = PID, time: int = 0) -> None:
        self.add(4, struct.pack("<IIIIQ", pid, pid, pid, pid, time), pid=pid, time=time)

    def switch(self, pid: int, cpu: int, time: int, out: bool = False) -> None:
        self.add(14, b"", 0x2000 if out else 0, pid, time=time, cpu=cpu)

    def poke(self, address: int, old: bytes, new: bytes, time: int) -> None:
        body = padded(struct.pack("<QHH", address, len(old), len(new)) + old + new)
        self.add(20, body, KERNEL, time=time)

    def truncate(self, index: int = 0) -> None:
        """Says that the kernel dropped trace after what the stream has so far."""
        self.add(11, struct.pack("<QQQ", 0, self.positions[index], 1), cpu=index)

    def trace(self, data: bytes, index: int = 0, tid: int = PID) -> None:
        """Adds a buffer to the stream of a thread or, if `per_cpu`, of the CPU `index`."""
        position = self.positions.get(index, 0)
        self.positions[index] = position + len(data)
        header = struct.pack("<QQQIIII", len(padded(data)), position, 1, index, tid,
                             index if self.per_cpu else NOBODY, 0)
        self.records.append(record(71, header) + padded(data))

    def attribute(self) -> bytes:
        sample_type = SAMPLE_IP_TID_IDENTIFIER | (SAMPLE_TIME_CPU if self.timed else 0)
        flags = 1 << 18 | (0 if self.kernel else 1 << 5) | self.per_cpu << 26
        return struct.pack("<IIQQQQQ80x", EVENT_TYPE, 128, self.config, 1, sample_type, 0, flags)

    def description(self) -> bytes:
        words = [EVENT_TYPE, 0, 1, 0, self.timed]
        if self.kind == "pt":
            words += [0x400, 0x800, 2 * self.per_cpu, self.snapshot, self.per_cpu]
            words += [0x200, 0x3c000, *self.crystal] if any(self.crystal) else []
        else:
            words.append(self.snapshot)
        return record(70, struct.pack(f"<{len(words) + 1}Q", 1 + (self.kind != "pt"), *words))

    def features(self) -> dict[int, bytes]:
        cpuid, *words = (struct.pack("<I", len(text(word))) + text(word)
                         for word in (self.cpuid, *self.command))
        return {2: b"".join(self.build_ids), 9: cpuid,
                11: struct.pack("<I", len(words)) + b"".join(words), 18: bytes(8)}

    def compress_side_records(self, piece_size: int = 50) -> None:
        """As `perf record -z` does, but cut so finely that records straddle the pieces."""
        traces = [part for part in self.records if part[0] == 71]
        packed = subprocess.run(["zstd", "-c"], check=True, capture_output=True, input=b"".join(
            part for part in self.records if part[0] != 71)).stdout
        self.records = [record(COMPRESSED_TYPE, packed[start:start + piece_size])
                        for start in range(0, len(packed), piece_size)] + traces

    def as_pipe(self) -> bytes:
        return b"".join([b"PERFILE2", struct.pack("<Q", 16),
                         record(64, self.attribute() + struct.pack("<Q", EVENT_ID)),
                         record(80, struct.pack("<Q", 9) + self.features()[9]), *self.build_ids,
                         self.description(), *self.records])

    def save(self, name: str | Path = "perf.data") -> Path:
        data, features = self.description() + b"".join(self.records), self.features()
        attributes = self.attribute() + struct.pack("<QQ", 104, 8)
        start = 112 + len(attributes)
        header = b"PERFILE2" + struct.pack("<12Q", 104, len(attributes), 112, len(attributes),
                                           start, len(data), 0, 0,
                                           sum(1 << bit for bit in features), 0, 0, 0)
        table, offset = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table += struct.pack("<QQ", offset, len(body))
            offset += len(body)
        Path(name).write_bytes(b"".join([header, struct.pack("<Q", EVENT_ID), attributes, data,
                                         table, *features.values()]))
        return Path(name)


def simple_file(program: Path, trace: bytes, kind: str = "pt", compress: bool = True) -> PerfFile:
    """One thread of a program that is not position-independent."""
    file = PerfFile(kind, compress)
    file.exec()
    file.map(program)
    file.trace(trace)
    file.exit()
    return file


def perf_branches(file: object = "perf.data", *options: object) -> dict[int, list[tuple[int, int]]]:
    """Each thread's taken branches, according to stock perf."""
    output = run("perf", "script", "-f", "-i", file, "--itrace=b", "-F", "tid,ip,addr", *options)
    threads: dict[int, list[tuple[int, int]]] = {}
    for tid, source, _, target in map(str.split, output.stdout.splitlines()):
        threads.setdefault(int(tid), []).append((int(source, 16), int(target, 16)))
    return threads


def decode_stats(*arguments: object, status: int = 0) -> dict[str, int]:
    lines = ucov("decode", "--stats", *arguments, status=status).stdout.splitlines()
    return {name.strip(): int(count) for name, count in (line.rsplit(" ", 1) for line in lines)}


def decoded_blocks() -> dict[int, list[tuple[str, int]]]:
    """Each thread's blocks in ucov.data, as file name and address."""
    threads: dict[int, list[tuple[str, int]]] = {}
    lines = ucov("export", "--format", "trace").stdout.splitlines()
    for thread, name, address in map(str.split, lines):
        threads.setdefault(int(thread), []).append((name, int(address, 16)))
    return threads
