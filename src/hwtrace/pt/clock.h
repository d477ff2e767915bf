/* The time that a PT stream has reached. It lags by up to one interval between timing packets. */
#pragma once

#include "hwtrace/perf/data.h"
#include "hwtrace/pt/packets.h"

/* A zeroed clock has no time yet. */
struct pt_clock {
    uint64_t ticks;        /* of the time-stamp counter, at the latest TSC packet */
    uint64_t crystal;      /* ticks of the slower crystal clock since then */
    uint32_t last_crystal; /* its count at the latest TMA or MTC packet */
    uint32_t known_bits;   /* of `last_crystal`; 0 between a TSC and its TMA */
    uint16_t fast_counter; /* how far the TSC packet came after the crystal's tick */
    bool is_set;
};

/* Takes a TSC, TMA or MTC packet. */
void pt_clock_update(struct pt_clock *clock, const struct pt_settings *settings,
                     const struct pt_packet *packet);

/*
 * In perf's nanoseconds. Leaves `time` alone if the trace has given none. `reference` is a whole
 * value of the time-stamp counter from about then.
 */
void pt_clock_read(const struct pt_clock *clock, const struct pt_settings *settings,
                   uint64_t reference, uint64_t *time);
