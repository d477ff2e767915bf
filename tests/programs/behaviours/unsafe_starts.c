/* Blocks that start with, or have only, instructions that take no uprobe. */
#include "../work.h"

void run(char *bytes, long choice);
ASSEMBLE(run, X86_OR_ARM("   test $1, %esi; jz 1f\n"
                         "   .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
                         "1: mov $100, %ecx; test $2, %esi; jz 2f\n"
                         "   rep stosb\n"
                         "2: test $4, %esi; jz 3f\n"
                         "   lock incb (%rdi)\n"
                         "3: mov $39, %eax; test $3, %esi; jnz 4f\n"
                         "   syscall\n"
                         "4: ret",
                         "   tbz w1, 0, 1f\n"
                         "   dmb ish\n"
                         "1: add w2, w2, 1; tbz w1, 1, 2f\n"
                         "   ldr x3, 5f\n"
                         "2: add w2, w2, 1; tbz w1, 2, 3f\n"
                         "6: ldxrb w3, [x0]; add w3, w3, 1; stxrb w4, w3, [x0]; cbnz w4, 6b\n"
                         "3: mov x8, 172; tst w1, 3; b.ne 4f\n"
                         "   svc 0\n"
                         "4: ret\n"
                         "5: .xword 0x14000001d65f03c0"));

int main(void)
{
    char bytes[101];
    for (long choice = 0; choice < 11; choice++)
        run(bytes, choice);
}
