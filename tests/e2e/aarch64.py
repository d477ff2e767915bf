"""Building for AArch64 on any host, and standing in for a machine that could record there."""

from pathlib import Path

import oracle
from evidence import internal_tool
from harness import build, run

GCC = "aarch64-linux-gnu-gcc"
# Both compilers would otherwise make no tables of the tests' small switches.
GCC_FLAGS = ["--param=case-values-threshold=4"]
CLANG_FLAGS = ["--target=aarch64-linux-gnu", "-fuse-ld=lld",
               "-mllvm", "-aarch64-min-jump-table-entries=4"]


def cross_build(source: str | Path, *flags: object, compiler: str = "gcc", name: str = "") -> Path:
    if compiler.startswith("clang"):
        return build(source, *CLANG_FLAGS, *flags, compiler=compiler, name=name)
    return build(source, *GCC_FLAGS, *flags, compiler=f"aarch64-linux-gnu-{compiler}", name=name)


def record_by_qemu(recording: str, program: Path, *arguments: object) -> set[int]:
    """Saves what qemu-aarch64 runs of the program as a recording, and gives those addresses."""
    reached = oracle.emulate(program, *arguments, status=None).reached[program.resolve()]
    run(internal_tool("aarch64/save_reached.c"), program, recording,
        input="".join(f"{address}\n" for address in reached))
    return reached
