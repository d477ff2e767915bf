"""Judges of a recording that share nothing with ucov: qemu-user and single-stepping.

Addresses are ELF addresses, and a module is named by its resolved path.
"""

import bisect
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elf_file import ElfFile
from harness import Result, run

QEMU_OPEN = re.compile(r'\d+ open(?:at)?\((?:-?\d+,)?"(.*)",.*\) = (\d+)')
QEMU_MAP_CODE = re.compile(r"\d+ mmap\((0x\w+),(\d+),[^,]*PROT_EXEC[^,]*,[^,]*,(\d+),(\w+)\)")


@dataclass
class Emulation:
    result: Result
    reached: dict[Path, set[int]]  # the address of every instruction that started


def emulate(*command: object, **options: Any) -> Emulation:
    """Runs a program, given by path, under qemu-user. The options are those of harness.run.

    It follows threads, forks and dlopen but not exec. The processor and the addresses are not the
    host's, so libc and ld.so take other paths than natively: compare those by single-stepping.
    """
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        # With one instruction to a translation, what is translated is what starts to execute.
        result = run("qemu-x86_64", "-cpu", "max", "-seed", 1, "-singlestep",
                     "-d", "in_asm,strace,page", "-D", log, *command, **options)
        with log.open(errors="surrogateescape") as lines:
            return Emulation(result, read_qemu_log(lines, Path(str(command[0])).resolve()))


def read_qemu_log(lines: Iterator[str], program: Path) -> dict[Path, set[int]]:
    reached: dict[Path, set[int]] = defaultdict(set)
    mappings: list[tuple[range, int, Path]] = []  # with their bias, newest first
    opened: dict[str, str] = {}
    main = ElfFile(program)

    def load(path: Path, elf: ElfFile, bias: int) -> None:
        for part in elf.code:
            start = part.address + bias
            mappings.insert(0, (range(start, start + part.size), bias, path))

    for line in lines:
        if line.startswith("IN:"):
            address = int(re.split("[: ]", next(lines))[0], 16)
            for extent, bias, path in mappings:
                if address in extent:
                    reached[path].add(address - bias)
                    break
        elif line.startswith("start_code "):
            load(program, main, int(line.split()[1], 16) - main.code[0].address)
        elif line.startswith("entry ") and (interpreter := main.interpreter()):
            loader = ElfFile(interpreter)
            load(Path(interpreter).resolve(), loader, int(line.split()[1], 16) - loader.entry)
        elif found := QEMU_OPEN.match(line):
            opened[found[2]] = found[1]
        elif found := QEMU_MAP_CODE.match(line):
            library = Path(opened[found[3]]).resolve()
            elf = ElfFile(library)
            load(library, elf, int(found[1], 16) - elf.address(int(found[4], 0)))
    return dict(reached)


def module_named(export: Any, path: str | Path) -> Any:
    """The one module of a JSON export that has the file name of `path`, links resolved."""
    name = Path(path).resolve().name
    found = [module for module in export["modules"] if os.path.basename(module["path"]) == name]
    assert len(found) == 1, f"{name} in {[module['path'] for module in export['modules']]}"
    return found[0]


def start_of(block: Any) -> int:
    return int(block["addr"], 16)


def outside(blocks: Iterable[Any], addresses: Iterable[int]) -> list[int]:
    """The addresses that lie in none of the JSON blocks, which may overlap."""
    starts: list[int] = []
    reaches = [0]
    for start, size in sorted((start_of(block), block["size"]) for block in blocks):
        starts.append(start)
        reaches.append(max(reaches[-1], start + size))
    return sorted(
        address for address in addresses
        if address >= reaches[bisect.bisect_right(starts, address)]
    )


def listed(addresses: Iterable[int]) -> str:
    ordered = sorted(addresses)
    return f"{len(ordered)}: {' '.join(map(hex, ordered[:12]))}"


def check_coverage(module: Any, reached: set[int]) -> float:
    """Holds a module of a JSON export to the instructions reached; gives the share unknown."""
    states = defaultdict(list)
    for block in module["blocks"]:
        states[block["state"]].append(block)
    where = module["path"]
    invented = set(map(start_of, states["covered"])) - reached
    assert not invented, f"{where}: blocks falsely covered, {listed(invented)}"
    missed = set(map(start_of, states["not_covered"])) & reached
    assert not missed, f"{where}: blocks falsely not covered, {listed(missed)}"
    strays = outside(states["covered"] + states["unknown"] + states["excluded"], reached)
    assert not strays, f"{where}: instructions ran outside the covered blocks, {listed(strays)}"
    return len(states["unknown"]) / len(module["blocks"])
