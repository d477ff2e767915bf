/* Usage: host bpf|ptrace SCENARIO. Records commands in the current folder, and fails by aborting.
 */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define OPTIONS(...)                                                                               \
    ((struct ucov_options){.struct_size = sizeof(struct ucov_options), __VA_ARGS__})

enum {
    THREADS = 3,
    ROUNDS = 3,
};

static enum ucov_engine engine;

/* Sets `status` to the exit status of a complete recording. */
static struct ucov_error *record(const char *const *command, struct ucov_options options,
                                 int *status)
{
    struct ucov_recording *recording;
    struct ucov_summary summary = {.struct_size = sizeof(summary)};
    options.engine = engine;
    struct ucov_error *error = ucov_record_command(command, &options, &recording);
    if (!error) {
        CHECK(ucov_get_summary(recording, &summary) && !summary.gap_count);
        *status = WEXITSTATUS(summary.wait_status);
    }
    ucov_recording_free(recording);
    return error;
}

static void refuse(const char *program, struct ucov_options options, enum ucov_code code,
                   const char *words)
{
    int status;
    struct ucov_error *error = record(LIST(program), options, &status);
    CHECK(error && ucov_error_code(error) == code && strstr(ucov_error_message(error), words));
    CHECK(!strstr(ucov_error_message(error), " -"));
    ucov_error_free(error);
}

static void advises_its_own_options(void)
{
    refuse("./ticker", OPTIONS(.functions = LIST("none")), UCOV_ERROR_INVALID, "options.functions");
    refuse("./ticker", OPTIONS(.output = "ticker"), UCOV_ERROR_INVALID, "options.output");
}

static void refuses_what_it_lacks(void)
{
    refuse("./ticker", OPTIONS(.flags = UINT64_C(1) << 40), UCOV_ERROR_UNSUPPORTED,
           "does not have");
    refuse("./ticker", OPTIONS(.buffer_size = SIZE_MAX), UCOV_ERROR_INVALID, "buffer_size");
}

/* The orphan lives until our end of its pipe closes. */
static void leaves_orphans(void)
{
    int ends[2], status = 0;
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    must(record(LIST("sh", "-c", "./ticker; cat <&2 & exit 5"),
                OPTIONS(.modules = LIST("./ticker"), .streams = (int[]){0, 1, ends[0]},
                        .flags = UCOV_FLAG_NO_WAIT),
                &status));
    CHECK(status == 5);
}

static void *record_often(void *unused)
{
    for (int round = 0, status = 0; round < ROUNDS; round++) {
        must(record(LIST("./ticker"), OPTIONS(), &status));
        CHECK(status == 3);
    }
    return unused;
}

/* One thread's child must not keep open for writing what another's is about to run. */
static void records_side_by_side(void)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_create(&threads[index], NULL, record_often, NULL) == 0);
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_join(threads[index], NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    engine = strcmp(argv[1], "bpf") == 0 ? UCOV_ENGINE_BPF : UCOV_ENGINE_PTRACE;
#define SCENARIO(name) (strcmp(argv[2], #name) == 0 && ((name)(), true))
    return !(SCENARIO(advises_its_own_options) || SCENARIO(refuses_what_it_lacks) ||
             SCENARIO(leaves_orphans) || SCENARIO(records_side_by_side));
}
