/* Freestanding code of src/inject/target/, laid out for the memory of a target. */
#pragma once

#include "base/buffer.h"
#include "inject/comparison_protocol.h"
#include "inject/fork_protocol.h"

/* It works at any page boundary. */
struct injected {
    struct buffer memory;
    uint64_t code_size; /* this much is to be executable, and the rest writable */
    uint64_t entry;
};

void injected_release(struct injected *injected);

/* It is entered between two instructions of the program, with any registers. */
MUST_CHECK struct error *injected_fork_server(const struct fork_settings *settings,
                                              struct injected *result);

/* It is called as relocator_add_log_call() does. */
MUST_CHECK struct error *injected_comparison_logger(const struct log_settings *settings,
                                                    struct injected *result);
