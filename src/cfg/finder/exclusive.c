/*
 * Exclusive sequences, as from ldxr to stxr. Any trap between the two makes the store fail, and the
 * program then tries again for ever. So no instruction on a path from one to the other is probed.
 */
#include "cfg/finder/finder.h"

enum {
    SEQUENCE_LIMIT = 128 /* instructions */
};

struct sequence_search {
    uint32_t positions[SEQUENCE_LIMIT], count;
};

static void include(struct sequence_search *search, uint32_t position)
{
    for (uint32_t index = 0; index < search->count; index++)
        if (search->positions[index] == position)
            return;
    if (position != NO_ID && search->count < SEQUENCE_LIMIT)
        search->positions[search->count++] = position;
}

/* Backwards, which leaves out the paths that give the sequence up. */
static void find_sequence(const struct code *code, uint32_t store, struct sequence_search *search)
{
    search->count = 0;
    include(search, store);
    for (uint32_t index = 0; index < search->count; index++) {
        uint32_t position = search->positions[index];
        struct instruction instruction;
        if (index && code_decode(code, position, &instruction) && instruction.exclusive)
            continue;
        include(search, code_falls_from(code, position));
        for (uint32_t id = code->first_links[position]; id; id = code->links.items[id].next)
            include(search, code->links.items[id].source);
    }
}

struct error *exclusive_protect(struct finder *finder)
{
    struct code *code = &finder->code;
    ARRAY_FOR(store, finder->exclusive_stores) {
        struct sequence_search search;
        find_sequence(code, *store, &search);
        for (const uint32_t *at = search.positions; at < search.positions + search.count; at++) {
            code->shapes[*at] &= ~SHAPE_FIT;
            if (code->marks[*at] & MARK_LEADER)
                TRY(ARRAY_PUSH(finder->exclusive_leaders, *at));
        }
    }
    return NULL;
}

void exclusive_flag(const struct finder *finder, struct graph *graph)
{
    ARRAY_FOR(leader, finder->exclusive_leaders) {
        uint32_t block = graph_block_at(graph, code_address(&finder->code, *leader));
        if (block != NO_ID)
            graph->blocks.items[block].flags |= BLOCK_HIDDEN_START;
    }
}
