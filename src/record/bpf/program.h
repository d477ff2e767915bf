/* A loaded instance of the probe program. Its counters serve as many modules as they have room for.
 */
#pragma once

#include "base/array.h"
#include "record/bpf/channel.h"

struct program {
    int descriptor;
    struct site_hits *counters; /* shared with the kernel; NULL if hits are sent */
    uint32_t capacity, used;
};

/* `program` can be given to program_free() even after an error. */
MUST_CHECK struct error *program_load(const struct channel *channel,
                                      const struct probe_settings *settings, uint32_t capacity,
                                      struct program *program);
void program_free(struct program *program);

/* ERROR_UNSUPPORTED if this kernel lacks multi-uprobes, or the pid filter that `needs_filter`. */
MUST_CHECK struct error *program_check_links(const struct program *program, bool needs_filter);
