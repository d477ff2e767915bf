/* Does something that can hide a faulty rewrite, as its first argument says. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef LIMIT
#define LIMIT 77
#endif

static volatile int sink, has_rung;
static char *own_name;

static void work(int number)
{
    if (number > LIMIT)
        sink = 1;
}

static void child(void)
{
    for (int number = 70; number < 90; number++)
        work(number);
}

static void by_name(void)
{
    if (fork() == 0)
        _exit(execl(own_name, own_name, "child", NULL));
    wait(NULL);
}

static void as_other_user(void)
{
    if (setuid(61001) == 0)
        by_name();
}

static void by_descriptor(void)
{
    fexecve(open(own_name, O_RDONLY), (char *[]){own_name, "child", NULL}, environ);
}

static void by_shell(void)
{
    setenv("PROGRAM", own_name, 1);
    exit(system("\"$PROGRAM\" child") != 0);
}

static void in_chroot(void)
{
    if (chroot(".") == 0)
        execl("/habits", "habits", "child", NULL);
    exit(9);
}

static void cache(void)
{
    if (open("cache", O_CREAT | O_EXCL, 0600) >= 0)
        work(100);
}

/* No branch tells the first run from the others. */
static void greet(void)
{
    printf("%d\n", open("cache", O_CREAT | O_EXCL, 0600) >= 0);
}

/* The same numbers in every run, in an order of chance. */
static void shuffle(void)
{
    unsigned start = (unsigned)(__builtin_ia32_rdtsc() * 0x9e3779b97f4a7c15 >> 40);
    for (unsigned index = 0; index < 100; index++)
        work((int)((start + index) % 100));
}

/* The number of turns varies too, or two runs would now and then have the same totals. */
static void gamble(void)
{
    for (unsigned left = 400 + (__builtin_ia32_rdtsc() * 0x9e3779b97f4a7c15 >> 53); left; left--)
        work((int)((__builtin_ia32_rdtsc() * 0x9e3779b97f4a7c15 >> 40) % 150));
}

static void ring(int number)
{
    has_rung = number;
}

static void await_alarm(void)
{
    child();
    signal(SIGALRM, ring);
    ualarm(3000, 0);
    while (!has_rung)
        usleep(20);
}

static void own_id(void)
{
    printf("%d\n", getpid());
}

static void fail(void)
{
    exit(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {{"child", child},        {"name", by_name},
                  {"user", as_other_user}, {"descriptor", by_descriptor},
                  {"shell", by_shell},     {"cache", cache},
                  {"greet", greet},        {"shuffle", shuffle},
                  {"gamble", gamble},      {"alarm", await_alarm},
                  {"chroot", in_chroot},   {"id", own_id},
                  {"fail", fail}};
    own_name = argv[0];
    for (size_t index = 0; argc > 1 && index < sizeof(habits) / sizeof(*habits); index++)
        if (strcmp(argv[1], habits[index].name) == 0)
            habits[index].run();
    return 0;
}
