/* mprotect on the code makes the kernel put back the breakpoints that were disarmed. */
#include "../work.h"

int main(void)
{
    void *page = (void *)((size_t)work & -4096UL);
    for (volatile int round = 0; round < 3; round++) {
        work(10 + round);
        REQUIRE(!mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC));
        REQUIRE(!mprotect(page, 1, PROT_READ | PROT_EXEC));
    }
    other_work(5);
}
