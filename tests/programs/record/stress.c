/* stress exec|fork|threads ROUNDS: new code keeps running while address spaces come and go. */
#include "../work.h"

enum {
    PIECES = 32,
    THREADS = 8
};

/* Gives `value`, plus `piece` if it is odd, from blocks that belong to that piece alone. */
unsigned call_piece(unsigned value, unsigned piece);
ASSEMBLE(call_piece, ".set piece, 0\n"
                     ".rept 32\n"
                     "   cmp $piece, %esi; jne 2f\n"
                     "   mov %edi, %eax; test $1, %al; jz 1f\n"
                     "   add $piece, %eax\n"
                     "1: ret\n"
                     "2: .set piece, piece + 1\n"
                     ".endr\n"
                     "ud2");

static pthread_barrier_t start;
static unsigned rounds;

SEPARATE static void check(unsigned value, unsigned piece)
{
    REQUIRE(call_piece(value, piece % PIECES) == value + value % 2 * (piece % PIECES));
}

static void exec_chain(char **arguments)
{
    char rest[16];
    check(rounds, rounds);
    check(rounds + 1, rounds);
    snprintf(rest, sizeof rest, "%u", rounds - 1);
    if (rounds)
        REQUIRE(!execl(arguments[0], arguments[0], arguments[1], rest, NULL));
}

static void fork_storm(void)
{
    for (unsigned round = 0; round < rounds; round++) {
        if (!fork()) {
            check(round / PIECES, round);
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        REQUIRE(!status);
}

static void *busy(void *number)
{
    pthread_barrier_wait(&start);
    for (unsigned round = 0; round < rounds; round++)
        check(round / PIECES + (size_t)number, round);
    return NULL;
}

static void busy_threads(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t index = 0; index < THREADS; index++)
        threads[index] = start_thread(busy, (void *)index);
    for (size_t index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 2);
    rounds = atoi(arguments[2]);
    if (!strcmp(arguments[1], "exec"))
        exec_chain(arguments);
    else if (!strcmp(arguments[1], "fork"))
        fork_storm();
    else
        busy_threads();
}
