/* Does what the first byte of its input says, after a start-up that must happen only once. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

static volatile int sink;

#ifdef WITH_LIBRARY
int in_library(int value);
#else
#define in_library(value) (value)
#endif

FUNCTION static void repeat(int times)
{
    for (int round = 0; round < times; round++)
        sink += round % 3 ? 1 : sink;
}

#define GUARDED(bit) sink = value & (bit) ? getpid() : getppid()

FUNCTION static void treasure(int value)
{
    GUARDED(1);
    GUARDED(2);
    GUARDED(4);
    GUARDED(8);
    GUARDED(16);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* The C library finds the calling thread by an id that a fork must have renewed. */
FUNCTION static int knows_itself(void)
{
    clockid_t clock;
    struct timespec time;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 && clock_gettime(clock, &time) == 0;
}

FUNCTION int handle_input(const char *path)
{
    unsigned char input[2] = {0};
    if (read(path ? open(path, O_RDONLY) : STDIN_FILENO, input, sizeof(input)) < 0 ||
        !knows_itself())
        return 9;
    if (input[0] == 'c')
        raise(SIGSEGV);
    if (input[0] == 'h' && signal(SIGTERM, SIG_IGN) != SIG_ERR)
        pause();
    if (input[0] == 'f' && fork() == 0) {
        repeat(input[1]);
        _exit(0);
    }
    if (input[0] == 'f')
        wait(NULL);
    if (input[0] == 'r')
        repeat(input[1]);
    if (input[0] == 'R')
        repeat(20000000);
    if (input[0] == 't')
        treasure(input[1]);
    if (input[0] == 'l')
        sink = in_library(input[1]);
    return input[0] == 'e' ? 3 : 0;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (getenv("THREAD"))
        pthread_create(&thread, NULL, idle, NULL);
    const char *log = getenv("START_LOG");
    if (log && write(open(log, O_WRONLY | O_APPEND | O_CREAT, 0600), "s", 1) != 1)
        return 8;
    repeat(100);
    return handle_input(argc > 1 ? argv[1] : NULL);
}
