/* What a module compares: numbers, the cases of switches, and the arguments of calls. */
#pragma once

#include "arch/comparison.h"
#include "binary/binary.h"
#include "plan/plan.h"

struct module_comparison {
    struct block_comparison found;
    uint32_t block;
};

typedef ARRAY(struct module_comparison) comparison_array; /* by block and offset */

/* Lists those in the blocks that a fuzzer's map has. */
MUST_CHECK struct error *comparisons_list(const struct plan *plan, const struct binary *binary,
                                          comparison_array *comparisons);
