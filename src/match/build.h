/* One side of a match: its graph as it would be in any layout, and the partners found so far. */
#pragma once

#include "cfg/graph.h"

enum strictness {
    EXACT,
    LOOSE,
    STRICTNESSES,
};

struct block_facts {
    uint32_t destination; /* the block itself, or for a filler the first other block it leads to */
    uint32_t callee;      /* the function that it calls or jumps into, or NO_ID */
    uint32_t mentions;    /* a hash of the strings, constants and imports that it uses, or 0 */
    uint32_t first_reference;
};

struct function_facts {
    uint64_t shape[STRICTNESSES]; /* of its blocks and the edges between them */
    uint64_t mentions;
    uint64_t kinship; /* while it is single: its content, and that of its users and callees */
    uint32_t weight;  /* instructions */
    bool has_twin;    /* the other side has a single function of the same content */
    bool is_used;     /* something calls it or holds its address */
};

struct build {
    const struct graph *graph;
    struct block_facts *blocks; /* with one more at the end */
    struct function_facts *functions;
    struct groups members;      /* of each function, by address */
    struct groups predecessors; /* past fillers, and without calls and tail calls */
    /* These belong to the match. */
    uint32_t *function_partners, *block_partners;
    uint8_t *pairings;
};

/* Works out the facts and groups from `graph`. */
MUST_CHECK struct error *build_study(struct build *build);
void build_free(struct build *build);

#define FOR_GROUP(member, groups, key)                                                             \
    for (const uint32_t *(member) = (groups).members + (groups).start[key],                        \
                        *member##_end = (groups).members + (groups).start[(key) + 1];              \
         (member) < member##_end; (member)++)

/* NULL in a graph without references. `block` may be one past the last. */
static inline const struct reference *first_reference(const struct build *build, uint32_t block)
{
    const struct reference *references = build->graph->references.items;
    return references ? references + build->blocks[block].first_reference : NULL;
}

#define FOR_REFERENCES(reference_, build, block)                                                   \
    for (const struct reference *(reference_) = first_reference(build, block),                     \
                                *reference_##_end = first_reference(build, (block) + 1);           \
         (reference_) != reference_##_end; (reference_)++)

static inline uint32_t group_size(const struct groups *groups, uint32_t key)
{
    return groups->start[key + 1] - groups->start[key];
}

static inline const struct block *block_of(const struct build *build, uint32_t block)
{
    return &build->graph->blocks.items[block];
}

static inline uint32_t signature_of(const struct build *build, uint32_t block,
                                    enum strictness strictness)
{
    const struct signature *signature = &build->graph->signatures.items[block];
    return strictness == EXACT ? signature->exact : signature->loose;
}

static inline bool is_filler(const struct build *build, uint32_t block)
{
    return build->blocks[block].destination != block;
}

/* Whether the block still looks for a partner. Fillers get theirs last. */
static inline bool is_single(const struct build *build, uint32_t block)
{
    return build->block_partners[block] == NO_ID && !is_filler(build, block);
}

static inline bool starts_function(const struct build *build, uint32_t block)
{
    return build->graph->functions.items[block_of(build, block)->function].entry == block;
}

/* Whether the edge stays within the code of a function, cold parts included. */
static inline bool is_local_edge(const struct build *build, uint32_t block, const struct edge *edge)
{
    return edge->kind != EDGE_CALL &&
           (block_of(build, edge->to)->function == block_of(build, block)->function ||
            !starts_function(build, edge->to));
}

/* Where the first edge of that kind leads, past fillers, or NO_ID. */
uint32_t build_successor(const struct build *build, uint32_t block, enum edge_kind kind);

/* The one block that a block without a decision or a call leads to, or NO_ID. */
uint32_t build_continuation(const struct build *build, uint32_t block);

/* The block whose address an operand takes, or NO_ID. */
uint32_t build_named_block(const struct build *build, const struct reference *reference);
