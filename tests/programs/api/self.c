/* Traces itself. The first argument names a scenario, which fails by aborting. */
#include <dirent.h>
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ucov.h>

#include "check.h"
#include "subject.h"

enum {
    THREADS = 4,
    ROUNDS = 5000,
    CODE_BYTES = 32,
};

static struct ucov_tracer *tracer;
static const struct ucov_recording *recording;

static struct ucov_error *try_start(enum ucov_mode mode, const char *const *modules,
                                    const char *const *functions)
{
    struct ucov_options options = {
        .struct_size = sizeof(options), .mode = mode, .modules = modules, .functions = functions};
    return ucov_tracer_start(&options, &tracer);
}

static void start(enum ucov_mode mode)
{
    must(try_start(mode, LIST("libsubject.so"), LIST("subject_*")));
    must(ucov_tracer_snapshot(tracer, &recording));
}

/* The first block of a function of a library. */
static uint32_t entry_of(uint32_t module, void *function)
{
    Dl_info place;
    uint32_t block;
    CHECK(dladdr(function, &place));
    CHECK(ucov_find_block(recording, module, (char *)function - (char *)place.dli_fbase, &block));
    return block;
}

static uint64_t take_count(uint32_t block)
{
    const struct ucov_hit *hits;
    size_t length = ucov_tracer_take(tracer, &hits), matches = 0;
    uint64_t count = 0;
    for (size_t index = 0; index < length; index++) {
        if (hits[index].block == block) {
            count = hits[index].count;
            matches++;
        }
    }
    CHECK(matches <= 1);
    return count;
}

static uint64_t total_count(uint32_t id)
{
    struct ucov_block block = {.struct_size = sizeof(block)};
    must(ucov_tracer_snapshot(tracer, &recording));
    CHECK(ucov_get_block(recording, 0, id, &block) && !ucov_get_gap(recording, 0));
    return block.count;
}

static void work(void)
{
    subject_classify(7);
    subject_classify(0);
    subject_spin(3);
}

static void save_work(enum ucov_mode mode, const char *path)
{
    start(mode);
    subject_classify(-1);
    take_count(0);
    subject_classify(1001);
    must(ucov_tracer_reset(tracer));
    work();
    must(ucov_tracer_snapshot(tracer, &recording));
    must(ucov_save(recording, path));
    ucov_tracer_stop(tracer);
}

static void saves(void)
{
    save_work(UCOV_MODE_HIT, "hit.data");
    save_work(UCOV_MODE_COUNT, "count.data");
}

static void counts(void)
{
    start(UCOV_MODE_COUNT);
    uint32_t tick = entry_of(0, subject_tick), classify = entry_of(0, subject_classify);
    for (uint64_t rounds = 0; rounds < 100; rounds++) {
        subject_spin((long)rounds);
        CHECK(take_count(tick) == rounds);
    }
    subject_spin(50);
    CHECK(total_count(tick) == 5000);
    CHECK(take_count(tick) == 50);
    subject_classify(-1);
    subject_classify(1);
    CHECK(take_count(classify) == 2);
}

/* Strict seccomp kills the process at any system call but read, write and exit. */
static void makes_no_system_call(void)
{
    start(UCOV_MODE_COUNT);
    uint32_t tick = entry_of(0, subject_tick);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    subject_spin(10);
    syscall(SYS_exit, take_count(tick) != 10);
}

static void disarms(void)
{
    char original[CODE_BYTES];
    const char *code = (const char *)subject_tick;
    memcpy(original, code, sizeof(original));
    start(UCOV_MODE_HIT);
    uint32_t tick = entry_of(0, subject_tick);
    for (int pass = 0; pass < 2; pass++) {
        CHECK(memcmp(original, code, sizeof(original)) != 0);
        subject_spin(5);
        CHECK(take_count(tick) == 1);
        CHECK(memcmp(original, code, sizeof(original)) == 0);
        subject_spin(5);
        CHECK(take_count(tick) == 0 && total_count(tick) == 1);
        must(ucov_tracer_reset(tracer));
        CHECK(total_count(tick) == 0);
    }
    ucov_tracer_stop(tracer);
    CHECK(memcmp(original, code, sizeof(original)) == 0);
}

static void *spin(void *unused)
{
    subject_spin(ROUNDS);
    return unused;
}

