"""Reports, exports, merges and diffs of recordings of AArch64 code, on a host of any kind."""

import json
import platform
import re
import struct
from pathlib import Path

import pytest

import edited_program
import oracle
from aarch64 import GCC, cross_build, record_by_qemu
from chunk_file import join_chunks, numbers, read_chunks
from harness import export, run, ucov
from listing import instructions, stripped

SOURCE = """#include <stdio.h>
__attribute__((noinline)) void greet(int count)
{
    if (count > 1)
        puts("several words");
    else
        putchar('1');
}
int main(int count, char **arguments)
{
    greet(count);
    return 0;
}
"""


@pytest.fixture
def greeter():
    Path("greeter.c").write_text(SOURCE)
    run(GCC, "-O1", "-g", "greeter.c", "-o", "greeter")
    return Path("greeter").absolute()


def lines_of(recording):
    text = ucov("export", "--format", "lcov", recording).stdout
    return {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", text, re.M)}


def test_reports_and_exports(greeter):
    reached = record_by_qemu("ucov.data", greeter, "word")
    (module,) = export()["modules"]
    assert module["architecture"] == "AArch64"
    assert oracle.check_coverage(module, reached) == 0
    assert (lines_of("ucov.data")[5], lines_of("ucov.data")[7]) == (1, 0)
    assert re.search(r"\bgreet\b", ucov("report").stdout)
    listing = ucov("report", "--annotate", "--function", "greet").stdout
    assert '// "several words"' in listing and "puts@plt" in listing
    shown = dict(re.findall(r"[|!] +0x(\w+) +([a-z.]+)", listing))
    known = instructions(greeter)
    assert len(shown) > 8
    assert all(known[int(at, 16)].split()[0] in (name, "mov") for at, name in shown.items())
    ucov("report", "--html", "pages")
    assert any("stp x29, x30" in page.read_text() for page in Path("pages").rglob("*.js"))
    ucov("export", "--format", "drcov", "-o", "drcov")
    table = Path("drcov").read_bytes().partition(b" bbs\n")[2]
    assert {start for start, *_ in struct.iter_unpack("<IHH", table)} == {
        oracle.start_of(block) for block in module["blocks"] if block["state"] == "covered"}


def test_merge_and_diff_of_runs(greeter):
    one, several = record_by_qemu("1.data", greeter), record_by_qemu("2.data", greeter, "word")
    ucov("merge", "-o", "ucov.data", "1.data", "2.data")
    (module,) = export()["modules"]
    assert module["architecture"] == "AArch64"
    oracle.check_coverage(module, one | several)
    result = json.loads(ucov("diff", "--json", "1.data", "2.data", status=1).stdout)
    known = instructions(greeter)
    starts = {start for start in map(oracle.start_of, module["blocks"])
              if not known[start].startswith("b\t")}  # a lone jump is only layout
    assert {oracle.start_of(block) for block in result["lost"]} == (one - several) & starts


@pytest.mark.skipif(platform.machine() == "aarch64", reason="no device: another processor")
def test_two_architectures(greeter):
    record_by_qemu("arm.data", greeter, "word")
    run("gcc", "-O1", "-g", "greeter.c", "-o", "native")
    ucov("record", "-o", "native.data", "--", "./native")
    ucov("merge", "-o", "ucov.data", "arm.data", "native.data")
    assert {module["architecture"] for module in export()["modules"]} == {"AArch64", "x86-64"}
    assert (lines_of("ucov.data")[5], lines_of("ucov.data")[7]) == (1, 1)
    for command in ["record", "--", greeter], ["validate", greeter, greeter]:
        result = ucov(*command, status=None)
        assert result.returncode > 1 and "is built for AArch64, and this machine" in result.stderr


def test_mark_of_the_format(greeter):
    record_by_qemu("ucov.data", greeter)
    chunks = read_chunks(Path("ucov.data").read_bytes())
    place = chunks.index((b"ARCH", numbers(1)))
    assert (chunks[place - 1][0], chunks[place + 1][0]) == (b"MODL", b"GRPH")
    chunks[place] = b"ARCH", numbers(77)
    Path("ucov.data").write_bytes(join_chunks(chunks))
    assert "architecture that this ucov does not know" in ucov("report", status=2).stderr


def test_diff_of_builds_in_which_every_address_has_moved():
    sources = edited_program.generate(seed=3, file_count=2).write(Path.cwd() / "source")
    functions = []
    for name, order, start in ("before", sources, "4000"), ("after", sources[::-1], "9a40"):
        twin = cross_build(order[0], "-O2", *order[1:], f"-Wl,-Ttext={start}", name=name)
        record_by_qemu(f"{name}.data", stripped(twin))
        blocks = json.loads(ucov("blocks", "--json", twin).stdout)["modules"][0]["blocks"]
        functions.append({block["addr"]: block["function"] for block in blocks})
    result = json.loads(ucov("diff", "--json", "--pairs", "before.data", "after.data").stdout)
    assert [result[name] for name in ("gained", "lost", "added", "removed")] == [[]] * 4
    pairs = [(functions[0][old], functions[1][new])
             for old, new, _ in result["modules"][0]["pairs"]]
    assert len(pairs) > 1000
    assert [pair for pair in pairs if pair[0] != pair[1] and not pair[0].startswith("sub_")] == []
