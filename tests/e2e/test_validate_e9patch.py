"""A file in e9patch's format runs other code than its segments hold."""

import struct
from pathlib import Path

import pytest

from elf_file import ElfFile
from harness import PROGRAMS, build, private_copy, run, symbols, ucov
from rewriting import file_offset, validate

PAGE, LOADER, LOADER_START, TRAMPOLINE = 4096, 0x900000, 256, 0x700000
PT_NOTE, JZ, JNZ = 4, 0x84, 0x85


def patched(branch=JZ, mask=1):
    """Moves the test and the branch before `odd` to a trampoline."""
    original = build("validate/by_hand.S", "-no-pie", name="original")
    names, image = symbols(original), bytearray(original.read_bytes())
    image += bytes(-len(image) % PAGE)
    site, offset = names["odd"] - 6, len(image)
    page = site - site % PAGE
    values = {"OFFSET": offset, "PAGE": page, "ENTRY": names["_start"], "ODD": names["odd"],
              "EVEN": names["even"], "BRANCH": branch, "MASK": mask}
    run("gcc", "-c", PROGRAMS / "validate/patch.S", *(f"-D{key}={values[key]}" for key in values))
    run("objcopy", "-Obinary", "-j.text", "patch.o", "pages")
    code = image[file_offset(ElfFile(original), page):][:PAGE]
    code[site - page:site - page + 5] = struct.pack("<Bi", 0xe9, TRAMPOLINE - site - 5)
    image += Path("pages").read_bytes() + code

    note = next(at for at in range(64, PAGE, 56) if image[at] == PT_NOTE)
    struct.pack_into("<2I6Q", image, note, 1, 5, offset, LOADER, LOADER, PAGE, PAGE, PAGE)
    struct.pack_into("<Q", image, 24, LOADER + LOADER_START)
    private_copy(original, "patched").write_bytes(image)
    run("./patched")
    return original, "patched"


@pytest.mark.parametrize("level", ["order", "set"])
def test_trampolines_are_followed(engine, level):
    answer = validate("--engine", engine, "--level", level, *patched())
    (module,) = answer["modules"]
    assert (answer["verdict"], module["mapping"], module["added_blocks"]) == ("same", "e9patch", 1)


def test_a_fault_in_a_trampoline_is_found():
    programs = patched(branch=JNZ)
    answer = validate(*programs)
    assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", "step")
    assert "leads elsewhere" in ucov("validate", *programs, status=1).stdout


def test_another_instruction_in_a_trampoline_is_never_same():
    assert validate(*patched(mask=2))["verdict"] != "same"
