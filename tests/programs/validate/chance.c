/* Depends on something that changes from run to run, as its first argument says. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 3
#endif
#ifdef LARGE
char ballast[LARGE];
#endif

static volatile int zero, sink;

/* Prints a value, and takes a path that spells it out. */
static void show(uint64_t value)
{
    printf("%llx\n", (unsigned long long)value);
    for (; value; value >>= 1)
        if (value & 1)
            sink++;
}

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void *clocks(void *unused)
{
    struct timeval day;
    struct rusage usage;
    gettimeofday(&day, NULL);
    getrusage(RUSAGE_SELF, &usage);
    show(nanoseconds(CLOCK_REALTIME) ^ nanoseconds(CLOCK_MONOTONIC) ^ (uint64_t)clock());
    show((uint64_t)(day.tv_usec ^ time(NULL) ^ times(NULL) ^ usage.ru_stime.tv_usec));
    return unused;
}

static void random_bytes(void)
{
    uint64_t words[4];
    int device = open("/dev/urandom", O_RDONLY);
    memcpy(&words[0], (const void *)getauxval(AT_RANDOM), 8);
    if (getrandom(&words[1], 8, 0) + read(device, &words[2], 8) +
            readv(device, &(struct iovec){&words[3], 8}, 1) ==
        24)
        show(words[0] ^ words[1] ^ words[2] ^ words[3]);
}

static void family(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, clocks, NULL);
    pthread_join(thread, NULL);
    fflush(stdout);
    if (fork() == 0)
        execl("/proc/self/exe", "chance", "random", NULL);
    wait(NULL);
}

static void ids(void)
{
    char own[16] = "";
    if (readlink("/proc/self", own, sizeof(own) - 1) < 0 || atoi(own) != getpid())
        abort();
    pid_t child = fork();
    if (!child)
        _exit(0);
    show((uint64_t)getpid() << 32 | (uint64_t)wait(NULL));
}

static void addresses(void)
{
    show((uintptr_t)malloc(1));
    show((uintptr_t)malloc(1 << 20));
    show((uintptr_t)__builtin_frame_address(0));
    show((uintptr_t)stdout);
}

/* A clock that is not replayed. It counts hundredths of a second. */
static double uptime(void)
{
    char text[32] = "";
    int file = open("/proc/uptime", O_RDONLY);
    if (read(file, text, sizeof(text) - 1) <= 0)
        abort();
    close(file);
    return strtod(text, NULL);
}

/* A deadline must lie as far ahead in a later run, whose clock is behind the real one. */
static void deadline(void)
{
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    double start = uptime();
    uint64_t limit = nanoseconds(CLOCK_REALTIME) + 200000000;
    sem_timedwait(&semaphore,
                  &(struct timespec){(time_t)(limit / 1000000000), (long)(limit % 1000000000)});
    printf("waited long enough: %d\n", uptime() - start > 0.15);
    for (uint64_t end = nanoseconds(CLOCK_MONOTONIC) + 20000000;
         nanoseconds(CLOCK_MONOTONIC) < end;)
        sink++;
}

/* No replay reaches this. */
static uint64_t cycles(void)
{
    return __builtin_ia32_rdtsc() * 0x9e3779b97f4a7c15 >> 8;
}

static void inside(void)
{
    if (zero)
        sink++;
}

static void leap(jmp_buf back)
{
    longjmp(back, 1);
}

static int compare(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

/* Calls, recursion and a longjmp, in an order of chance. */
static void wander(uint64_t bits, int depth)
{
    jmp_buf back;
    for (volatile int bit = 0; bit < 16; bit++) {
        if (bits >> bit & 1)
            inside();
        else if (depth && bit % 4 == 0)
            wander(bits >> 16, depth - 1);
        else if (!setjmp(back))
            leap(back);
    }
}

static void afterwards(void)
{
    for (int round = 0; round < ROUNDS; round++)
        sink++;
}

static void noise(void)
{
    char letters[8];
    wander(cycles(), 2);
    memcpy(letters, &(uint64_t){cycles()}, sizeof(letters));
    qsort(letters, sizeof(letters), 1, compare);
    afterwards();
}

static void timing(void)
{
    printf("took %llu cycles\r\nresult %d\n", (unsigned long long)cycles(), ROUNDS);
}

static void status(void)
{
    timing();
    exit(ROUNDS);
}

/* Each run does the opposite of the one before. */
static void alternate(void)
{
    if (unlink("state") < 0)
        exit(creat("state", 0600) >= 0);
}

/* Each costs next to nothing, unless it is traced. */
static void many_calls(void)
{
    for (int left = (ROUNDS - 3) * 400000; left; left--)
        sink += getpgid(0);
}

static void read_clocks(void)
{
    clocks(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } moods[] = {{"clocks", read_clocks},  {"random", random_bytes},
                 {"family", family},       {"ids", ids},
                 {"addresses", addresses}, {"deadline", deadline},
                 {"noise", noise},         {"timing", timing},
                 {"status", status},       {"alternate", alternate},
                 {"calls", many_calls}};
    for (size_t index = 0; argc > 1 && index < sizeof(moods) / sizeof(*moods); index++)
        if (strcmp(argv[1], moods[index].name) == 0)
            moods[index].run();
    return 0;
}
