/* A libFuzzer harness that gets its feedback from ucov, about a library that is not instrumented.
 */
#include <stdio.h>
#include <stdlib.h>

#include <ucov.h>

#include "parser.h"

/* libFuzzer clears these before each input, and reads them after it. */
__attribute__((section("__libfuzzer_extra_counters"))) static volatile uint8_t counters[4096];

static struct ucov_tracer *tracer;

static void print_notice(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "ucov: %s\n", message);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct ucov_options options = {
        .struct_size = sizeof(options),
        .mode = getenv("FUZZ_COUNTS") ? UCOV_MODE_COUNT : UCOV_MODE_HIT,
        .modules = (const char *[]){"libparser.so", NULL},
        .notice = print_notice,
    };
    struct ucov_error *error = ucov_tracer_start(&options, &tracer);
    if (error) {
        print_notice(NULL, ucov_error_message(error));
        exit(2);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* libFuzzer tries the empty input first and ignores its feedback, which hit mode gives once. */
    if (size == 0)
        return 0;
    parse(data, size);

    const struct ucov_hit *hits;
    size_t count = ucov_tracer_take(tracer, &hits);
    for (const struct ucov_hit *hit = hits; hit < hits + count; hit++)
        counters[hit->block % sizeof(counters)] = hit->count < UINT8_MAX ? hit->count : UINT8_MAX;
    return 0;
}
