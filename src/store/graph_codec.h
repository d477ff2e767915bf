/* A graph as a run of chunks, which is the same in a recording and in the cache. */
#pragma once

#include "cfg/graph.h"
#include "store/chunk.h"

MUST_CHECK struct error *graph_write(struct chunk_writer *writer, const struct graph *graph);

/* Checks every id, offset and order that graph.h's users rely on for safety. */
MUST_CHECK struct error *graph_read(struct chunk_reader *reader, struct graph **result);

/*
 * Takes `chunks`, which are the graph's as it is now. Unless the graph changes, graph_write() then
 * copies them instead of encoding and compressing it again.
 */
void graph_keep_chunks(struct graph *graph, struct buffer *chunks);
