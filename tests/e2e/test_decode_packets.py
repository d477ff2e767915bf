"""Every kind of PT packet and transfer gives the Intel manual's path, or a named gap."""

import struct
from pathlib import Path

import pytest

from branch_paths import PSB
from harness import build, export, symbols, ucov
from perf_file import PerfFile, decoded_blocks, simple_file

PSBEND, OVF, MODE_64, PGD = b"\x02\x23", b"\x02\xf3", b"\x99\x01", b"\x01"
IDLE = PSB + MODE_64 + PSBEND
PIP = b"\x02\x43" + bytes(6)
EVENT_TRACE = 1 << 31


class Code:
    """A program of one-line functions, and packets that name them."""

    def __init__(self, **functions):
        Path("code.s").write_text("".join(
            f".globl {name}\n.type {name}, @function\n{name}: {body}\n.size {name}, . - {name}\n"
            for name, body in functions.items()))
        self.file = build(Path("code.s").resolve(), "-nostdlib", "-static", "-Wl,--build-id")
        self.at = symbols(self.file)
        self.names = {self.at[name]: name for name in functions}

    def packet(self, opcode, name, offset=0):
        return bytes([0xc0 | opcode]) + struct.pack("<Q", self.at[name] + offset)

    def tip(self, name):
        return self.packet(0x0d, name)

    def pge(self, name):
        return MODE_64 + self.packet(0x11, name)

    def fup(self, name, offset=0):
        return self.packet(0x1d, name, offset)

    def save(self, packets, config=0):
        file = simple_file(self.file, IDLE + self.pge("_start") + packets)
        file.config |= config
        return file.save()

    def decode(self, packets, config=0):
        """The functions that ran, in order, and the gaps."""
        ucov("decode", self.save(packets, config))
        path = [self.names[at] for _, at in decoded_blocks().get(0, []) if at in self.names]
        return path, export()["gaps"]


@pytest.mark.parametrize("name, code", {
    "uiret": "f30f01ec", "eretu": "f30f01ca", "erets": "f20f01ca", "vmlaunch": "0f01c2",
    "vmresume": "0f01c3", "rsm": "0faa", "seamret": "660f01cd", "iretq": "48cf", "lret": "cb",
    "sysretq": "480f07", "sysexit": "0f35", "sysenter": "0f34", "int1": "f1", "int3": "cc",
    "int": "cd80", "ljmp": "ff28", "lcall": "ff18"}.items())
def test_a_far_transfer_does_not_fall_through(name, code):
    listed = ", ".join(map(str, bytes.fromhex(code)))
    code = Code(_start=f"nop; .byte {listed}", never="nop; ret", target="syscall")
    assert code.decode(code.tip("target") + PGD) == (["_start", "target"], [])
    assert code.decode(PGD + code.pge("target") + PGD) == (["_start", "target"], [])


def test_what_only_resembles_a_far_transfer_falls_through():
    code = Code(_start="clac; vmcall; vmxoff; mov %rax, %cr4", after="jmp *%rax", target="syscall")
    assert code.decode(code.tip("target") + PGD) == (["_start", "after", "target"], [])


def test_a_vm_entry_that_looks_interrupted_has_run():
    """Erratum SKD022."""
    code = Code(_start="nop; vmlaunch", never="nop; ret", target="syscall")
    assert code.decode(code.fup("_start", 1) + PGD + code.pge("target") + PGD) == (
        ["_start", "target"], [])
    assert "instructions 3 " in " ".join(ucov("decode", "--stats", "perf.data").stdout.split())


def test_a_write_to_cr3_ends_tracing_unless_it_is_reported():
    code = Code(_start="mov %rax, %cr3", after="sysretq")
    assert code.decode(PGD) == (["_start"], [])
    assert code.decode(PIP + PGD) == (["_start", "after"], [])


NOTES = {
    "cyc": "fb", "long cyc": "ff0d04", "cbr": "02030d00", "vmcs": "02c8" + "0d" * 5,
    "mnt": "02c388" + "0d" * 8, "mwait": "02c2" + "0d" * 8, "pwre": "02220d0d",
    "pwrx": "02a2" + "0d" * 5, "exstop": "0262", "exstop+": "02e2", "ptw": "0212" + "0d" * 4,
    "long ptw+": "02b2" + "0d" * 8, "evd": "025300" + "0d" * 8, "interrupt flag+": "9905",
    "iret event": "02130200", "iret event+": "02138200", "transaction+": "9921",
    "trigger": "d9000d", "counting trigger+": "d9c00d0d0d", "corrupt tma": "02730101010100" + "0d",
    "pebs": "026300" + "0c" + "0d" * 8 + "0233", "short pebs+": "026380" + "14" + "0d" * 4 + "02b3",
}


