"""A small project with two test programs that share their sources, and readers of line coverage."""

import collections
import json
import os
from pathlib import Path
from typing import Any

from harness import run, ucov

FILES = {
    "src/halve.h": """\
static inline int halve(int n)
{
    return n / 2;
}
""",
    "src/sign.c": """\
#include "halve.h"
volatile int sink;

int sign(int n)
{
    if (n > 0) {
        sink += halve(n);
        sink ^= 5;
        return 1;
    }
    if (n == 0)
        return 0; /* zero */
    sink -= halve(n);
    return -1;
}

int never(int n)
{
    sink = n * 3;
    return sink;
}
""",
    "tests/up.c": "int sign(int);\nint main(void)\n{\n    return sign(4) + sign(6) != 2;\n}\n",
    "tests/down.c": "int sign(int);\nint main(void)\n{\n    return sign(-4) != -1;\n}\n",
}


class Project:
    """Writes the files into a folder below the current one."""

    def __init__(self, folder: str = ".") -> None:
        self.root = Path(folder).absolute()
        self.source = self.root / "src/sign.c"
        for name, text in FILES.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def edit(self, old: str, new: str, name: str = "src/sign.c") -> None:
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def line(self, text: str) -> int:
        (number,) = [number for number, line in enumerate(self.source.read_text().splitlines(), 1)
                     if text in line]
        return number

    def build(self, *flags: object, compiler: str = "gcc") -> list[Path]:
        tests = sorted(self.root.glob("tests/*.c"))
        for test in tests:
            run(compiler, "-g", *flags, test, *sorted(self.root.glob("src/*.c")),
                "-o", self.root / test.stem)
        return [self.root / test.stem for test in tests]

    def record(self, output: str = "ucov.data", *flags: object, compiler: str = "gcc",
               mode: str = "hit") -> str:
        record_all(self.build(*flags, compiler=compiler), "-o", output, "--mode", mode)
        return output


def record_all(programs: list[Path], *options: object) -> None:
    ucov("record", *options, *(f"--module={program}" for program in programs), "--",
         "sh", "-c", 'for test; do "$test"; done; exit 0', "sh", *programs)


def parse_lcov(text: str) -> dict[str, Any]:
    """For each file, the fields of each kind of record. Checks what lcov 2 insists on."""
    files = {}
    for section in text.split("end_of_record\n")[:-1]:
        records = collections.defaultdict(list)
        for entry in section.splitlines():
            kind, value = entry.split(":", 1)
            records[kind].append(value.split(","))
        lines = {int(line): int(count) for line, count in records["DA"]}
        functions = {name: int(count) for count, name in records["FNDA"]}
        branches = collections.defaultdict(list)
        for line, _, _, count in records["BRDA"]:
            branches[int(line)].append(None if count == "-" else int(count))
        assert 0 not in lines and set(branches) <= set(lines)
        assert all(any(counts) == bool(lines[line]) for line, counts in branches.items())
        assert len(functions) == len(records["FN"])
        assert all(lines[int(line)] or not functions[name] for line, name in records["FN"])
        check_reaches(records["FN"], functions, lines)
        assert int(records["LH"][0][0]) == sum(map(bool, lines.values()))
        files[",".join(records["SF"][0])] = {
            "lines": lines, "functions": functions, "branches": branches,
            "function_total": (int(records["FNH"][0][0]), int(records["FNF"][0][0]))}
    return files


def check_reaches(starts: list[list[str]], functions: dict[str, int],
                  lines: dict[int, int]) -> None:
    """genhtml 2.3 lets a function reach to the next, and refuses a missed one with a hit line."""
    calls: collections.Counter[int] = collections.Counter()
    for line, name in starts:
        if "{lambda(" not in name:
            calls.update({int(line): functions[name]})
    for number in (number for number, count in lines.items() if count):
        above = [start for start in calls if start <= number]
        assert not above or calls[max(above)], number


def lcov_of(*options: object) -> dict[str, Any]:
    """By file name."""
    files = parse_lcov(ucov("export", "--format", "lcov", *options).stdout)
    return {os.path.basename(path): file for path, file in files.items()}


def gcov_of(folder: Path) -> dict[str, Any]:
    """By file name, the lines and functions of all .gcda files in a folder, added up."""
    files: dict[str, Any] = collections.defaultdict(
        lambda: {"lines": collections.Counter(), "functions": collections.Counter()})
    for data in folder.glob("*.gcda"):
        for file in json.loads(run("gcov", "--json-format", "--stdout", data).stdout)["files"]:
            own = files[os.path.basename(file["file"])]
            for line in file["lines"]:
                own["lines"].update({line["line_number"]: line["count"]})
            for function in file["functions"]:
                own["functions"].update({function["name"]: function["execution_count"]})
    return dict(files)
