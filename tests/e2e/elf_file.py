"""As much of an ELF file as the oracles need, read without ucov and without binutils."""

import struct
from pathlib import Path
from typing import NamedTuple

PT_LOAD, PT_INTERP, PF_X, SHT_SYMTAB = 1, 3, 1, 2
MACHINES = {62: "x86_64", 183: "aarch64"}


def machine_of(path: str | Path) -> str:
    with open(path, "rb") as file:
        return MACHINES[file.read(20)[18]]


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    size: int


class ElfFile:
    def __init__(self, path: str | Path) -> None:
        self.data = Path(path).read_bytes()
        self.machine = MACHINES[self.data[18]]
        self.entry, table = struct.unpack_from("<QQ", self.data, 24)
        size, count = struct.unpack_from("<HH", self.data, 54)
        self.segments = [
            Segment(*struct.unpack_from("<IIQQQQ", self.data, table + index * size))
            for index in range(count)
        ]
        self.code = [part for part in self.segments if part.kind == PT_LOAD and part.flags & PF_X]

    def address(self, offset: int) -> int:
        """The ELF address of the code at that file offset."""
        part = next(part for part in self.code if offset < part.offset + part.size)
        return offset - part.offset + part.address

    def offset(self, address: int) -> int:
        part = next(part for part in self.code if address < part.address + part.size)
        return address - part.address + part.offset

    def interpreter(self) -> str | None:
        for part in self.segments:
            if part.kind == PT_INTERP:
                return self.text(part.offset)
        return None

    def text(self, offset: int) -> str:
        return self.data[offset:self.data.index(b"\0", offset)].decode()

    def symbols(self) -> dict[str, int]:
        (table,) = struct.unpack_from("<Q", self.data, 40)
        size, count = struct.unpack_from("<HH", self.data, 58)
        sections = [
            struct.unpack_from("<4xI16xQQI", self.data, table + index * size)
            for index in range(count)
        ]
        return {
            self.text(sections[names][1] + name): value
            for kind, start, length, names in sections if kind == SHT_SYMTAB
            for name, value in struct.iter_unpack("<I4xQ8x", self.data[start:start + length])
            if value
        }
