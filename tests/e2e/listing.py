"""What `ucov blocks` says of a file, and what binutils and the compiler say of it."""

import json
import re
import struct
from pathlib import Path
from typing import Any

import oracle
from elf_file import machine_of
from harness import private_copy, run, ucov

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)", re.MULTILINE)


class Listing:
    def __init__(self, binary: Path) -> None:
        self.module = json.loads(ucov("blocks", "--json", binary).stdout)["modules"][0]
        self.blocks: dict[int, Any] = {oracle.start_of(one): one for one in self.module["blocks"]}
        self.probes = {int(one["probe"], 16) for one in self.blocks.values() if one["probe"]}

    def successors(self, address: int) -> list[int]:
        return [int(successor, 16) for successor in self.blocks[address]["successors"]]

    def of_function(self, name: str) -> list[int]:
        return [address for address, block in self.blocks.items() if block["function"] == name]

    def outside(self, addresses: set[int] | range) -> list[int]:
        return oracle.outside(self.blocks.values(), addresses)

    def shape(self) -> list[tuple[int, int, str, list[str]]]:
        """All but the names."""
        return [(address, block["size"], block["probe"], block["successors"])
                for address, block in self.blocks.items()]


def binutil(name: str, binary: Path) -> str:
    return f"{machine_of(binary)}-linux-gnu-{name}"


def instructions(binary: Path) -> dict[int, str]:
    text = run(binutil("objdump", binary), "-d", "--no-show-raw-insn", binary).stdout
    return {int(address, 16): rest for address, rest in INSTRUCTION.findall(text)}


def stripped(binary: Path) -> Path:
    twin = binary.with_name(binary.name + "-stripped")
    run(binutil("strip", binary), "-o", twin, binary)
    return twin


def without_sections(binary: Path) -> Path:
    twin = private_copy(binary, binary.name + "-bare")
    contents = bytearray(twin.read_bytes())
    struct.pack_into("<Q", contents, 0x28, 0)
    struct.pack_into("<HH", contents, 0x3c, 0, 0)
    twin.write_bytes(contents)
    return twin


BLOCK_MAP_FLAGS = ["-fbasic-block-address-map", "-mllvm", "-pgo-analysis-map=br-prob"]


def branch_targets(binary: Path) -> set[int]:
    """From clang's map: the blocks with bytes that a block other than the one before leads to."""
    text = run("llvm-readobj-19", "--elf-output-style=JSON", "--bb-addr-map", binary).stdout
    targets = set()
    for entry in json.loads(text)[0]["BBAddrMap"]:
        function = entry["Function"]
        blocks = function["BB Ranges"][0]["BB Entries"]
        order = {block["ID"]: index for index, block in enumerate(blocks)}
        for index, facts in enumerate(function["PGO analyses"]["PGO BB entries"]):
            for successor in facts["Successors"]:
                target = blocks[order[successor["ID"]]]
                if target["Size"] and order[successor["ID"]] != index + 1:
                    targets.add(function["At"] + target["Offset"])
    return targets
