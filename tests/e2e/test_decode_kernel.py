"""Kernel traces: relocation, the saved kcore, and code that is patched."""

import struct
from pathlib import Path

import pytest

from branch_paths import PtEncoder, between_places, build_bare, taken_branches, true_path
from elf_file import ElfFile
from harness import export, symbols, ucov
from oracle import module_named, start_of
from perf_file import PID, PerfFile, decode_stats, decoded_blocks, perf_branches

LINKED_AT, RELOCATION = 0xffffffff81000000, 0x1c200000
NOP = bytes.fromhex("0f1f440000")


class Kernel:
    """kernel.s as an image, and the paths that it takes as a program with its label off and on."""

    def __init__(self, *flags):
        self.vmlinux = build_bare("kernel.s", f"-Wl,-Ttext={LINKED_AT:#x}", *flags, name="vmlinux")
        self.symbols = symbols(self.vmlinux)
        self.text = LINKED_AT + RELOCATION
        programs = [build_bare("kernel.s", name="off"),
                    build_bare("kernel.s", "-Wa,--defsym,ENABLED=1", name="on")]
        self.off, self.on = (true_path(program, self.text - symbols(program)["_text"])
                             for program in programs)
        self.site = self.symbols["site"] + RELOCATION
        distance = self.symbols["slow_path"] - self.symbols["site"] - len(NOP)
        self.jump = b"\xe9" + struct.pack("<i", distance)
        self.file = PerfFile(timed=True, kernel=True)
        self.file.map_kernel(self.vmlinux, self.text)
        self.encoder = PtEncoder()
        self.encoder.time = 10

    def save(self, name="perf.data"):
        self.file.trace(self.encoder.finish())
        return self.file.save(name)

    def save_with_kcore(self):
        """As `perf record --kcore` would, with the label on."""
        image = ElfFile("on")
        code = image.data[image.code[0].offset:][:image.code[0].size]
        folder = Path("perf.data/kcore_dir")
        folder.mkdir(parents=True)
        (folder / "kcore").write_bytes(
            struct.pack("<16sHHIQQQI6H", image.data[:16], 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
            + struct.pack("<II6Q", 1, 7, 120, self.text, 0, len(code), len(code), 1) + code)
        (folder / "kallsyms").write_text("".join(
            f"{self.symbols[name] + RELOCATION:x} T {name}\n" for name in ("_text", "traced")))
        self.save("perf.data/data")

    def counts(self, name="vmlinux", bias=0):
        blocks = {start_of(block): block for block in module_named(export(), name)["blocks"]}
        return tuple(blocks[self.symbols[label] + bias]["count"]
                     for label in ("traced", "fast_path", "slow_path"))

    def check_order(self, path):
        starts = set(map(start_of, module_named(export(), "vmlinux")["blocks"]))
        assert decoded_blocks() == {0: [("vmlinux", step.address - RELOCATION) for step in path
                                        if step.address - RELOCATION in starts]}


def test_a_relocated_kernel():
    kernel = Kernel()
    kernel.encoder.follow(kernel.off)
    kernel.save()
    assert decode_stats("--vmlinux", "vmlinux", "perf.data")["instructions"] == len(kernel.off)
    kernel.check_order(kernel.off)
    assert export()["complete"]
    assert perf_branches("perf.data", "-k", "vmlinux") == {PID: taken_branches(kernel.off)}


@pytest.mark.parametrize("table, pauses", [(False, True), (True, True), (True, False)])
def test_a_jump_label_flipped_mid_trace(table, pauses):
    kernel = Kernel(*["-Wa,--defsym,TABLE=1"] * table)
    calls = [[index for index, step in enumerate(path) if step.kind == "call"]
             for path in (kernel.off, kernel.on)]
    path = [*kernel.off[:calls[0][1]], *kernel.on[calls[1][1]:]]
    kernel.encoder.follow(path, 0, calls[0][1])
    if pauses:
        kernel.encoder.interrupt(path[calls[0][1]].address)
    kernel.encoder.tick(30)
    kernel.encoder.follow(path, calls[0][1])
    kernel.file.poke(kernel.site, NOP, kernel.jump, time=20)
    kernel.save()
    assert decode_stats("--vmlinux", "vmlinux", "perf.data")["instructions"] == len(path)
    assert kernel.counts() == (3, 1, 2) and export()["complete"]
    kernel.check_order(path)
    if pauses:  # otherwise perf applies the patch one packet late
        assert between_places(perf_branches("perf.data", "-k", "vmlinux")[PID]) == between_places(
            taken_branches(path))


def test_a_later_patch_tells_what_was_there_before():
    kernel = Kernel("-Wa,--defsym,TABLE=1")
    kernel.encoder.follow(kernel.on)
    kernel.file.poke(kernel.site, kernel.jump, NOP, time=500)
    ucov("decode", "--vmlinux", "vmlinux", kernel.save())
    assert kernel.counts() == (3, 0, 3) and export()["complete"]


def test_with_vmlinux_alone_a_site_patched_earlier_is_a_gap():
    kernel = Kernel("-Wa,--defsym,TABLE=1")
    kernel.encoder.follow(kernel.on)  # the packets are just those of the other path
    message = ucov("decode", "--vmlinux", "vmlinux", kernel.save()).stderr
    assert "--kcore" in message and f"{kernel.symbols['site']:#x}" in message
    assert not export()["complete"]


def test_the_saved_kcore_is_preferred():
    kernel = Kernel("-Wa,--defsym,TABLE=1")
    kernel.encoder.follow(kernel.on)
    kernel.save_with_kcore()
    ucov("decode", "--vmlinux", "vmlinux", "perf.data")
    assert export()["complete"]
    kernel.check_order(kernel.on)


def test_the_saved_kcore_alone_is_enough():
    kernel = Kernel()
    kernel.encoder.follow(kernel.on)
    kernel.save_with_kcore()
    assert decode_stats("perf.data")["instructions"] == len(kernel.on)
    blocks = {start_of(block): block for block in module_named(export(), "kcore")["blocks"]}
    slow_path = blocks[kernel.symbols["slow_path"] + RELOCATION]
    assert (slow_path["function"], slow_path["count"], export()["complete"]) == ("traced", 3, True)


def test_another_build_of_the_kernel_is_refused():
    kernel = Kernel()
    kernel.encoder.follow(kernel.off)
    assert "another build id" in ucov("decode", "--vmlinux", "on", kernel.save(), status=2).stderr


@pytest.mark.parametrize("has_image", [True, False])
def test_a_program_that_enters_the_kernel(has_image):
    kernel, program = Kernel(), build_bare("mixed.c")
    path, encoder = true_path(program), kernel.encoder
    kernel.file.map(program)
    for index, step in enumerate(path):
        if step.kind != "far":
            encoder.follow(path, index, index + 1)
            continue
        encoder.ip_packet(0x0d, kernel.text)
        encoder.follow(kernel.off, 0, len(kernel.off) - 1)
        if index + 1 < len(path):
            encoder.ip_packet(0x0d, path[index + 1].address)
    encoder.disable()
    ucov("decode", *["--vmlinux", "vmlinux"] * has_image, kernel.save())
    result = export()
    blocks = module_named(result, program)["blocks"]
    starts = set(map(start_of, blocks))
    assert [address for name, address in decoded_blocks()[0] if name == program.name] == [
        step.address for step in path if step.address in starts]
    assert not any(block.get("at_least") for block in blocks)
    assert result["complete"] == has_image
    if has_image:
        assert "main;choose;[interrupted];_start;traced" in ucov(
            "report", "--folded").stdout.replace("vmlinux`", "").replace("mixed`", "")
