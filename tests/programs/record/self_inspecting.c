/* Runs a copy of one of its functions and sums its bytes. A breakpoint would show in both. */
#include "../work.h"

extern char inspected[], inspected_end[];
ASSEMBLE(inspected, "xor %eax, %eax; test %edi, %edi; jz 1f; mov $9, %eax; 1: ret; inspected_end:");

int main(void)
{
    char *copy = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    unsigned sum = 0;
    for (const char *byte = inspected; byte != inspected_end; byte++)
        sum += copy[byte - inspected] = *byte;
    printf("%u %u\n", sum, work(((int (*)(int))copy)(1) + ((int (*)(int))inspected)(0)));
}
