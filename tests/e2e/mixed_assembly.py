"""Seeded programs in assembly, with data between and inside their functions.

They have no symbols and no unwind tables. Each runs, prints a checksum of its data and exits with
0. The assembler, not ucov, says where the data is.
"""

import random
import struct
from dataclasses import dataclass
from pathlib import Path

from harness import run

MARKER = b"extents of the data:"
REGISTERS = ["eax", "ecx", "edx", "esi", "edi", "r8d", "r9d", "r10d"]
WORDS = ["usage", "error", "%s: %d\\n", "OK", "PQRSTUVW", "0123456789abcdef", "again", "y", "[]"]

# %r15 holds the checksum, and %r14 is always 0, which only running the program tells.
HELPERS = {
    "sum": "movzbl (%rdi), %eax; imul $31, %r15; add %rax, %r15; inc %rdi; dec %esi; jnz sum; ret",
    "sum_later": "push %rdi; xor %edi, %edi; pop %rdi; jmp sum",
    "leave_now": "xor %edi, %edi; mov $231, %eax; syscall",
    "leave_obscurely": "xor %edi, %edi; lea 60(%r14), %eax; syscall",
    "leave_if": "test %edi, %edi; jnz leave_now; ret",
    "pop_inline": "pop %rdi; call sum; jmp *%rdi",
    "skip_inline": "mov (%rsp), %rdi; call sum; mov %rdi, (%rsp); ret",
}
ENDINGS = [
    "call leave_now", "call leave_obscurely", "mov $1, %edi; call leave_if",
    "call *leave_slot(%rip)", "mov leave_slot(%rip), %rax; call *%rax",
    "mov $60, %eax; syscall", "push $60; pop %rax; syscall", "ud2", "hlt",
]


@dataclass
class Program:
    path: Path
    data: list[range]


