/* Recognising the input that a fuzzer has put in place, as a file argument or on standard input. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/array.h"
#include "base/buffer.h"

struct input {
    ARRAY(const char *) paths;
    bool is_on_standard_input;
    struct buffer contents;
};

void input_release(struct input *input);

/* The files are those among the arguments that were written at or after `since`. */
MUST_CHECK struct error *input_find(struct input *input, char *const *command,
                                    struct timespec since);

static inline bool input_is_found(const struct input *input)
{
    return input->is_on_standard_input || input->paths.count;
}

MUST_CHECK struct error *input_hash(struct input *input, uint64_t *hash);
