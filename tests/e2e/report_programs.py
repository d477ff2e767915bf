"""Programs that the tests and the benchmark of reports generate."""

import os
import random
from pathlib import Path

from harness import PROGRAMS, run

# Each replaces the name of a function of report_sample.c.
ODD_NAMES = {
    "always": b'</script><script>alert(1)</script><img src=x onerror="alert(2)">',
    "partly": b"quote\"', comma \\N \\ &amp; <b>",
    "never": b"bell\x07 escape\x1b[2J line\n bad\xff\xc0 turn\xe2\x80\xae",
}
ODD_FILE = b'<img src=x onerror=alert(3)>"\',\x1b\xff.c'


def oddly_named() -> Path:
    """report_sample.c, with odd names for its functions, its source file and the program."""
    source, program = Path(os.fsdecode(ODD_FILE)), Path(os.fsdecode(ODD_FILE[:-2])).absolute()
    source.write_text((PROGRAMS / "report_sample.c").read_text() + "// </script><h1>\x1b[2J\n")
    run("gcc", "-g", source, "-o", program)
    run("objcopy", *(f"--redefine-sym={old}={os.fsdecode(new)}" for old, new in ODD_NAMES.items()),
        program)
    return program


def many_functions(count: int, branches: int) -> Path:
    """Functions f0, f1... of 2 * branches + 1 blocks and many shapes. Every third one is called."""
    chance = random.Random(1)
    lines = [".globl _start", "_start:", *(f"call f{index}" for index in range(0, count, 3)),
             "mov $60, %eax", "xor %edi, %edi", "syscall", "hlt"]
    for index in range(count):
        lines += [f".type f{index}, @function", f"f{index}:"]
        for branch in range(branches):
            target = chance.randrange(branch, branches)
            lines += [f"test ${chance.randrange(256)}, %al", f"jz .L{index}_{target}",
                      "add $7, %eax", f"jmp .L{index}_{branch}", f".L{index}_{branch}:"]
        lines += ["inc %eax", "ret", f".size f{index}, .-f{index}"]
    Path("many.s").write_text("\n".join(lines) + "\n")
    run("gcc", "-nostdlib", "-static", "many.s", "-o", "many")
    return Path("many").absolute()
