"""The pairs of a recording, read without ucov, and those of a path of single steps."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from chunk_file import read_chunks
from harness import run, ucov

Pairs = Counter[tuple[int, int]]  # by the addresses of the instruction and of its target


def read_number(data: Iterator[int], is_signed: bool = False) -> int:
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            return value - (is_signed and byte >= 0x40) * (1 << shift)
    return 0


def recorded_pairs(recording: str = "ucov.data") -> Pairs:
    """Of the first module. A trace has them once it is merged."""
    ucov("merge", "-o", "pairs.data", recording)
    chunks = read_chunks(Path("pairs.data").read_bytes())
    data = iter(b"".join(contents for tag, contents in chunks if tag == b"pair"))
    pairs: Pairs = Counter()
    source = target = 0
    for _ in range(read_number(data)):
        source += read_number(data, True)
        target += read_number(data, True)
        pairs[source, target] = read_number(data)
    return pairs


def indirect_transfers(binary: Path) -> dict[int, tuple[str, str]]:
    """Those that use no slot of libc's, by address: the function, and "call" or "jmp"."""
    transfers, function = {}, ""
    for line in run("objdump", "-d", "--no-show-raw-insn", binary).stdout.splitlines():
        if found := re.fullmatch(r"\w+ <(.*)>:", line):
            function = found[1]
        elif found := re.match(r" *(\w+):.*\b(call|jmp) +\*(?!.*@GLIBC)", line):
            transfers[int(found[1], 16)] = function, found[2]
    return transfers


def pairs_of_path(path: list[int], sources: Iterable[int]) -> Pairs:
    wanted = set(sources)
    return Counter(step for step in zip(path, path[1:]) if step[0] in wanted)
