"""The operands and the dictionary that `ucov afl` gives a fuzzer, and what it solves with them."""

import ctypes
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from actors import AS_USER
from fuzzer import AFL_SETTINGS, WATCHDOG_MILLISECONDS, driven, fuzzer, statistics, write_inputs
from live import wait_until

pytestmark = pytest.mark.large
SEED = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklm"
ANSWERS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGUSR2}

# From cmplog.h of AFL++ 4.04c, 4.21c and 4.22a: a header's format and the bits of its fields; a
# row's size; the formats of its two kinds of entry; and where a call's operands and lengths are.
LAYOUTS = {
    67633152: ("<Q", (0, 24), (48, 5), (54, 1), 1024, "<QQ16x", "31sB31sB", (0, 2, 1, 3)),
    88211456: ("<H", (0, 6), (6, 5), (11, 1), 1344, "<QQ26x", "32sB32sB", (0, 2, 1, 3)),
    151126016: ("<H", (0, 6), (6, 5), (11, 1), 2304, "<Q24xQ32x", "32s32sBB6x", (0, 1, 2, 3)),
}


def logged(table, size):
    header, hits, shape, kind, row_size, numbers, buffers, order = LAYOUTS[size]
    width, found = struct.calcsize(header), set()
    for row, (bits,) in enumerate(struct.iter_unpack(header, ctypes.string_at(table, width << 16))):
        count, bytes_less_one, is_call = (bits >> low & (1 << length) - 1
                                          for low, length in (hits, shape, kind))
        entry = struct.Struct(buffers if is_call else numbers)
        for index in range(count):
            values = entry.unpack(ctypes.string_at(
                table + (width << 16) + row * row_size + index * entry.size, entry.size))
            if is_call:
                first, second, first_size, second_size = (values[at] for at in order)
                found.add((first[:first_size & 0x7F], second[:second_size & 0x7F], first_size >> 7))
            else:
                found.add((bytes_less_one + 1, frozenset(values)))
    return found


@pytest.mark.parametrize("size", LAYOUTS)
def test_operands_in_each_layout(size):
    with fuzzer("--", driven("riddles.c", "-O2", "-s", "-fno-builtin"), "input",
                cmplog_size=size) as afl:
        assert afl.run(SEED)[0] == 0
        found = logged(afl.segments["CMPLOG_SHM"][1], size)
    narrow, choice, wide = struct.unpack_from("<IIQ", SEED)
    assert {(4, frozenset({narrow, 0xFEEDC0DE})), (8, frozenset({wide, 0x8BADF00D1BADB002})),
            (SEED[16:26], b"openSESAME", 0), (SEED[28:] + b"\0", b"swordfish\0", 1),
            *((4, frozenset({choice, 0x5CA1AB10 + case})) for case in range(7))} <= found


def test_an_unknown_layout_is_refused(capfd):
    with pytest.raises(struct.error), fuzzer("--", "true", cmplog_size=1 << 20):
        pass
    assert "CmpLog table of 1048576 bytes" in capfd.readouterr().err


def test_the_dictionary_has_what_the_code_compares_with():
    with fuzzer("--", driven("riddles.c", "-O2", "-s", "-fno-builtin"), "input") as afl:
        assert afl.dictionary == {
            struct.pack("<I", 0xFEEDC0DE), struct.pack("<Q", 0x8BADF00D1BADB002),
            struct.pack("<I", 0x5CA1AB10), b"openSESAME", b"swordfish"}


def solved():
    """For each signal, the run that first raised it."""
    names = sorted((path.name for path in Path("out/default/crashes").glob("id*")), reverse=True)
    return {int(re.search(r"sig:(\d+)", name)[1]): int(re.search(r"execs:(\d+)", name)[1])
            for name in names}


@pytest.mark.parametrize("compiler, flags, options", [
    ("gcc", ["-O2", "-fno-builtin"], []),
    ("clang", ["-O2"], ["--harness", "fuzz_one"]),
    ("gcc", ["-O0", "-static"], ["--persistent", "main"]),
])
def test_a_plain_user_solves_every_riddle(compiler, flags, options, home):
    binary = driven("riddles.c", *flags, "-s", compiler=compiler)
    write_inputs("in", {"seed": SEED})
    command = [*AS_USER, "afl-fuzz", "-t", str(WATCHDOG_MILLISECONDS),
               *"-s 1 -c 0 -E 20000 -i in -o out --".split(),
               "./ucov", "afl", *options, "--", binary, "@@"]
    with subprocess.Popen(command, env={**os.environ, **AFL_SETTINGS},
                          stdout=subprocess.DEVNULL) as campaign:
        wait_until(lambda: solved().keys() == ANSWERS or campaign.poll() is not None, "answers")
        campaign.terminate()
    assert solved().keys() == ANSWERS and max(solved().values()) <= 20000
    assert float(statistics("out/default")["stability"].rstrip("%")) >= 95
