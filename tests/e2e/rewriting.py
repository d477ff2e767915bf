"""Rewrites for `ucov validate` to judge: BOLT's, and faults whose effect qemu-user decides."""

import contextlib
import functools
import json
import os
import random
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from elf_file import PT_LOAD, ElfFile
from harness import private_copy, run, ucov

TEXT = "the quick brown fox 1234 jumps over the lazy dog and 9876 quiet owls ate the fox\n"
STATUSES = {"same": 0, "differs": 1, "inconclusive": 2}
LAYOUT = ["--reorder-blocks=ext-tsp", "--reorder-functions=cdsort", "--split-functions",
          "--split-all-cold"]
BOLT = os.path.realpath(shutil.which("llvm-bolt-19") or "llvm-bolt-19")  # beside its run time
QEMU_BASE = 0x4000000000  # where qemu-user loads a position-independent program
ET_DYN = 3


def validate(*arguments: object, **options: Any) -> Any:
    result = ucov("validate", "--json", *arguments, status=None, **options)
    assert result.stdout, result.stderr
    answer = json.loads(result.stdout)
    assert result.returncode == STATUSES[answer["verdict"]]
    return answer


def bolt(program: Path, name: str, *flags: str, text: str = TEXT,
         arguments: Sequence[object] = ()) -> tuple[Path, str]:
    """Optimises a program for the given run. Gives the result and BOLT's log.

    The program that took the profile stays, as `instrumented`.
    """
    profile = program.with_suffix(".fdata")
    if not profile.exists():
        run(BOLT, program, "-o", "instrumented", "--instrument",
            f"--instrumentation-file={profile}")
        run("./instrumented", *arguments, input=text)
    log = run(BOLT, program, "-o", name, f"--data={profile}", *LAYOUT, *flags).stdout
    return Path.cwd() / name, log


class Instruction(NamedTuple):
    address: int
    code: bytes
    text: str
    function: str

    @property
    def is_branch(self) -> bool:
        return self.code[0] & 0xf0 == 0x70 or (self.code[0] == 0x0f and self.code[1] >> 4 == 8)

    @property
    def is_jump(self) -> bool:
        return self.code[0] in (0xe9, 0xeb)

    @property
    def is_layout(self) -> bool:
        return self.is_jump or "nop" in self.text or self.text.startswith("xchg   %ax,%ax")

    @property
    def is_transfer(self) -> bool:
        return bool(re.match(r"(notrack |bnd |repz )?(j|call|ret)", self.text))


def disassemble(program: Path) -> dict[int, Instruction]:
    """According to objdump. A cold part counts as its function."""
    listing, function = {}, ""
    for line in run("objdump", "-d", "--insn-width=15", program).stdout.splitlines():
        if found := re.match(r"\w+ <(.+?)(\.cold[.\d]*)?>:", line):
            function = found[1]
        elif found := re.match(r" +(\w+):\t([\w ]+)\t(.*)", line):
            address = int(found[1], 16)
            listing[address] = Instruction(address, bytes.fromhex(found[2]), found[3], function)
    return listing


@dataclass
class Fault:
    kind: str
    site: Instruction  # the transfer that goes wrong
    patches: dict[int, bytes]  # by address

    def apply(self, program: Path, name: str = "faulty") -> Path:
        elf, copy = ElfFile(program), private_copy(program, name)
        image = bytearray(elf.data)
        for address, patch in self.patches.items():
            offset = file_offset(elf, address)
            image[offset:offset + len(patch)] = patch
        copy.write_bytes(image)
        return copy


def file_offset(elf: ElfFile, address: int) -> int:
    return next(address - part.address + part.offset for part in elf.segments
                if part.kind == PT_LOAD and 0 <= address - part.address < part.size)


def flip(site: Instruction) -> Fault:
    index = site.code[0] == 0x0f
    return Fault("flipped condition", site, {site.address + index: bytes([site.code[index] ^ 1])})


def retarget(site: Instruction, target: int) -> Fault | None:
    size, end = 1 if len(site.code) == 2 else 4, site.address + len(site.code)
    if not -1 << 8 * size - 1 <= target - end < 1 << 8 * size - 1:
        return None
    patch = (target - end).to_bytes(size, "little", signed=True)
    kind = "retargeted call" if site.code[0] == 0xe8 else "retargeted jump"
    return None if site.code.endswith(patch) else Fault(kind, site, {end - size: patch})


def flip_first_branch(program: Path, function: str) -> Path:
    site = next(one for one in disassemble(program).values()
                if one.function == function and one.is_branch)
    return flip(site).apply(program)


