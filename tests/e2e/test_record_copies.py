"""Code that the target copies, with our breakpoints or jumps in it."""

import pytest

from elf_file import ElfFile
from harness import export, run
from recorder import FAILED, MODES, blocks_by_address, covered_functions, program, record


def copier(*flags):
    return program("supervision/copies_code.c", *flags)


def state_of_price(binary):
    return blocks_by_address(export()["modules"][0])[ElfFile(binary).symbols()["price"]]["state"]


@pytest.mark.parametrize("how, flags", [("trampoline", []), ("trampoline", ["-DVISIBLY"]),
                                        ("hook", [])])
def test_block_that_ran_only_from_a_copy_is_unknown(how, flags, engine):
    binary = copier(*flags)
    result = record(engine, "hit", "--", binary, how)
    assert result.stdout == run(binary, how).stdout and "ran from a copy" in result.stderr
    assert state_of_price(binary) == "unknown" and "work" in covered_functions()


@pytest.mark.parametrize("mode", ["count", "trace"])
@pytest.mark.parametrize("how", ["trampoline", "hook", "aimed"])
def test_counts_have_a_gap_for_a_copy(how, mode, engine):
    binary = copier()
    assert record(engine, mode, "--", binary, how, status=FAILED).stdout == run(binary, how).stdout
    assert any("ran from a copy" in gap for gap in export()["gaps"])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("how", ["moved", "elsewhere"])
def test_text_that_is_copied_whole_is_followed(how, mode, engine):
    binary = copier()
    assert record(engine, mode, "--", binary, how).stdout == run(binary, how).stdout
    blocks, symbols = blocks_by_address(export()["modules"][0]), ElfFile(binary).symbols()
    assert [blocks[symbols[name]]["count"] for name in ("price", "work", "dearer")] == [
        1 if mode == "hit" else 2, 1, 0]


@pytest.mark.parametrize("mode", MODES)
def test_own_breakpoint_in_generated_code_is_the_targets(mode, engine):
    binary = copier()
    assert record(engine, mode, "--", binary, "own").stdout == run(binary, "own").stdout


def test_death_that_cannot_be_prevented_is_owned_up_to(engine):
    run(copier(), "hopeless")
    result = record(engine, "hit", "--", copier(), "hopeless", status=FAILED)
    assert f"ucov caused a {'SIGSEGV' if engine == 'detour' else 'SIGTRAP'}" in result.stderr


def refiller(is_whole):
    """The page is a part of the program's code, or all of one segment."""
    flags = ["-no-pie", "-Wl,--section-start=hot=0x900000"] if is_whole else []
    return program("supervision/refills_code.c", *flags, name=f"refills_{is_whole}")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rights, is_whole", [("rw", False), ("rw", True), ("rwx", False)])
def test_code_that_is_put_back_into_fresh_memory_is_followed(rights, is_whole, mode, engine):
    binary = refiller(is_whole)
    command = [binary, rights, "code"]
    assert record(engine, mode, "--", *command).stdout == run(*command).stdout
    counts = [block["count"] for block in export()["modules"][0]["blocks"]
              if block["function"] == "hot_sum"]
    # Two calls, for 5 and 8 rounds, of which 7 are odd.
    assert counts[:5] == ([1] * 5 if mode == "hit" else [2, 13, 7, 13, 2])


@pytest.mark.parametrize("mode", ["hit", "count"])
@pytest.mark.parametrize("is_whole", [False, True])
def test_data_that_is_mapped_over_code_stays_the_programs(is_whole, mode, engine):
    command = [refiller(is_whole), "rw", "data"]
    assert record(engine, mode, "--", *command, status=None).stdout == run(*command).stdout
