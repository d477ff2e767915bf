"""Judges of a recording that share nothing with ucov: qemu-user and single-stepping.

Addresses are ELF addresses. A block counts each time its first instruction starts, also if it then
faults. Going on after a signal handler repeats no block, and the instruction after a system call
that never returns is not reached.
"""

import bisect
import os
import re
import signal
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from elf_file import ElfFile, machine_of
from harness import Result, build, run

CROSS_LIBRARIES = Path("/usr/aarch64-linux-gnu")
QEMU = {"x86_64": ["qemu-x86_64", "-cpu", "max"],
        "aarch64": ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", str(CROSS_LIBRARIES)]}
QEMU_OPEN = re.compile(r'\d+ open(?:at)?\((?:-?\w+,)?"(.*)",.*\) = (\d+)')
QEMU_MAP_CODE = re.compile(r"\d+ mmap\((0x\w+),(\d+),[^,]*PROT_EXEC[^,]*,[^,]*,(\d+),(\w+)\)")
CONDITIONAL_BRANCHES = {
    "x86_64": re.compile(rb"(?s)[\x2e\x3e\x67\xf2]*([\x70-\x7f\xe0-\xe3].|\x0f[\x80-\x8f]....)"),
    "aarch64": re.compile(rb"(?s)...[\x34-\x37\x54\xb4-\xb7]"),
}
FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}


@dataclass
class Emulation:
    result: Result
    reached: dict[Path, set[int]]  # by resolved path, every instruction that started


def emulate(*command: object, **options: Any) -> Emulation:
    """Runs a program, given by path, under qemu-user. The options are those of harness.run.

    It follows threads, forks and dlopen but not exec. The processor and the addresses are not the
    host's, so libc and ld.so take other paths than natively: compare those by single-stepping.
    """
    qemu = QEMU[machine_of(str(command[0]))]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        # With one instruction to a translation, what is translated is what starts to execute.
        result = run(*qemu, "-seed", 1, "-singlestep", "-d", "in_asm,strace,page", "-D", log,
                     *command, **options)
        with log.open(errors="surrogateescape") as lines:
            return Emulation(result, read_qemu_log(lines, Path(str(command[0])).resolve()))


def found_by_qemu(path: str, program: Path) -> Path:
    cross = CROSS_LIBRARIES / path.lstrip("/")
    return (cross if machine_of(program) == "aarch64" and cross.exists() else Path(path)).resolve()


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
            loader = ElfFile(path := found_by_qemu(interpreter, program))
            load(path, loader, int(line.split()[1], 16) - loader.entry)
        elif found := QEMU_OPEN.match(line):
            opened[found[2]] = found[1]
        elif found := QEMU_MAP_CODE.match(line):
            library = found_by_qemu(opened[found[3]], program)
            elf = ElfFile(library)
            load(library, elf, int(found[1], 16) - elf.address(int(found[4], 0)))
    return dict(reached)


class Step(NamedTuple):
    module: str  # file name
    address: int
    taken: bool | None  # of a conditional branch, which must not lead to the next instruction
    again: bool  # tried again after a fault


class Crash(NamedTuple):
    process: int
    signal: int
    module: str | None  # of the last instruction that the thread started
    address: int  # of that instruction
    next_address: int  # where the signal found the thread


@dataclass
class Stepping:
    result: Result
    threads: dict[int, list[Step]]  # by order of creation; only the modules asked for
    crashes: list[Crash]
    killed: list[int]  # the processes that SIGKILL ended

    def reached(self, module: str) -> set[int]:
        return {step.address for steps in self.threads.values() for step in steps
                if step.module == module}


def build_stepper() -> Path:
    return build("stepper.c", "-O2", "-D_GNU_SOURCE")


def single_step(command: Iterable[object], modules: Sequence[Path], **options: Any) -> Stepping:
    """Single-steps a command, whose programs must lie in the current folder.

    A hard link to a module counts as that module. The options are those of harness.run.
    """
    files = {path.name: ElfFile(path) for path in modules}
    names = {str(link): path.name for path in modules for link in Path.cwd().rglob("*")
             if link.is_file() and link.samefile(path)}
    # Only these two run before the loader is done.
    scope = "all" if any(re.match(r"ld-|libc\.", name) for name in files) else "quick"
    stepper = build_stepper()
    with tempfile.NamedTemporaryFile("r") as log:
        result = run(stepper, log.name, scope, *command, **options)
        stepper.unlink()
        return read_stepper_log(log, result, names, files)


