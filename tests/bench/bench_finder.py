"""How the block finder's time and memory grow, and its memory on the largest library at hand."""

import os
from pathlib import Path

from harness import UCOV, run
from measure import Cost, cost, scratch_folder, show

UNITS = 10_000

# A branch, a call and a jump table with no range check, so that each unit hides the next.
UNIT = r"""
.macro unit
    test %esi, %esi; jz 1f; call leaf
1:  lea table\@(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax
    .pushsection .rodata
table\@: .long 2f - table\@, 3f - table\@, 4f - table\@, 5f - table\@
    .popsection
2:  inc %ecx
3:  dec %ecx
4:  neg %ecx
5:
.endm
.globl _start
leaf: ret
_start:
"""
SHAPES = {
    "many functions": ".rept {}\n.cfi_startproc; unit; call 9f; ret; .cfi_endproc; 9:\n.endr; ret",
    "one function": ".cfi_startproc\n.rept {}\nunit\n.endr; ret; .cfi_endproc",
    "one function, no unwind table": ".rept {}\nunit\n.endr; ret",
}


def analysis(binary: object) -> Cost:
    return min((cost([UCOV, "blocks", "--summary", binary]) for _ in range(3)),
               key=lambda one: one.seconds)


def generated(shape: str, units: int) -> Cost:
    Path("program.s").write_text(UNIT + shape.format(units) + "\n")
    run("gcc", "-nostdlib", "-static", "-s", "program.s", "-o", "program")
    assert f"{units}, 0 unresolved" in run(UCOV, "blocks", "--summary", "program").stdout
    return analysis("program")


def main() -> None:
    with scratch_folder():
        os.environ["XDG_CACHE_HOME"] = os.devnull
        for name, shape in SHAPES.items():
            small, large = (generated(shape, units) for units in (UNITS, 10 * UNITS))
            show(f"{name}: time at 10 times the size", large.seconds / small.seconds, at_most=13,
                 detail=f"{small.seconds:.2f} s, {large.seconds:.2f} s")
            show(f"{name}: memory at 10 times the size", large.peak_bytes / small.peak_bytes,
                 at_most=11, detail=f"{small.peak_bytes >> 20} MiB, {large.peak_bytes >> 20} MiB")
        libraries = Path("/usr/lib/x86_64-linux-gnu").glob("libLLVM*")
        library = max(libraries, key=lambda path: path.stat().st_size).resolve()
        os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
        one = cost([UCOV, "blocks", "--json", library])
        show(f"{library.name}: peak memory of blocks --json, GB", one.peak_bytes / 1e9,
             at_most=1.5, detail=f"{one.seconds:.1f} s")


if __name__ == "__main__":
    main()
