"""Line coverage of 100 test programs that share their sources, and the HTML report of SQLite.

Both are set against the analysis that recording them needs, without a cache. SQLITE_SOURCE may name
a sqlite3.c, which is then built with -O2 -g; otherwise the system's library, without lines,
is linked.
"""

import os
import random
from pathlib import Path

from harness import BUILD, ROOT, UCOV, build, run, ucov
from measure import median_seconds, scratch_folder, show
from source_project import record_all

TEST_PROGRAMS = 100
FUNCTIONS = 400


def analysis_of(*programs: Path) -> list[object]:
    analyser = build("api/analyse.c", f"-I{ROOT}/include", BUILD / "libucov.so")
    return ["env", f"XDG_CACHE_HOME={os.devnull}", f"LD_LIBRARY_PATH={BUILD}", analyser, *programs]


def library_source() -> str:
    """Functions with branches and loops, into each of which a shared helper is inlined."""
    chance = random.Random(1)
    lines = ["volatile int sink;", "static int clamp(int n)", "{", "    if (n > sink)",
             "        return sink;", "    return n;", "}"]
    for index in range(FUNCTIONS):
        lines += [f"int f{index}(int n)", "{"]
        for _ in range(6):
            lines += [f"    if (n & {1 << chance.randrange(8)}) {{",
                      f"        sink += clamp(n * {chance.randrange(99)});",
                      f"        for (int round = 0; round < n % {chance.randrange(2, 9)}; round++)",
                      "            sink ^= round;", "    }"]
        lines += ["    return sink;", "}"]
    return "\n".join(lines) + "\n"


def measure_lines() -> None:
    Path("library.c").write_text(library_source())
    run("gcc", "-O2", "-g", "-c", "library.c")
    programs = [Path(f"test{index}").absolute() for index in range(TEST_PROGRAMS)]
    for index, program in enumerate(programs):
        Path(f"{program}.c").write_text(f"int f{index}(int);\n"
                                        f"int main(void) {{ f{index}({index}); }}\n")
        run("gcc", "-O2", "-g", f"{program}.c", "library.o", "-o", program)
    record_all(programs)
    seconds = median_seconds({
        "analysis": analysis_of(*programs),
        "lines": [UCOV, "report", "--source", "library.c"],
    }, rounds=3)
    show(f"lines of {TEST_PROGRAMS} test programs / analysing them",
         seconds["lines"] / seconds["analysis"], at_most=1,
         detail=f"{seconds['lines']:.2f} s / {seconds['analysis']:.2f} s")


def measure_sqlite() -> None:
    source = os.environ.get("SQLITE_SOURCE")
    program = build("validate/query.c", "-O2", "-g", source or "-l:libsqlite3.a", "-lm")
    ucov("record", "--", program, status=None)
    seconds = median_seconds({
        "analysis": analysis_of(program),
        "pages": ["sh", "-c", 'exec "$0" report --html pages 2>&1', UCOV],
    })
    show("HTML report of SQLite / analysing it", seconds["pages"] / seconds["analysis"], at_most=3,
         detail=f"{seconds['pages']:.2f} s / {seconds['analysis']:.2f} s")


if __name__ == "__main__":
    with scratch_folder():
        measure_lines()
        measure_sqlite()
