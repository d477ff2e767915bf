"""True paths of programs, from single steps and objdump, and their encoding as PT and BTS."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import build, private_copy, run
from oracle import Step, single_step

PSB = b"\x02\x82" * 8
KINDS = [
    ("far", r"syscall"),
    ("return", r"ret"),
    ("indirect call", r"call\s+\*"),
    ("indirect jump", r"jmp\s+\*"),
    ("call", r"call"),
    ("jump", r"jmp"),
    ("branch", r"j|loop"),
]


class Instruction(NamedTuple):
    address: int  # at run time
    size: int
    kind: str  # of KINDS, or empty

    @property
    def end(self) -> int:
        return self.address + self.size


Steps = Sequence[Instruction]


def build_bare(source: str, *flags: object, name: str = "") -> Path:
    return build(f"hwtrace/{source}", "-O1", "-static", "-nostdlib", "-fPIE",
                 "-fno-stack-protector", "-Wl,--build-id", *flags, name=name)


def disassemble(file: Path, *options: str) -> dict[int, tuple[int, str]]:
    kinds = re.compile("(?:(?:bnd|notrack|repz|addr32|data16|rex\\S*) )*(?:%s)?"
                       % "|".join(f"({pattern})" for _, pattern in KINDS))
    result = {}
    for line in run("objdump", "-w", *options or ["-d"], file).stdout.splitlines():
        fields = line.split("\t")
        if len(fields) == 3 and (match := kinds.match(fields[2])):
            kind = KINDS[match.lastindex - 1][0] if match.lastindex else ""
            result[int(fields[0].strip(" :"), 16)] = len(fields[1].split()), kind
    return result


def true_paths(command: Sequence[object], biases: Mapping[Path, int]) -> list[Steps]:
    """What each thread ran, with every file's addresses moved by its bias."""
    files = {file.name: (file, disassemble(file)) for file in biases}

    def instruction_of(step: Step) -> Instruction:
        file, code = files[step.module]
        if step.address not in code:  # objdump took it for data
            code |= disassemble(file, "-D", "-j.text", f"--start-address={step.address}")
        return Instruction(step.address + biases[file], *code[step.address])

    threads = single_step(command, list(biases)).threads.values()
    return [[instruction_of(step) for step in steps] for steps in threads]


def true_path(program: Path, bias: int = 0) -> Steps:
    return true_paths([program], {program: bias})[0]


def dynamic_path(program: Path, *arguments: object) -> tuple[Steps, dict[Path, int]]:
    """For a program that needs only libc: its path, and the bias given to each file."""
    loader, libc = (private_copy(Path("/lib/x86_64-linux-gnu") / name)
                    for name in ("ld-linux-x86-64.so.2", "libc.so.6"))
    biases = {program: 0x555500000000, loader: 0x7f0000000000, libc: 0x7f0100000000}
    return true_paths([loader, "--library-path", ".", program, *arguments], biases)[0], biases


def taken_branches(path: Steps) -> list[tuple[int, int]]:
    """As a user-only trace has them: tracing starts from 0, and a system call goes to 0."""
    branches = [(0, path[0].address)]
    for step, after in zip(path, path[1:]):
        if step.kind == "far":
            branches += [(step.address, 0), (0, after.address)]
        elif step.kind and (step.kind != "branch" or after.address != step.end):
            branches.append((step.address, after.address))
    return branches + [(path[-1].address, 0)]


def between_places(branches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Without the starts and stops of tracing."""
    return [branch for branch in branches if all(branch)]


def encode_bts(branches: Iterable[tuple[int, int]]) -> bytes:
    return b"".join(struct.pack("<QQQ", source, target, 0) for source, target in branches)


class PtEncoder:
    """Writes packets as the Intel manual lays them out, without libipt."""

    def __init__(self, compress: bool = True, period: int = 512, defer: bool = False) -> None:
        self.compress, self.period, self.defer = compress, period, defer
        self.data = bytearray()
        self.bits: list[bool] = []
        self.deferred: list[int] = []
        self.calls: list[int] = []
        self.last_ip = self.synced_at = 0
        self.time: int | None = None
        self.enabled = False

    def flush(self) -> None:
        bits, deferred, self.bits, self.deferred = self.bits, self.deferred, [], []
        if bits:
            self.data.append(int("1" + "".join("01"[bit] for bit in bits), 2) << 1)
        for address in deferred:
            self.ip_packet(0x0d, address)

    def bit(self, taken: bool) -> None:
        self.bits.append(taken)
        if len(self.bits) == 6:
            self.flush()

    def ip_packet(self, opcode: int, address: int | None) -> None:
        self.flush()
        if address is None:
            self.data.append(opcode)
            return
        form, size = next((form, size) for form, size in ((1, 2), (2, 4), (6, 8))
                          if address >> 8 * size == self.last_ip >> 8 * size)
        self.data += bytes([opcode | form << 5]) + address.to_bytes(8, "little")[:size]
        self.last_ip = address

    def tick(self, time: int) -> None:
        self.flush()
        self.time = time
        self.data += b"\x19" + time.to_bytes(7, "little")

    def sync(self, address: int | None = None) -> None:
        """A PSB+, which names the address if tracing is on."""
        self.flush()
        self.synced_at, self.last_ip, self.calls = len(self.data), 0, []
        self.data += PSB
        if self.time is not None:
            self.tick(self.time)
        self.enabled = address is not None
        if self.enabled:
            self.data += b"\x99\x01"
            self.ip_packet(0x1d, address)
        self.data += b"\x02\x23"

    def enable(self, address: int) -> None:
        if not self.data:
            self.sync()
        self.data += b"\x99\x01"
        self.ip_packet(0x11, address)
        self.enabled = True

    def disable(self) -> None:
        self.ip_packet(0x01, None)
        self.enabled = False

    def interrupt(self, address: int, handler: int | None = None) -> None:
        self.ip_packet(0x1d, address)
        if handler is None:
            self.disable()
        else:
            self.ip_packet(0x0d, handler)

    def overflow(self, address: int) -> None:
        self.flush()
        self.data += b"\x02\xf3"
        self.last_ip, self.calls, self.enabled = 0, [], True
        self.ip_packet(0x1d, address)

    def transfer(self, step: Instruction, target: int | None) -> None:
        if step.kind == "far" or (target is None and step.kind):
            self.disable()
            return
        if "call" in step.kind and target != step.end:
            self.calls = [*self.calls[-63:], step.end]
        if step.kind == "branch":
            self.bit(target != step.end)
        elif step.kind == "return":
            if self.calls and self.calls.pop() == target and self.compress:
                self.bit(True)
            else:
                self.ip_packet(0x0d, target)
        elif "indirect" in step.kind and target:
            if self.defer and self.bits:
                self.deferred.append(target)
            else:
                self.ip_packet(0x0d, target)

    def follow(self, path: Steps, start: int = 0, stop: int | None = None) -> "PtEncoder":
        """Encodes the instructions from `start` up to, but not including, `stop`."""
        for index in range(start, len(path) if stop is None else stop):
            step = path[index]
            if not self.enabled:
                self.enable(step.address)
            elif len(self.data) - self.synced_at >= self.period:
                self.sync(step.address)
            self.transfer(step, path[index + 1].address if index + 1 < len(path) else None)
        return self

    def finish(self) -> bytes:
        self.flush()
        return bytes(self.data)
