/* Blocks that start with, or have only, instructions that take no uprobe. */
#include "../work.h"

void run(char *bytes, long choice);
ASSEMBLE(run, "   test $1, %esi; jz 1f\n"
              "   .byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
              "1: mov $100, %ecx; test $2, %esi; jz 2f\n"
              "   rep stosb\n"
              "2: test $4, %esi; jz 3f\n"
              "   lock incb (%rdi)\n"
              "3: mov $39, %eax; test $3, %esi; jnz 4f\n"
              "   syscall\n"
              "4: ret");

int main(void)
{
    char bytes[101];
    for (long choice = 0; choice < 11; choice++)
        run(bytes, choice);
}
