"""Seeded x86-64 functions that depend on all that moved code must keep.

Flags are live across blocks and calls, leaf functions keep values in the red zone, and many blocks
are too short for a jump. Every path ends: jumps go forward, and loops use up r15.
"""

import random

REGISTERS = [("rax", "eax"), ("rbx", "ebx"), ("rcx", "ecx"), ("rdx", "edx"), ("rsi", "esi"),
             ("rdi", "edi"), ("rbp", "ebp"), ("r8", "r8d"), ("r12", "r12d"), ("r13", "r13d")]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
FUNCTIONS, BLOCKS = 6, 9


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.code: list[str] = []
        self.data: list[str] = []

    def instruction(self, is_leaf: bool) -> str:
        pick = self.random.choice
        (first, first32), (second, second32) = pick(REGISTERS), pick(REGISTERS)
        operation = pick("add sub and or xor cmp test adc sbb".split())
        memory = pick(["cell(%rip)", f"{pick([-8, -128])}(%rsp)" if is_leaf else "(%r14)"])
        return pick([
            f"{operation} %{first}, %{second}", f"{operation} ${pick([1, -7, 70000])}, %{first32}",
            f"{operation} %{first}, {memory}", f"{operation}l $5, {memory}",
            f"mov %{first32}, %{second32}", f"mov {memory}, %{first}", f"mov $9, %{first32}",
            f"lea 3(%{first},%{second},2), %{pick(REGISTERS)[0]}",
            f"movzbl %{pick(['ah', 'ch', 'bl'])}, %{pick(['eax', 'ecx', 'ebx'])}",
            f"movslq %{first32}, %{second}", f"{pick(['inc', 'dec', 'neg', 'not'])} %{first}",
            f"cmov{pick(CONDITIONS)} %{first}, %{second}", f"set{pick(CONDITIONS)} %cl",
            f"rcl %{first}", "bt $3, %eax", "cltd", f"xchg %eax, %{first32}",
        ])

    def table_jump(self, later: list[str]) -> str:
        table = f".Ltable{len(self.data)}"
        self.data.append(f"{table}: .quad " + ", ".join(self.random.choices(later, k=4)))
        return f"mov %eax, %r9d; and $3, %r9d; jmp *{table}(,%r9,8)"

    def call(self, function: int) -> str:
        callee = f"generated_{self.random.randrange(function + 1, FUNCTIONS)}"
        slot = f".Lslot{len(self.data)}"
        self.data.append(f"{slot}: .quad {callee}")
        return self.random.choice([f"call {callee}", f"call {callee}", f"call *{slot}(%rip)",
                                   f"mov ${callee}, %r10d; call *%r10"])

    def ending(self, function: int, labels: list[str], index: int, is_leaf: bool) -> str:
        pick, later = self.random.choice, labels[index + 1:]
        near = labels[min(index + 2, len(labels) - 1)]
        kind = self.random.randrange(12)
        if kind < 4:
            return f"j{pick(CONDITIONS)} {pick([near, pick(later)])}"
        if kind < 8 and not is_leaf:
            return "; ".join(self.call(function) for _ in range(pick([1, 1, 2])))
        return pick([
            f"dec %r15; jg {pick(labels[1:index + 1] or later)}", f"jmp {near}",
            f"{pick(['loop', 'loope', 'jrcxz'])} {near}", self.table_jump(later), "",
            # There is no such call. Stepping shows in r11, and skips the next instruction's trap.
            f"{pick(['mov $9999, %eax', 'xchg %eax, %r11d'])}; syscall; mov $9999, %r11d",
        ])

    def function(self, number: int) -> None:
        is_leaf = number >= FUNCTIONS - 2
        labels = [f".L{number}_{index}" for index in range(BLOCKS + 1)]
        self.code += [f".globl generated_{number}; .type generated_{number}, @function",
                      f"generated_{number}: .cfi_startproc",
                      "mov %rax, -8(%rsp); mov %rbx, -128(%rsp)" if is_leaf else ""]
        for index in range(BLOCKS):
            self.code.append(f"{labels[index]}:")
            length = self.random.choice([0, 1, 1, 3])
            self.code += [self.instruction(is_leaf) for _ in range(length)]
            self.code.append(self.ending(number, labels, index, is_leaf))
        last = "ret" if is_leaf or self.random.randrange(2) else f"jmp generated_{number + 1}"
        self.code += [f"{labels[-1]}: {last}",
                      f".cfi_endproc; .size generated_{number}, . - generated_{number}"]


def source(seed: int) -> str:
    """For tests/programs/record/signal_everywhere.c, in a program with fixed addresses."""
    writer = Writer(seed)
    for number in range(FUNCTIONS):
        writer.function(number)
    return "\n".join([".text", *writer.code, ".globl end_of_generated; end_of_generated: int3",
                      ".section .rodata", ".balign 8", *writer.data,
                      '.section .note.GNU-stack, "", @progbits', ""])
