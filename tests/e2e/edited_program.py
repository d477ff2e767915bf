"""A large, seeded C program in several files, and a later version of it with a few edits.

Its functions are as alike as real ones, or more so: many are small, some are identical, some are
reached only through tables, and every file has a static function of the same name.
"""

import random
from dataclasses import dataclass, field
from pathlib import Path

FUNCTIONS_IN_A_FILE = 50

HEADER = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noinline))
extern volatile unsigned cells[16];
extern volatile int never, always;
extern unsigned counters[];
void complain(const char *text) __attribute__((cold));
void mark(unsigned value);
"""

MAIN = """\
volatile unsigned cells[16];
volatile int never, always = 1;
KEEP void complain(const char *text) { fputs(text, stderr); }
KEEP void mark(unsigned value) { counters[0] += value; }
unsigned counters[4];
"""


@dataclass
class Function:
    name: str
    statements: list[str]

    def text(self) -> str:
        body = "".join(f"    {statement}\n" for statement in self.statements)
        return f"KEEP unsigned {self.name}(unsigned x)\n{{\n{body}    return x;\n}}\n"


@dataclass
class Program:
    files: list[list[Function]] = field(default_factory=list)

    def functions(self) -> list[Function]:
        return [function for file in self.files for function in file]

    def write(self, folder: Path) -> list[Path]:
        folder.mkdir(exist_ok=True)
        header = HEADER + "".join(f"unsigned {each.name}(unsigned);\n" for each in self.functions())
        texts = {f"part{n}.c": file_text(n, file) for n, file in enumerate(self.files)}
        calls = "".join(f"    unsigned run{n}(void);\n    run{n}();\n" for n in range(len(texts)))
        texts["main.c"] = f"{MAIN}int main(void)\n{{\n{calls}}}\n"
        for name, text in texts.items():
            (folder / name).write_text(header + text)
        return [folder / name for name in texts]


def file_text(number: int, functions: list[Function]) -> str:
    """Each file calls its functions, and twins that differ only in their variable, by a table."""
    text = "static KEEP unsigned helper(unsigned x) { return x & 1 ? cells[1] : x + cells[2]; }\n"
    twins = [f"twin{number}_{twin}" for twin in range(3)]
    for twin in twins:
        text += f"static volatile unsigned {twin}_calls;\n"
        text += f"static unsigned {twin}(unsigned x) {{ if (x > 2) {twin}_calls++; return x; }}\n"
    text += "".join(function.text() for function in functions)
    names = ", ".join([function.name for function in functions] + twins)
    return text + f"""\
static unsigned (*const table[])(unsigned) = {{{names}}};
unsigned run{number}(void)
{{
    for (unsigned index = 0; index < sizeof(table) / sizeof(*table) - never; index++)
        for (unsigned x = 0; x < 1 + index % 4; x++)
            table[index](x * 7 + index);
    return helper(never);
}}
"""


def statement(choose: random.Random, callees: list[str], depth: int = 0) -> str:
    """No result flows back to a caller, so an edit changes the coverage of its function alone."""
    number, cell = choose.randrange(1, 12), f"cells[{choose.randrange(8, 16)}]"
    simple = [f"x += {number};", f"x ^= x >> {number};", f"{cell} = x;", f"x *= {2 * number + 1};",
              "mark(x);", f"{cell} = helper(x);"]
    if callees:
        simple += [f"if (x % 3 == 0) {cell} = {choose.choice(callees)}(x + {number});"] * 2
    if depth == 2 or choose.random() < 0.35:
        return choose.choice(simple)

    def inner() -> str:
        return statement(choose, callees, depth + 1)

    kind = choose.randrange(7)
    if kind == 0:
        return f"for (unsigned i = 0; i < (x & 3); i++) {{ {cell} += i; }}"
    if kind == 1 and depth == 0:
        cases = " ".join(f"case {case}: {inner()} break;" for case in range(6))
        return f"switch (x & 7) {{ {cases} }}"
    if kind == 2:
        return f'if (never == {number}) {{ complain("problem {choose.randrange(40)}"); abort(); }}'
    if kind == 3:
        return f"if (x > {number * 9}) {{ {inner()} }} else {{ {inner()} {cell} = {number}; }}"
    return f"if (x & {1 << choose.randrange(4)}) {{ {inner()} {cell} = x; }}"


def generate(seed: int, file_count: int = 7) -> Program:
    choose = random.Random(seed)
    program, leaves = Program(), list[str]()
    for number in range(file_count):
        program.files.append([])
        for index in range(FUNCTIONS_IN_A_FILE):
            callees = leaves if index % 3 else []
            length = choose.choice([1, 1, 2, 4, 6, 9])
            function = Function(f"f{number}_{index}",
                                [statement(choose, callees) for _ in range(length)])
            program.files[-1].append(function)
            if not callees:
                leaves.append(function.name)
    return program


def edited_pair(seed: int) -> tuple[Program, Program, dict[str, str]]:
    """Two versions, and for each edited function the list of the diff that must name it."""
    before, after, expected = generate(seed), generate(seed), {}
    edits = [
        ("lost", "if (always) mark(7001);", "if (always > 1) mark(7001);"),
        ("gained", "if (never > 5) mark(7002);", "if (never > -5) mark(7002);"),
        ("added", "", 'if (never == 77) puts("new");'),
        ("removed", 'if (never == 78) puts("old");', ""),
    ]
    indexes = random.Random(seed).sample(range(3 * FUNCTIONS_IN_A_FILE), 3 * len(edits))
    for turn, index in enumerate(indexes):
        kind, old, new = edits[turn % len(edits)]
        place = len(before.functions()[index].statements) // 2
        before.functions()[index].statements.insert(place, old)
        after.functions()[index].statements.insert(place, new)
        expected[after.functions()[index].name] = kind
    return before, after, expected
