/* Two stacks take turns on one thread, and one is abandoned half-way. */
#include <ucontext.h>

#include "../work.h"

static ucontext_t caller, coroutine;

static void produce(void)
{
    for (unsigned round = 0; round < 9; round++)
        if (other_work(round))
            swapcontext(&coroutine, &caller);
}

int main(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = map_pages(8, PROT_READ | PROT_WRITE), .ss_size = 32768};
    makecontext(&coroutine, produce, 0);
    for (volatile unsigned round = 0; round < 3; round++) {
        swapcontext(&caller, &coroutine);
        work(round);
    }
}
