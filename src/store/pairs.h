/* Where indirect calls and jumps led: adding up, and the optional chunks that hold it. */
#pragma once

#include "store/chunk.h"
#include "store/recording.h"

/* Sorts the pairs, and makes one of those that name the same places. */
void pairs_settle(pair_array *pairs);

/* Adds `input` to `sum`. Both are settled, before and after. */
MUST_CHECK struct error *pairs_add(pair_array *sum, const pair_array *input);

/* Nothing is written if no module has pairs. */
MUST_CHECK struct error *pairs_write(struct chunk_writer *writer,
                                     const struct recording *recording);
MUST_CHECK struct error *pairs_read(struct chunk_reader *reader, struct recording *recording);
