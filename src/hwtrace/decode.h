/* Turning a perf.data with Intel PT or BTS into a recording. */
#pragma once

#include "hwtrace/witness.h"
#include "store/recording.h"

struct decode_options {
    const char *input;           /* a file, the folder of `perf record --kcore`, or - */
    const char *symfs, *vmlinux; /* or NULL */
    const char *const *module_globs;
    uint32_t module_glob_count; /* 0 records every module that ran */
    bool counts_packets;
    const struct observer *observer;
};

/*
 * Saves the recording at `output`, with blocks added where the trace showed the analysis to lack
 * them. If nothing decodes it fails, but still gives the witness and the recording, whose gaps say
 * why. The caller frees both in any case.
 */
MUST_CHECK struct error *decode_to_file(const struct decode_options *options, enum mode mode,
                                        const char *output, struct recording **recording,
                                        struct witness *witness);

/* Fills in the results, engine and gaps of `recording`, for just the modules and blocks it has. */
MUST_CHECK struct error *decode_into(const struct decode_options *options,
                                     struct recording *recording, struct witness *witness);
