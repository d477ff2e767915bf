"""The time that the analysis of a large AArch64 file takes, beside objdump's."""

import os

from harness import ROOT, UCOV, run
from measure import cost, median_seconds, scratch_folder, show

COMPILER = "debian/root/usr/lib/gcc/aarch64-linux-gnu/12/cc1"


def main() -> None:
    with scratch_folder():
        os.environ["XDG_CACHE_HOME"] = os.devnull
        run(ROOT / "packaging/sysroot.sh", "arm64", "debian", "cpp-12", timeout=None)
        objdump = cost(["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", COMPILER]).seconds
        seconds = median_seconds({"": [UCOV, "blocks", "--json", COMPILER]}, rounds=3)[""]
        show("cc1 for arm64: blocks --json / objdump -d", seconds / objdump, at_most=0.5,
             detail=f"{seconds:.2f} s against {objdump:.2f} s")


if __name__ == "__main__":
    main()
