"""Matching two stripped builds against analysing them, at two sizes.

The programs are the static libraries that come with ucov's own dependencies, linked whole. The
second build has them in the opposite order, and one instruction changed in 1% of its blocks.
"""

import json
import os
import shutil
from pathlib import Path

from harness import UCOV, export, run, ucov
from measure import cost, scratch_folder, show

SMALL = ["zstd"]
LARGE = ["zstd", "lzma", "z", "elf", "dw", "bpf", "iberty", "capstone", "stdc++", "gomp",
         "gcc", "quadmath"]
ROUNDS = 5


def link(name: str, libraries: list[str], *flags: str) -> None:
    Path("main.c").write_text("int main(void) { return 0; }\n")
    run("gcc", "-s", "-o", name, "main.c", *flags, "-Wl,--whole-archive",
        *(f"-l:lib{library}.a" for library in libraries), "-Wl,--no-whole-archive", "-lm",
        "-Wl,--allow-multiple-definition,--unresolved-symbols=ignore-all")


def block_addresses(program: str) -> list[int]:
    blocks = json.loads(ucov("blocks", "--json", program).stdout)["modules"][0]["blocks"]
    return [int(block["addr"], 16) for block in blocks]


def edit(program: str) -> None:
    """Turns a leading `test %eax,%eax` or `test %rax,%rax` into a `cmp`."""
    image, addresses = bytearray(Path(program).read_bytes()), block_addresses(program)
    opcodes = [address + (image[address] == 0x48) for address in addresses]
    tests = [place for place in opcodes if image[place:place + 2] == b"\x85\xc0"]
    for place in tests[::max(1, 100 * len(tests) // len(addresses))]:
        image[place] = 0x39
    Path(program).write_bytes(image)


def measure(libraries: list[str]) -> tuple[int, float, float]:
    """The number of blocks, and the least seconds for both analyses and for the whole diff."""
    link("before", libraries)
    link("after", libraries[::-1], "-Wl,--sort-section=name")
    edit("after")
    for name in ("before", "after"):
        # The large one fails in the loader, and such a run would keep the earlier recording.
        Path(f"{name}.data").unlink(missing_ok=True)
        ucov("record", "--engine", "ptrace", "-o", f"{name}.data", "--", f"./{name}", status=None)
        assert len(export(f"{name}.data")["modules"][0]["blocks"]) == len(block_addresses(name))
    analyses, diffs = [], []
    for _ in range(ROUNDS):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
        analyses.append(sum(cost([UCOV, "blocks", name]).seconds for name in ("before", "after")))
        diffs.append(cost([UCOV, "diff", "--fail-under", 0, "before.data", "after.data"]).seconds)
    return len(block_addresses("before")), min(analyses), min(diffs)


def main() -> None:
    with scratch_folder():
        few, _, small_seconds = measure(SMALL)
        many, analysis_seconds, seconds = measure(LARGE)
    show(f"diff of {many} blocks / analysis of both builds", seconds / analysis_seconds, at_most=1,
         detail=f"{seconds:.3f} s, {analysis_seconds:.3f} s")
    show(f"diff time a block at {many} blocks / at {few}", seconds / many / (small_seconds / few),
         at_most=2)


if __name__ == "__main__":
    main()