def read_stepper_log(lines: Iterable[str], result: Result, names: dict[str, str],
                     files: dict[str, ElfFile]) -> Stepping:
    stepping = Stepping(result, {}, [], [])
    processes: dict[int, int] = {}
    last: dict[int, tuple[str | None, int, int]] = {}
    signalled: dict[int, Crash] = {}
    endings: dict[int, int] = {}
    for line in lines:
        words = line.rstrip("\n").split(" ", 4)
        thread, kind, value = int(words[0]), words[1], int(words[2])
        if kind == "start":
            processes[thread], stepping.threads[thread] = value, []
        elif kind == "end":
            endings[processes[thread]] = value
        elif kind == "signal":
            signalled[processes[thread]] = Crash(processes[thread], int(words[3]),
                                                 *last.get(thread, (None, 0, 0)))
        elif name := names.get(words[4]):
            address, distance = files[name].address(value), int(words[3])
            branch = CONDITIONAL_BRANCHES[files[name].machine].match(files[name].data, value)
            taken = distance != len(branch[0]) if branch else None
            stepping.threads[thread].append(Step(name, address, taken, kind == "again"))
            last[thread] = name, address, address + distance
        else:
            last[thread] = None, 0, 0
    for process, status in sorted(endings.items()):
        if status == signal.SIGKILL:
            stepping.killed.append(process)
        elif os.WIFSIGNALED(status):
            stepping.crashes.append(signalled[process])
    return stepping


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


def end_of(block: Any) -> int:
    return start_of(block) + int(block["size"])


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


def check_count(what: str, count: int | None, expected: int, at_least: bool = False) -> None:
    assert count is None or count == expected or (at_least and count < expected), (
        f"{what} is {'at least ' * at_least}{count}, but single-stepping gives {expected}"
    )


def check_counts(module: Any, stepping: Stepping) -> None:
    """Every count that the module gives, of blocks and of branch directions, is the true one."""
    name = os.path.basename(module["path"])
    blocks = {start_of(block): block for block in module["blocks"]}
    visits: Counter[int] = Counter()
    directions: Counter[tuple[int, bool]] = Counter()
    for steps in stepping.threads.values():
        entered: list[Any] = []  # blocks that were started and not left; a handler nests another
        for step in steps:
            if step.module != name:
                continue
            if step.address in blocks and not step.again:
                visits[step.address] += 1
                entered.append(blocks[step.address])
            while step.taken is not None and entered:
                block = entered.pop()
                if start_of(block) <= step.address < end_of(block):
                    directions[start_of(block), step.taken] += 1
                    break
    for start, block in blocks.items():
        what, at_least = f"{name} {start:#x} in {block['function']}", block.get("at_least", False)
        check_count(f"the count of {what}", block["count"], visits[start], at_least)
        for field, taken in ("taken", True), ("not_taken", False):
            assert field in block or not directions[start, taken], f"{what} has no {field}"
            check_count(f"{field} of {what}", block.get(field), directions[start, taken], at_least)


def check_order(export: Any, trace: str, stepping: Stepping) -> None:
    """`trace`, as `export --format trace` prints it, has each thread's observed blocks in order."""
    observed = {(os.path.basename(module["path"]), start_of(block))
                for module in export["modules"] for block in module["blocks"]
                if block["count"] is not None}
    recorded = defaultdict(list)
    for line in trace.splitlines():
        number, name, address = line.split()
        if (name, int(address, 16)) in observed:
            recorded[int(number)].append(f"{name} {address}")
    for thread in sorted(recorded.keys() | stepping.threads.keys()):
        got = recorded[thread]
        expected = [f"{step.module} {step.address:#x}" for step in stepping.threads.get(thread, [])
                    if step[:2] in observed and not step.again]
        same = len(os.path.commonprefix([got, expected]))
        near = slice(max(same - 2, 0), same + 3)
        assert same == len(got) == len(expected), (
            f"thread {thread} has {len(got)} blocks, and {len(expected)} by single-stepping; "
            f"around block {same} it has {got[near]}, and not {expected[near]}"
        )


def check_crashes(export: Any, stepping: Stepping) -> None:
    """Each process that a signal ended is listed, with the block that it was in."""
    crashes = sorted(export["crashes"], key=lambda crash: int(crash["process"]))
    expected = [(crash.process, crash.signal) for crash in stepping.crashes]
    expected += [(process, signal.SIGKILL) for process in stepping.killed]
    got = [(crash["process"], crash["signal"]) for crash in crashes]
    assert got == sorted(expected), f"crashes {got}, but single-stepping gives {expected}"
    for truth in stepping.crashes:
        crash = next(crash for crash in crashes if crash["process"] == truth.process)
        if truth.module is None:
            assert crash["module"] is None and crash["block"] is None, f"{crash} is in no module"
            continue
        assert os.path.basename(crash["module"] or "") == truth.module, f"{crash}, not {truth}"
        # A trap or a sent signal finds the thread between two instructions: either may be named.
        allowed = {truth.address} if truth.signal in FAULTS else {truth.address, truth.next_address}
        address = int(crash["addr"], 16)
        assert address in allowed, f"{crash} is not at {listed(allowed)}"
        block = next(block for block in module_named(export, truth.module)["blocks"]
                     if block["addr"] == crash["block"])
        assert start_of(block) <= address < end_of(block), f"{crash} is not in {block}"
        assert crash["function"] == block["function"], f"{crash} is not in {block}"
