/* Exceptions that run destructors, are caught by type and are thrown again. */
#include "../work.h"

struct Guard {
    ~Guard()
    {
        other_work(2);
    }
};

SEPARATE static void fail(int round)
{
    Guard guard;
    if (round == 1)
        throw 1;
    if (round == 3)
        throw 'c';
    work(round);
}

SEPARATE static void pass_on(int round)
{
    try {
        fail(round);
    } catch (char) {
        work(5);
        throw;
    }
}

int main()
{
    for (int round = 0; round < 5; round++) {
        try {
            pass_on(round);
        } catch (int) {
            work(4);
        } catch (...) {
            other_work(6);
        }
    }
}
