/* Works, and then throws through a library's unwinder. */
#include <random>

#ifndef LIMIT
#define LIMIT 77
#endif

static volatile int sink;

extern "C" void work(int number)
{
    if (number > LIMIT)
        sink = 1;
}

int main(int argc, char **)
{
    for (int number = 70; number < 90; number++)
        work(number);
    if (argc > 1)
        __builtin_printf("%llu\n", std::random_device()() + __builtin_ia32_rdtsc());
    try {
        throw 1;
    } catch (int) {
        return 0;
    }
}
