/* A graph as a run of chunks, which is the same in a recording and in the cache. */
#pragma once

#include "cfg/graph.h"
#include "store/chunk.h"

MUST_CHECK struct error *graph_write(struct chunk_writer *writer, const struct graph *graph);

/* Checks every id, offset and order that graph.h's users rely on for safety. */
MUST_CHECK struct error *graph_read(struct chunk_reader *reader, struct graph **result);
