/*
 * Two graphs of one module laid over each other. They may cut it into different blocks, so results
 * are compared and joined by address range, never by block id.
 */
#pragma once

#include "cfg/graph.h"

/* A range that neither graph cuts further. It ran whenever a block that holds it did. */
struct piece {
    uint64_t address;
    uint32_t size;
    uint32_t blocks[2]; /* that hold it, in each graph; NO_ID where that graph has no code */
    /* It starts inside another instruction, so it overlaps others and neither cuts nor is cut. */
    bool is_hidden;
};

/* By address, each address once. Every block of either graph starts a piece. */
typedef ARRAY(struct piece) piece_array;

/* Two graphs with the same blocks give one piece for each block. */
MUST_CHECK struct error *graphs_overlay(const struct graph *left, const struct graph *right,
                                        piece_array *pieces);

/* Whether two graphs are alike in everything, so that their ids mean the same. */
bool graphs_equal(const struct graph *left, const struct graph *right);

static inline bool piece_starts_block(const struct piece *piece, const struct block *block)
{
    return piece->address == block->address;
}

static inline bool piece_ends_block(const struct piece *piece, const struct block *block)
{
    return piece->address + piece->size == block->address + block->size;
}
