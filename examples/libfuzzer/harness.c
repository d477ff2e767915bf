/* A libFuzzer harness that gets its feedback from ucov, about a library that is not instrumented.
 */
#include <stdio.h>
#include <stdlib.h>

#include <ucov.h>

#include "parser.h"

/* What an instrumented library would call. NOLINTBEGIN */
void __sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end);
void __sanitizer_cov_trace_cmp4(uint32_t first, uint32_t second);
void __sanitizer_cov_trace_cmp8(uint64_t first, uint64_t second);
void __sanitizer_weak_hook_memcmp(void *site, const void *first, const void *second, size_t size,
                                  int result);
/* NOLINTEND */

static struct ucov_feedback *feedback;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct ucov_options options = {
        .struct_size = sizeof(options),
        .modules = (const char *[]){"libparser.so", NULL},
        .flags = UCOV_FLAG_COMPARISONS,
    };
    struct ucov_error *error = ucov_feedback_start(&options, &feedback);
    if (error) {
        fprintf(stderr, "ucov: %s\n", ucov_error_message(error));
        exit(2);
    }
    size_t count;
    uint8_t *counters = ucov_feedback_counters(feedback, &count);
    __sanitizer_cov_8bit_counters_init(counters, counters + count);
    return 0;
}

static void pass_on(const struct ucov_comparison *comparison)
{
    const uint64_t *numbers = comparison->operands.numbers;
    const uint8_t *sizes = comparison->sizes;
    if (!comparison->is_number)
        __sanitizer_weak_hook_memcmp(
            (void *)(uintptr_t)comparison->site, comparison->operands.buffers[0],
            comparison->operands.buffers[1], sizes[sizes[1] > sizes[0]], 1);
    else if (sizes[0] == 8)
        __sanitizer_cov_trace_cmp8(numbers[0], numbers[1]);
    else if (sizes[0] == 4)
        __sanitizer_cov_trace_cmp4((uint32_t)numbers[0], (uint32_t)numbers[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    const struct ucov_comparison *comparisons;
    size_t count = ucov_feedback_take(feedback, &comparisons);
    for (size_t index = 0; index < count; index++)
        pass_on(&comparisons[index]);
    return 0;
}
