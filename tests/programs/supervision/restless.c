/*
 * Prints its id. Until its input ends, its threads compute, start threads, fork, vfork, load the
 * library that it is given, and take timer signals and traps of their own, checking every result.
 */
#include <dlfcn.h>
#include <sys/time.h>

#include "../work.h"

static const char *library_path;
static unsigned expected;
static volatile int must_end;

HANDLER(handler)
{
    REQUIRE(work(9) == expected);
}

static void *compute(void *unused)
{
    REQUIRE(other_work(9) == expected);
    return unused;
}

static void start_process(void)
{
    pid_t child = fork();
    if (!child)
        _exit(work(9) != expected);
    REQUIRE(!wait_status(child));
    // NOLINTBEGIN(clang-analyzer-unix.Vfork, clang-analyzer-security.insecureAPI.vfork)
    child = vfork();
    if (!child)
        _exit(work(9) != expected);
    // NOLINTEND(clang-analyzer-unix.Vfork, clang-analyzer-security.insecureAPI.vfork)
    REQUIRE(!wait_status(child));
}

static void load_library(void)
{
    void *library = dlopen(library_path, RTLD_NOW);
    REQUIRE(library);
    unsigned (*run)(unsigned) = dlsym(library, "plugin_run");
    REQUIRE(run(9) == expected && !dlclose(library));
}

static void *repeat(void *job)
{
    while (!must_end) {
        if (job == (void *)0)
            pthread_join(start_thread(compute, NULL), NULL);
        else if (job == (void *)1)
            start_process();
        else if (job == (void *)2)
            load_library();
        else
            __asm__ volatile("int3");
    }
    return NULL;
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    library_path = arguments[1];
    expected = work(9);
    handle(SIGALRM, handler, SA_RESTART);
    handle(SIGTRAP, handler, SA_NODEFER);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    pthread_t threads[4];
    for (long job = 0; job < 4; job++)
        threads[job] = start_thread(repeat, (void *)job);
    dprintf(1, "%d\n", getpid());
    while (getchar() != EOF)
        dprintf(1, "0\n");
    must_end = 1;
    for (int job = 0; job < 4; job++)
        pthread_join(threads[job], NULL);
}
