/* The functions of the original in which two runs may part without the rewrite being at fault. */
#pragma once

#include "base/map.h"
#include "validate/validate.h"

/* A zeroed one is empty, and AUTO_FREE works on one. */
struct noise {
    struct map causes; /* of a module and function, the enum noise_cause */
};

static inline uint64_t noise_key(uint32_t module, uint32_t function)
{
    return (uint64_t)module << 32 | function;
}

/* Adds the functions that a comparison of the original with itself had to leave out. */
MUST_CHECK struct error *noise_learn(struct noise *noise, const struct finding *repeat);

/* Whether the run came to a landing pad, as it does when an exception unwinds the stack. */
bool noise_has_unwound(const struct recording *recording);

/* Adds the functions that ran in the trace to find landing pads. They read the unwind tables. */
MUST_CHECK struct error *noise_learn_unwinders(struct noise *noise, const struct recording *trace);