static void follows_threads(void)
{
    start(UCOV_MODE_COUNT);
    uint32_t tick = entry_of(0, subject_tick);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_create(&threads[index], NULL, spin, NULL) == 0);
    uint64_t sum = 0;
    for (int index = 0; index < THREADS; index++)
        while (pthread_tryjoin_np(threads[index], NULL) != 0)
            sum += take_count(tick);
    CHECK(sum + take_count(tick) == (uint64_t)THREADS * ROUNDS);
}

static void await_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void ignores_children(void)
{
    start(UCOV_MODE_COUNT);
    uint32_t tick = entry_of(0, subject_tick);
    subject_spin(3);
    pid_t child = fork();
    if (child == 0) {
        subject_spin(100);
        CHECK(take_count(tick) == 0 && ucov_tracer_reset(tracer));
        ucov_tracer_stop(tracer);
        start(UCOV_MODE_COUNT);
        subject_spin(2);
        CHECK(take_count(tick) == 2);
        _exit(0);
    }
    await_success(child);
    subject_spin(4);
    CHECK(take_count(tick) == 7);
}

static void is_unprobed(void)
{
    CHECK(*(volatile unsigned char *)subject_tick != 0xcc);
}

static void spares_others(void)
{
    start(UCOV_MODE_HIT);
    CHECK(*(volatile unsigned char *)subject_tick == 0xcc);
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/proc/self/exe", "self", "is_unprobed", NULL));
    await_success(child);
}

/* Taking hits calls into libc, and runs libucov's own code, which is linked statically. */
static void traces_what_it_calls(void)
{
    must(try_start(UCOV_MODE_HIT, LIST("libc.so", "self"), LIST("pread*", "pwrite*", "ucov_*")));
    const struct ucov_hit *hits;
    size_t total = 0;
    for (int round = 0; round < 20; round++)
        total += ucov_tracer_take(tracer, &hits);
    CHECK(total > 0 && ucov_tracer_take(tracer, &hits) == 0);
    must(ucov_tracer_snapshot(tracer, &recording));
    must(ucov_save(recording, "ucov.data"));
    ucov_tracer_stop(tracer);
}

static void outlasts_dlclose(void)
{
    void *library = dlopen("./libplugin.so", RTLD_NOW);
    CHECK(library);
    int (*classify)(int) = dlsym(library, "subject_classify");
    must(try_start(UCOV_MODE_HIT, LIST("./libplugin.so"), NULL));
    must(ucov_tracer_snapshot(tracer, &recording));
    uint32_t entry = entry_of(0, classify);
    classify(1);
    dlclose(library);
    CHECK(take_count(entry) == 1 && *(volatile unsigned char *)classify != 0xcc);
    ucov_tracer_stop(tracer);
    CHECK(!dlopen("./libplugin.so", RTLD_NOW | RTLD_NOLOAD));
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void expect(enum ucov_code code, struct ucov_error *error)
{
    CHECK(error && ucov_error_code(error) == code && !tracer);
    ucov_error_free(error);
}

static void refuses_and_cleans_up(void)
{
    int before = count_descriptors();
    expect(UCOV_ERROR_NOT_FOUND, try_start(UCOV_MODE_HIT, LIST("libplugin.so"), NULL));
    expect(UCOV_ERROR_NOT_FOUND, try_start(UCOV_MODE_HIT, LIST("./libplugin.so"), NULL));
    expect(UCOV_ERROR_INVALID, try_start(UCOV_MODE_TRACE, LIST("libsubject.so"), NULL));
    expect(UCOV_ERROR_INVALID, try_start(UCOV_MODE_HIT, LIST("libsubject.so"), LIST("nothing")));
    start(UCOV_MODE_HIT);
    ucov_tracer_stop(tracer);
    CHECK(count_descriptors() == before && wait(NULL) < 0);
}

int main(int argc, char **argv)
{
#define SCENARIO(name) (argc == 2 && strcmp(argv[1], #name) == 0 && ((name)(), true))
    return !(SCENARIO(work) || SCENARIO(saves) || SCENARIO(counts) ||
             SCENARIO(makes_no_system_call) || SCENARIO(disarms) || SCENARIO(follows_threads) ||
             SCENARIO(ignores_children) || SCENARIO(is_unprobed) || SCENARIO(spares_others) ||
             SCENARIO(traces_what_it_calls) || SCENARIO(outlasts_dlclose) ||
             SCENARIO(refuses_and_cleans_up));
}
