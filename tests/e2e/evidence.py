"""Where ucov would put probes, and how much it may leave unknown by objdump's account."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import oracle
from harness import BUILD, ROOT, build, run
from listing import instructions

LIBRARIES = ["-lelf", "-ldw", "-lcapstone", "-lzstd", "-lxxhash", "-llzma", "-liberty", "-pthread"]
PADDING = re.compile(r"(data16 |cs )*(nop|int3|xchg +%ax,%ax|add +%al,\(%rax\))")
# As objdump spells the instructions that the allow-lists in src/arch/ leave out.
UNPROBEABLE = re.compile(r"lock|notrack|rep|data16|[cdes]s |sys|int|ud[012]|hlt|cpuid|pushf|popf|"
                         r"xchg|nop|v|k|xgetbv|xbegin|xend|xabort|"
                         r"(svc|brk|udf|dmb|bti|(pac|aut)iasp|mrs|(ld|st)[al]?xr[bh]?)\b|ldr[^[]*$")
ODD_BLOCKS = 1  # a test's assembly may enter an instruction, or take the address after a trap


@dataclass
class Analysis:
    sites: set[int] = field(default_factory=set)  # of every plan style, in every mode
    code: list[range] = field(default_factory=list)  # the blocks that are more than a guess
    guesses: list[range] = field(default_factory=list)


def internal_tool(source: str) -> Path:
    """Builds a program that calls ucov's own functions."""
    return build(source, "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src", BUILD / "internal.a", *LIBRARIES)


def analyse(*binaries: Path) -> list[Analysis]:
    lister = internal_tool("finder/list_sites.c")
    analyses: list[Analysis] = []
    for line in run(lister, *binaries).stdout.splitlines():
        kind, *words = line.split()
        if kind == "file":
            analyses.append(Analysis())
        elif kind == "sites":
            analyses[-1].sites = set(map(int, words))
        elif kind != "unexplained":
            start, size = map(int, words)
            blocks = analyses[-1].guesses if kind == "guessed" else analyses[-1].code
            blocks.append(range(start, start + size))
    return analyses


def share_explained(binary: Path) -> float:
    """Of the instructions that objdump finds, padding aside, the share in blocks not guessed."""
    known = [address for address, text in instructions(binary).items() if not PADDING.match(text)]
    blocks = [{"addr": hex(block.start), "size": len(block)} for block in analyse(binary)[0].code]
    return 1 - len(oracle.outside(blocks, known)) / len(known)


def check_few_unknown(module: Any, binary: Path, share: float = 0) -> None:
    """Caps the inexact blocks in which objdump shows an instruction that could take a probe.

    `share` is of all blocks, and for code that has no unwind tables.
    """
    doubtful = [block for block in module["blocks"] if block["state"] != "excluded" and (
        block["state"] == "unknown" or block.get("at_least")
        or None in (block.get("taken", 0), block.get("not_taken", 0)))]
    known = instructions(binary) if doubtful else {}
    needless = [
        oracle.start_of(block) for block in doubtful
        if not all(UNPROBEABLE.match(known[address]) for address
                   in range(oracle.start_of(block), oracle.end_of(block)) if address in known)]
    assert len(needless) <= ODD_BLOCKS + share * len(module["blocks"]), (
        f"{binary.name}: inexact results, {oracle.listed(needless)}")