class Writer:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.is_fixed = seed % 2 == 0
        self.function_count = self.chance.randint(2, 9)
        self.data_share = self.chance.choice([0.03, 0.1, 0.4, 0.9])
        # Such a program may show no other sign of having data among its code.
        self.is_sparse = self.data_share < 0.1
        self.label_count = 0
        self.readers: list[str] = []  # run at the start
        self.variables = ["leave_slot: .quad leave_now", "counter: .quad 0"]
        self.extents: list[str] = []

    def label(self) -> str:
        self.label_count += 1
        return f".L{self.label_count}"

    def slot(self, value: str) -> str:
        name = self.label()
        self.variables.append(f"{name}: .quad {value}")
        return f"{name}(%rip)"

    def arithmetic(self) -> str:
        def one() -> str:
            left, right = self.chance.sample(REGISTERS, 2)
            operation = self.chance.choice(["add", "sub", "xor", "mov", "and", "imul"])
            source = self.chance.choice([f"%{left}", f"${self.chance.randrange(2000)}"])
            return f"{operation} {source}, %{right}"
        return "; ".join(one() for _ in range(self.chance.randint(1, 4)))

    def numbers(self, directive: str, low: int, high: int) -> str:
        count = self.chance.choice([1, 1, 2, 3, 4, 8, 16, 40])
        values = (str(self.chance.randint(low, high)) for _ in range(count))
        return f"{directive} {', '.join(values)}"

    def contents(self) -> str:
        pick = self.chance.choice
        function = f"f{self.chance.randrange(self.function_count)}"
        return pick([
            self.numbers(".byte", 0, 255), self.numbers(".byte", 0, 255),
            self.numbers(".byte", 0, 16), self.numbers(".short", -300, 3000),
            self.numbers(".long", -300, 3000), self.numbers(".quad", -300, 3000),
            self.numbers(".long", 0, 2 ** 32 - 1), self.numbers(".double", -99, 99),
            f"{pick(['.long', '.quad'])} {pick([1000, 1001, 232, -24, 0xc3, 0xfeeb])}",
            f'{pick([".ascii", ".asciz"])} "{" ".join(self.chance.sample(WORDS, pick([1, 3])))}"',
            f".long {function} - ., counter - ., {pick([14, 30])}",
            f".quad {function}" if self.is_fixed else f".long {function} - .",
            # Instructions that are only data, as the templates of a code generator are.
            self.arithmetic(), f"{self.arithmetic()}; ret",
            pick(["", "endbr64; "])
            + f"push %rbp; mov %rsp, %rbp; {self.arithmetic()}; pop %rbp; ret",
        ])

    def bare_data(self, contents: str) -> tuple[str, str, str]:
        start, end = self.label(), self.label()
        self.extents.append(f".quad {start}, {end}")
        return f"{start}: {contents}\n{end}:", start, f"{end} - {start}"

    def data(self, must_be_named: bool = False) -> str:
        """Data and the code that reads it, in one of the ways that programs come by an address.

        Unnamed data is read at an offset from elsewhere, so nothing holds its address.
        """
        text, start, size = self.bare_data(self.contents())
        ways = [f"lea {start}(%rip), %rdi", f"mov {self.slot(start)}, %rdi",
                f"movzbl {start}(%rip), %eax; lea {start}(%rip), %rdi"]
        if self.is_fixed:
            ways.append(f"mov ${start}, %edi")
        if not must_be_named and not self.is_sparse:
            ways.append(f"lea _start(%rip), %rdi; add {self.slot(f'{start} - _start')}, %rdi")
        reader = self.chance.choice(["call sum", "call sum_later", f"call *{self.slot('sum')}"])
        self.readers.append(f"{self.chance.choice(ways)}; mov ${size}, %esi; {reader}")
        return self.chance.choice(["", "", ".p2align 3\n", ".p2align 4\n"]) + text

    def maybe_data(self, must_be_named: bool = False) -> str:
        return self.data(must_be_named) if self.chance.random() < self.data_share else ""

    def call(self, caller: int) -> str:
        if caller + 1 >= self.function_count:
            return self.arithmetic()
        callee = f"f{self.chance.randrange(caller + 1, self.function_count)}"
        way = self.chance.randrange(6)
        if way == 0:
            return f"call *{self.slot(callee)}"
        if way == 1:
            return f"mov {self.slot(callee)}, %rax; call *%rax"
        return f"lea {callee}(%rip), %rax; call *%rax" if way == 2 else f"call {callee}"

    def switch(self) -> str:
        cases, end = [self.label() for _ in range(4)], self.label()
        table, start, _ = self.bare_data(".long " + ", ".join(f"{case} - @" for case in cases))
        check = self.chance.choice([f"cmp $3, %eax; ja {end}", "and $3, %eax", ""])
        return "\n".join([
            f"lea {self.chance.randrange(4)}(%r14), %eax; {check}",
            f"lea {start}(%rip), %rdx; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax",
            table.replace("@", start), self.maybe_data(),
            *(f"{case}: {self.arithmetic()}; jmp {end}\n{self.maybe_data()}" for case in cases),
            f"{end}:"])

    def statement(self, function: int) -> str:
        after, kind = self.label(), self.chance.randrange(13)
        if kind < 3:
            return self.call(function)
        if kind == 3:
            return f"cmp $1, %r14; {self.chance.choice(['jb', 'je'])} {after}\n" \
                   f"{self.statement(function)}\n{after}:"
        if kind == 4:
            return f"lea 3(%r14), %r11d\n{after}: {self.arithmetic()}; dec %r11d; jnz {after}"
        if kind == 5:
            return f"jmp {after}\n{self.maybe_data()}\n{after}:"
        if kind == 6:
            ending = self.chance.choice(ENDINGS)
            return f"test %r14, %r14; jz {after}; {ending}\n{self.maybe_data()}\n{after}:"
        if kind == 7:
            return f"cmp $1, %r14; je {after}; jne {after}\n{self.maybe_data() or 'ud2'}\n{after}:"
        if kind == 8:
            # Without a name, such data cannot be told from code that never runs.
            skipped = self.maybe_data(must_be_named=True) or "ud2"
            return f"test %r14, %r14; jz {after}\n{skipped}\n{after}:"
        if kind == 9 and self.chance.random() < self.data_share:
            text, _, size = self.bare_data(self.contents())
            return f"mov ${size}, %esi; call {self.chance.choice(['pop', 'skip'])}_inline\n{text}"
        if kind == 10 and not self.is_sparse:
            return self.switch()
        if kind == 11:
            distance = self.slot(f"{after} - _start")
            return (f"lea _start(%rip), %rax; add {distance}, %rax; jmp *%rax\n"
                    f"{self.maybe_data()}\n{after}:")
        return f"{self.arithmetic()}; incq counter(%rip)"

    def function(self, number: int) -> str:
        prologue, epilogue = self.chance.choice([
            ("", ""), ("push %rbx", "pop %rbx"), ("push %rbp; mov %rsp, %rbp", "leave"),
            ("sub $24, %rsp", "add $24, %rsp")])
        body = [self.statement(number) for _ in range(self.chance.randint(1, 6))]
        return "\n".join([f"f{number}: {prologue}", *body, epilogue, "ret"])

    def source(self) -> str:
        parts = [self.function(number) for number in range(self.function_count)]
        parts += [f"{name}: {body}" for name, body in HELPERS.items()]
        self.chance.shuffle(parts)
        aligned = self.chance.choice(["", ".p2align 4"])
        parts = [f"{aligned}\n{part}\n{self.maybe_data()}" for part in parts]
        last = self.maybe_data()
        return "\n".join([
            ".globl _start", "_start: xor %r14d, %r14d; xor %r15d, %r15d; call f0", *self.readers,
            "push %r15; mov %rsp, %rsi; mov $8, %edx; mov $1, %edi; mov $1, %eax; syscall",
            "call leave_now", last, *parts, ".data", ".p2align 3", *self.variables,
            '.section .truth, ""', f'.ascii "{MARKER.decode()}"', f".quad {len(self.extents)}",
            *self.extents, ""])


def generate(seed: int) -> Program:
    """Builds a program in the current folder."""
    writer, path = Writer(seed), Path(f"mixed-{seed}").absolute()
    run("as", "-o", "mixed.o", input=writer.source())
    linking = [] if writer.is_fixed else ["-pie", "-dynamic-linker", "/lib64/ld-linux-x86-64.so.2"]
    run("ld", "-s", *linking, "mixed.o", "-o", path)
    truth = path.read_bytes().partition(MARKER)[2]
    count, = struct.unpack_from("<Q", truth)
    extents = struct.iter_unpack("<QQ", truth[8:][:16 * count])
    return Program(path, [range(start, end) for start, end in extents])
