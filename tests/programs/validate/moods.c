/* Behaves as its first argument says. Each function starts with a branch for a test to flip. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 3
#endif

static volatile int zero, sink;

static void in_thread(void)
{
    if (zero)
        sink++;
}

static void *work(void *argument)
{
    in_thread();
    return argument;
}

static void in_child(void)
{
    if (zero)
        sink++;
}

static void in_handler(int number)
{
    if (zero)
        sink += number;
}

static void spawn(void)
{
    pthread_t threads[3];
    for (int index = 0; index < 3; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
}

static void crash(void)
{
    if (zero)
        sink = *(volatile int *)(intptr_t)zero;
}

static void spin(void)
{
    if (zero)
        for (;;)
            usleep(1000);
}

static void status(void)
{
    if (zero)
        exit(3);
}

static void repeat(void)
{
    for (int round = 0; round < ROUNDS; round++)
        sink++;
}

/* Runs after the first take another path, until the file is removed. */
static void remember(void)
{
    if (access("state", F_OK) == 0)
        sink++;
    fclose(fopen("state", "w"));
}

static void write_file(void)
{
    if (zero)
        return;
    FILE *file = fopen("result", "w");
    fprintf(file, "first\n%d\n", ROUNDS);
    fclose(file);
}

static void echo(void)
{
    for (int letter; (letter = getchar()) != EOF;)
        if (letter == '!')
            repeat();
}

/* As a table that hashes pointers does, takes a path that spells out an address. */
static void hash_address(void)
{
    for (uintptr_t bits = (uintptr_t)crash; bits; bits >>= 1)
        if (bits & 1)
            sink++;
}

/* As a program that looks for files beside itself does. */
static void find_self(void)
{
    char path[4096];
    ssize_t length = readlink("/proc/self/exe", path, sizeof(path) - sizeof("resource"));
    while (path[length - 1] != '/')
        length--;
    strcpy(path + length, "resource");
    if (getenv("NEEDS_RESOURCE") && access(path, F_OK) < 0)
        exit(4);
    crash();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } moods[] = {{"spawn", spawn},      {"crash", crash},   {"spin", spin},
                 {"status", status},    {"repeat", repeat}, {"remember", remember},
                 {"write", write_file}, {"echo", echo},     {"hash", hash_address},
                 {"self", find_self}};
    if (argc > 2 && !freopen(argv[2], "r", stdin))
        return 2;
    if (strcmp(argv[1], "conditions") == 0) {
        printf("%s %lu %p\n", argv[0], strlen((const char *)getauxval(AT_EXECFN)), (void *)&argc);
        return !(personality(-1UL) & ADDR_NO_RANDOMIZE);
    }
    for (size_t index = 0; index < sizeof(moods) / sizeof(*moods); index++)
        if (strcmp(argv[1], moods[index].name) == 0)
            moods[index].run();
    return 0;
}
