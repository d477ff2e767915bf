/* Every kind of conditional branch, in both directions and unequally often. */
#include "../work.h"

void compare(long left, long right);
ASSEMBLE(compare,
         X86_OR_ARM(".irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g\n"
                    "   cmp %rsi, %rdi; j\\condition 1f; inc %eax; 1:\n"
                    ".endr\n"
                    "   mov %rdi, %rcx; jrcxz 2f; inc %eax\n"
                    "2: mov $3, %ecx\n"
                    "3: inc %eax; loop 3b\n"
                    "   mov $4, %ecx\n"
                    "4: cmp %rsi, %rdi; loopne 4b\n"
                    "   ret",
                    ".irp condition, eq, ne, hs, lo, mi, pl, vs, vc, hi, ls, ge, lt, gt, le\n"
                    "   cmp x0, x1; b.\\condition 1f; add w2, w2, 1; 1:\n"
                    ".endr\n"
                    ".irp test, \"cbz w0\", \"cbz x0\", \"cbnz x1\", \"cbz xzr\", \"tbz x0, 63\"\n"
                    "   \\test, 2f; add w2, w2, 1; 2:\n"
                    ".endr\n"
                    ".irp test, \"tbnz x0, 32\", \"tbz w1, 1\", \"tbnz w1, 0\"\n"
                    "   \\test, 2f; add w2, w2, 1; 2:\n"
                    ".endr\n"
                    "   ret"));

int main(void)
{
    static const long values[] = {0, 1, -1, 3, -__LONG_MAX__ - 1};
    for (int left = 0; left < 5; left++)
        for (int right = 0; right < 4; right++)
            compare(values[left], values[right]);
}