def test_packets_that_say_nothing_of_control_flow_change_nothing():
    """Those with a + have a FUP of their own. Their payloads would be TIP packets."""
    code = Code(_start="nop; jz after; hlt", after="nop; call *%rax", target="syscall")
    for name, packet in NOTES.items():
        note = bytes.fromhex(packet) + code.fup("after", 1) * name.endswith("+")
        assert code.decode(b"\x06" + note + code.tip("target") + PGD, EVENT_TRACE) == (
            ["_start", "after", "target"], []), name


@pytest.mark.parametrize("event", ["02130120", "02138120", "02130c04"])
def test_an_event_keeps_its_interruption(event):
    code = Code(_start="nop; nop", after="nop; call *%rax", target="syscall")
    pause = bytes.fromhex(event) + code.fup("after", 1) + PGD + b"\x02\x13\x02\x00"
    resumption = MODE_64 + code.packet(0x11, "after", 1)
    assert code.decode(pause + resumption + code.tip("target") + PGD, EVENT_TRACE) == (
        ["_start", "after", "target"], [])


def test_a_software_interrupt_with_an_event_runs():
    code = Code(_start="int $0x80", after="syscall", handler="iretq")
    packets = b"\x02\x13\x0e\x80" + code.fup("_start") + code.tip("handler") + code.tip("after")
    assert code.decode(packets + PGD, EVENT_TRACE) == (["_start", "handler", "after"], [])


def test_a_long_tnt_packet():
    code = Code(_start="nop", loop="dec %eax; jnz loop", target="syscall")
    packet = b"\x02\xa3" + (int("1" * 47 + "0", 2)).to_bytes(6, "little")
    assert code.decode(packet + PGD) == (["_start", *["loop"] * 47, "target"], [])


@pytest.mark.parametrize("erratum", ["APL12", "APL12 at a PSB", "APL11", "SKD007", "SKD010"])
def test_errata_of_overflows_cover_no_wrong_code(erratum):
    code = Code(_start="syscall", never="nop", target="syscall")
    packets = {
        "APL12": OVF + code.fup("never") + code.pge("target"),
        "APL12 at a PSB": OVF + code.fup("never") + IDLE + code.pge("target"),
        "APL11": OVF + code.packet(0x01, "never") + code.pge("target"),
        "SKD007": b"\xff" + OVF + code.fup("target"),
        "SKD010": OVF + code.tip("target"),
    }[erratum]
    path, gaps = code.decode(PGD + packets + PGD)
    assert path == ["_start", "target"] and "overflowed" in gaps[0]


@pytest.mark.parametrize("missing", ["stop", "stop before a PSB", "start", "target"])
def test_packets_that_contradict_each_other_are_a_gap(missing):
    code = Code(_start="nop", never="nop", target="syscall")
    packets = {
        "stop": code.pge("target"),
        "stop before a PSB": IDLE + code.pge("target"),
        "start": code.fup("_start") + PGD + code.tip("target"),
        "target": code.fup("never") + b"\x06" + IDLE + code.pge("target"),
    }[missing]
    path, gaps = code.decode(packets + PGD)
    assert path == ["target"] and gaps


@pytest.mark.parametrize("bit, words", [(55, "notnt"), (40, "config:40")])
def test_terms_that_cannot_be_decoded_are_refused_by_name(bit, words):
    file = Code(_start="syscall").save(PGD, 1 << bit)
    assert words in ucov("decode", file, status=2).stderr


def test_a_trace_that_other_events_pause_is_incomplete(monkeypatch):
    plain = PerfFile.attribute
    monkeypatch.setattr(PerfFile, "attribute",
                        lambda file: plain(file)[:116] + struct.pack("<IQ", 1, 0))
    path, gaps = Code(_start="syscall").decode(PGD)
    assert path == ["_start"] and "aux-action" in gaps[0]
