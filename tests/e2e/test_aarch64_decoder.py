"""The decoder of A64 against objdump, on random words and on those of the C library."""

import random
import re
import struct
from pathlib import Path

import pytest

from elf_file import ElfFile
from evidence import internal_tool
from harness import run
from oracle import CROSS_LIBRARIES

ENDS = [r"", r"b|bc?\.(al|nv)", r"bc?\.\w+|[ct]bn?z", r"bl", r"br(a[ab]z?)?", r"blr(a[ab]z?)?",
        r"e?ret(a[ab])?|drps"]
EXCEPTIONS = re.compile(r"svc|hvc|smc|brk|hlt|udf|dcps\d|tcancel")
# What the kernel refuses, and what must not be stepped by itself.
UNSAFE = re.compile(r"(ld|st)[al]?x[rp][bh]?|casp.*|msr|sysl?|bti|(pac|aut)i[ab](sp|z)|bc\..*|"
                    r"(br|blr|ret)a[ab]z?|eret.*|wf[ei]t?|movprfx|(cpy|set)[fg]?[pme].*")
READS_FIRST = re.compile(r"st(?!l?x|64bv).*|c?cm[pn]p?|tst|[ct]bn?z|bl?r.*|ret|cterm.*|rmif|"
                         r"setf\d+|wf[ei]t|ld(add|clr|eor|set|[su]m[ai][xn]).*|swp.*")


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    """For each word that objdump knows: its mnemonic, its operands, and ucov's numbers."""
    chance, library = random.Random(1), ElfFile(CROSS_LIBRARIES / "lib/libc.so.6")
    real = library.data[library.entry:library.entry + 400_000]
    words = [chance.getrandbits(32) for _ in range(60_000)]
    words += [0xd4000000 | chance.getrandbits(26) for _ in range(5_000)]
    words += [0xd61f0000 | chance.getrandbits(32) & 0x01e00fff for _ in range(5_000)]
    words += [0xd503201f | number << 5 for number in range(128)]
    words += sorted({word for word, in struct.iter_unpack("<I", real)})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("words"))
        Path("words").write_bytes(struct.pack(f"<{len(words)}I", *words))
        with open("words") as file:
            ours = run(internal_tool("aarch64/decode_words.c"), stdin=file).stdout.splitlines()
        text = run("aarch64-linux-gnu-objdump", "-Dz", "-b", "binary", "-m", "aarch64",
                   "--no-show-raw-insn", "words").stdout
    theirs = re.findall(r"^ *\w+:\t(\S+)\t?(.*?)(?:\s*//.*)?$", text, re.MULTILINE)
    rows = [(name, operands, None if line == "invalid" else list(map(int, line.split())))
            for (name, operands), line in zip(theirs, ours, strict=True) if name != ".inst"]
    assert len(rows) > 40_000
    return rows


def test_every_instruction_is_known(decoded):
    assert [row for row in decoded if not row[2]] == []


def test_transfers_and_their_targets(decoded):
    for name, operands, (end, _, _, named, _) in decoded:
        expected = next((kind for kind, form in enumerate(ENDS) if re.fullmatch(form, name)), 0)
        assert end >= len(ENDS) if EXCEPTIONS.fullmatch(name) else end == expected, name
        if 0 < expected <= 3 or (name in ("adr", "ldr") and "[" not in operands):
            assert named == int(operands.split()[-1], 16), (name, operands)


def test_allow_list(decoded):
    for name, operands, (_, fit, *_) in decoded:
        is_literal = re.fullmatch(r"ldr(sw)?|prfm", name) and "[" not in operands
        assert not fit or not (is_literal or UNSAFE.fullmatch(name) or EXCEPTIONS.fullmatch(name)
                               ), (name, operands)


def test_written_registers(decoded):
    for name, operands, (_, _, written, *_) in decoded:
        expected = re.findall(r"\[(x\d+|sp)(?:\], |, #\S+\]!)", operands)
        if not READS_FIRST.fullmatch(name):
            expected += re.findall(r"^([xw]\d+|w?sp)\b", operands)
        if re.match(r"lda?[nx]?p(sw)?$|ld(add|clr|eor|set)|swp", name):
            expected += re.findall(r"^\w+, ([xw]\d+)", operands)
        for register in expected:
            assert written >> (31 if "sp" in register else int(register[1:])) & 1, (name, operands)


def test_constants_and_offsets(decoded):
    for name, operands, (*_, value) in decoded:
        text = f"{name} {operands}"
        if found := re.fullmatch(r"(?:mov x\d+, #|adrp x\d+, )(0x\w+)", text):
            assert value == int(found[1], 16), text
        elif found := re.fullmatch(r"ld(?:u?rs?[bhw]?|p) .*\[x\d+, #(-?\d+)\]!?", text):
            assert value == int(found[1]) % 2**64, text
