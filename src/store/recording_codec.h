/* The chunks of a recording other than graphs and events. */
#pragma once

#include "store/chunk.h"
#include "store/recording.h"

/* The first chunk. `mode` is the one to store, which may be weaker than the recording's. */
MUST_CHECK struct error *head_write(struct chunk_writer *writer, const struct recording *recording,
                                    enum mode mode);
MUST_CHECK struct error *head_read(struct chunk_reader *reader, struct recording **result);

/* A module's name and graph. Reading starts at the current chunk, and appends the module. */
MUST_CHECK struct error *module_write(struct chunk_writer *writer, const struct module *module);
MUST_CHECK struct error *module_read(struct chunk_reader *reader, struct recording *recording);

/* All that is known only at the end. Reading starts at the current chunk. */
MUST_CHECK struct error *results_write(struct chunk_writer *writer,
                                       const struct recording *recording);
MUST_CHECK struct error *results_read(struct chunk_reader *reader, struct recording *recording);

/* Follows the results, if the engines are no longer those that the head names. */
MUST_CHECK struct error *engines_write(struct chunk_writer *writer,
                                       const struct recording *recording);
