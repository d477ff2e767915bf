/* Loops, a jump table, recursion, a tail call, and calls through a pointer and back from libc. */
#include "../work.h"

SEPARATE static unsigned choose(unsigned choice)
{
    switch (choice) {
    case 0:
        return work(3);
    case 1:
        return other_work(7) + 1;
    case 2:
        work(1);
        __attribute__((fallthrough));
    case 3:
        return work(2) * 3;
    case 4:
        return puts("four");
    case 5:
        return puts("never") * 2;
    default:
        return 0;
    }
}

SEPARATE static unsigned fibonacci(unsigned index)
{
    return index < 2 ? index : fibonacci(index - 1) + fibonacci(index - 2);
}

static int compare(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

int main(void)
{
    unsigned (*volatile pointer)(unsigned) = fibonacci;
    unsigned total = pointer(8);
    for (unsigned choice = 0; choice < 12; choice++)
        total += choose(choice % 5 + choice / 11 * 7);
    char letters[] = "coverage";
    qsort(letters, strlen(letters), 1, compare);
    printf("%u %s\n", total, letters);
    return 3;
}
