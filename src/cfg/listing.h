/* The disassembly of blocks, with the names of what they call. */
#pragma once

#include "arch/instruction.h"
#include "binary/binary.h"
#include "cfg/graph.h"

struct listed_instruction {
    struct instruction instruction;
    /* The function that it calls, jumps into or takes the address of; NO_ID for its own or none. */
    uint32_t function;
    char text[INSTRUCTION_TEXT_SIZE]; /* ASCII; ends in a comment if it refers to a string */
};

/* One thread uses a listing at a time. */
struct listing {
    ARRAY(struct listed_instruction) instructions; /* of the block that was read last */
    const struct graph *graph;
    const struct binary *binary;
    struct disassembler *disassembler;
};

/* `graph` describes `binary`, and both outlive the listing. */
MUST_CHECK struct error *listing_new(const struct graph *graph, const struct binary *binary,
                                     struct listing **result);

/* Replaces `instructions`. A byte that starts no instruction is listed as "(bad)". */
MUST_CHECK struct error *listing_read_block(struct listing *listing, uint32_t block);

void listing_free(struct listing *listing);
DEFINE_AUTO(listing, listing_free)