@contextlib.contextmanager
def emulated_path(program: Path) -> Iterator[Iterator[int]]:
    """The addresses of the program's own instructions as qemu-user runs them on TEXT."""
    elf = ElfFile(program)
    base = QEMU_BASE if elf.data[16] == ET_DYN else 0
    ranges = ",".join(f"{base + part.address:#x}+{part.size:#x}" for part in elf.code)
    Path("oracle-input").write_text(TEXT)
    reading, writing = os.pipe()
    with open(reading) as log, open("oracle-input") as text, subprocess.Popen(
        ["qemu-x86_64", "-singlestep", "-d", "exec,nochain", "-dfilter", ranges,
         "-D", f"/dev/fd/{writing}", program],
        stdin=text, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, pass_fds=[writing],
    ) as emulator:
        os.close(writing)
        try:
            yield (int(line.split("/")[1], 16) - base for line in log if line.startswith("Trace"))
        finally:
            emulator.kill()


class Subject:
    """A correct program in which to seed faults."""

    def __init__(self, program: Path) -> None:
        self.program, self.elf, self.listing = program, ElfFile(program), disassemble(program)
        with emulated_path(program) as path:
            self.path = list(path)
        self.executed = [self.listing[address] for address in sorted(set(self.path))]

    def is_work(self, address: int) -> bool:
        return address not in self.listing or not self.listing[address].is_layout

    def changes_path(self, faulty: Path) -> bool:
        """Whether other instructions run than without the fault, jumps and nops apart."""
        with emulated_path(faulty) as path:
            steps = 0
            for expected in [*filter(self.is_work, self.path), None]:
                for address in path:
                    steps += 1
                    if self.is_work(address) or steps > 2 * len(self.path):
                        break
                else:
                    return expected is not None
                if address != expected:
                    return True
        return True

    @functools.cache
    def own_code(self, function: str) -> list[int]:
        return [one.address for one in self.listing.values() if one.function == function]

    def table_of(self, site: Instruction) -> list[tuple[int, bytes]]:
        """The entries of the jump table that the instruction uses, if it does."""
        own = self.own_code(site.function)
        if found := re.match(r"jmp +\*(0x\w+)\(,", site.text):
            starts, form = [int(found[1], 16)], "<q"
        elif re.match(r"jmp +\*%", site.text):
            leas = (re.match(r"lea .*# (\w+)", self.listing[address].text) for address in own)
            starts, form = [int(lea[1], 16) for lea in leas if lea], "<i"
        else:
            return []
        size = struct.calcsize(form)
        for start in starts:
            entries: list[tuple[int, bytes]] = []
            with contextlib.suppress(StopIteration):
                while True:
                    place = start + size * len(entries)
                    entry = self.elf.data[file_offset(self.elf, place):][:size]
                    if struct.unpack(form, entry)[0] + (start if size == 4 else 0) not in own:
                        break
                    entries.append((place, entry))
            if len(entries) > 2:
                return entries
        return []

    def swap(self, chance: random.Random) -> Fault | None:
        site = chance.choice([one for one in self.executed if self.table_of(one)])
        (first, one), (second, other) = chance.sample(self.table_of(site), 2)
        return None if one == other else Fault("swapped entries", site, {first: other, second: one})

    def propose(self, turn: int, chance: random.Random) -> Fault | None:
        if turn % 4 == 0:
            return flip(chance.choice([one for one in self.executed if one.is_branch]))
        if turn % 4 == 1:
            site = chance.choice([one for one in self.executed if one.is_branch or one.is_jump])
            return retarget(site, chance.choice(self.own_code(site.function)))
        if turn % 4 == 2:
            site = chance.choice([one for one in self.executed if one.code[0] == 0xe8])
            callee = chance.choice(self.executed).function
            return retarget(site, self.own_code(callee)[0])
        return self.swap(chance)

    def faults(self, count: int, seed: int) -> list[Fault]:
        """Distinct faults in executed code, the four kinds in turn."""
        chance = random.Random(seed)
        faults: list[Fault] = []
        while len(faults) < count:
            fault = self.propose(len(faults), chance)
            if fault and fault not in faults:
                faults.append(fault)
        return faults

    def block_holds(self, start: int, address: int) -> bool:
        """Whether running straight on from `start` comes to `address`."""
        while start < address and start in self.listing and not self.listing[start].is_transfer:
            start += len(self.listing[start].code)
        return start == address
