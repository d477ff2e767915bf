/* Looking for signs of data in and around blocks. */
#include "cfg/finder/doubts.h"

#include "cfg/finder/frames.h"

enum {
    NEIGHBOURHOOD_SHIFT = 11, /* data counts as near in these 2 KiB of code, and in the next */
    RETURN_TABLE_SIZE = 64,
};

struct search {
    const struct finder *finder;
    const struct graph *graph;
    const struct groups *predecessors;
    uint8_t *doubts;
    bool *region_has_data, *neighbourhood_has_data;
    id_array pending; /* blocks whose doubt has not spread to their predecessors */
};

static uint32_t position_of(const struct search *search, uint32_t block)
{
    return code_position(&search->finder->code, search->graph->blocks.items[block].address);
}

static void note_data(struct search *search, uint32_t position)
{
    const struct region *region = region_at(search->finder, position);
    if (region)
        search->region_has_data[region - search->finder->regions.items] = true;
    else
        search->neighbourhood_has_data[position >> NEIGHBOURHOOD_SHIFT] = true;
}

/* Whether the bytes are usual instructions and padding, as those of an unused function are. */
static bool reads_as_code(const struct code *code, uint32_t position, uint32_t end)
{
    while (position < end) {
        struct instruction instruction;
        struct effect effect;
        if (!code_decode(code, position, &instruction) || !code_effect(code, position, &effect) ||
            effect.is_unusual)
            return false;
        position += instruction.size;
        if (position < end && instruction.end != END_FALL && instruction.end != END_BRANCH)
            position = code_skip_padding(code, position, end);
    }
    return position == end;
}

static bool is_in_literal_pool(const struct search *search, uint32_t position)
{
    const struct code *code = &search->finder->code;
    return code->unit > 1 && (code->marks[position] & MARK_LITERAL) == MARK_LITERAL &&
           region_at(search->finder, position);
}

static void find_data(struct search *search)
{
    const struct code *code = &search->finder->code;
    for (uint32_t position = 0; position < code->size; position++)
        if ((code->marks[position] & (MARK_READ | MARK_DATA)) &&
            !(code->marks[position] & (MARK_INSTRUCTION | MARK_INSIDE)) &&
            !is_in_literal_pool(search, position))
            note_data(search, position);
    ARRAY_FOR(range, search->graph->unexplained) {
        uint32_t start = code_position(code, range->address), end = start + (uint32_t)range->size;
        if (reads_as_code(code, start, end))
            continue;
        note_data(search, start);
        note_data(search, end - 1);
    }
}

static bool has_data_nearby(const struct search *search, uint32_t position)
{
    const bool *here = &search->neighbourhood_has_data[position >> NEIGHBOURHOOD_SHIFT];
    return here[0] || here[1] || (here > search->neighbourhood_has_data && here[-1]);
}

/* In a file with a fixed address, many numbers look like addresses of code by chance. */
static unsigned doubts_of_place(const struct search *search, uint32_t position,
                                const struct region *region)
{
    const struct finder *finder = search->finder;
    unsigned marks = finder->code.marks[position];
    unsigned doubts = marks & MARK_READ ? DOUBT_READ | DOUBT_NAMED : 0;
    if (region && region->is_clean && !search->region_has_data[region - finder->regions.items])
        return doubts |
               (marks & MARK_POINTED_AT && !finder->code.has_fixed_address ? DOUBT_NAMED : 0);
    if ((marks & MARK_POINTED_AT) || sweep_names(finder, code_address(&finder->code, position)))
        doubts |= DOUBT_NAMED;
    return doubts | DOUBT_LOOSE |
           (region || has_data_nearby(search, position) ? DOUBT_NEAR_DATA : 0);
}

static void judge_places(struct search *search)
{
    const struct region *region = NULL;
    for (uint32_t block = 0; block < search->graph->blocks.count; block++) {
        uint32_t position = position_of(search, block);
        if (!region || position >= region->end)
            region = region_at(search->finder, position);
        search->doubts[block] = (uint8_t)doubts_of_place(search, position, region);
    }
}

/* Whether a pointer in data, and no instruction, names the place after a call in a sound region. */
static bool is_listed_return(const struct search *search, uint32_t id)
{
    const struct block *block = &search->graph->blocks.items[id];
    return search->doubts[id] == DOUBT_NAMED && block_end_resumes(block[-1].end) &&
           graph_successor(search->graph, id - 1, EDGE_RESUME) == id &&
           !sweep_names(search->finder, block->address);
}

/* A garbage collector may have a table of all return addresses. Its entries are no sign of data. */
static void pass_over_return_table(struct search *search)
{
    uint32_t count = 0;
    for (uint32_t block = 1; block < search->graph->blocks.count; block++)
        count += is_listed_return(search, block);
    for (uint32_t block = 1; count >= RETURN_TABLE_SIZE && block < search->graph->blocks.count;
         block++)
        if (is_listed_return(search, block))
            search->doubts[block] = 0;
}

static bool has_flawed_bytes(const struct code *code, uint32_t start, const struct block *block)
{
    unsigned taken = MARK_READ | MARK_DATA | (code->has_fixed_address ? 0 : MARK_POINTED_AT);
    if ((code->marks[start] & (MARK_READ | MARK_DATA)) ||
        (code_marks_of(code, start + 1, block->size - 1) & taken))
        return true;
    struct effect effect;
    for (uint32_t position = start; position < start + block->size;
         position = code_next(code, position))
        if (!code_effect(code, position, &effect) || effect.is_unusual)
            return true;
    return false;
}

/* The one honest reason to enter an instruction is to skip its `lock` prefix. */
static bool starts_inside_instruction(const struct code *code, uint32_t position)
{
    return (code->marks[position] & MARK_INSIDE) &&
           !((code->marks[position - 1] & MARK_INSTRUCTION) &&
             code_next(code, position - 1) == code_next(code, position));
}

static bool has_flawed_end(const struct search *search, uint32_t id, uint32_t start)
{
    const struct code *code = &search->finder->code;
    const struct block *block = &search->graph->blocks.items[id];
    struct instruction last;
    if (!code_decode(code, start + block->size - block->last_size, &last))
        return true;
    uint32_t next = graph_successor(search->graph, id, EDGE_FALL);
    if (last.end == END_FALL)
        return next == NO_ID || (!(block->flags & BLOCK_NOPS) &&
                                 (search->graph->blocks.items[next].flags & BLOCK_ENTRY));
    if (last.end != END_JUMP && last.end != END_BRANCH && last.end != END_CALL)
        return false;
    /* A call to an absent weak function goes to 0, and the loader patches a target of all ones. */
    bool has_target = last.target && last.target != UINT64_MAX;
    return (has_target && graph_block_at(search->graph, last.target) == NO_ID) ||
           (last.end == END_BRANCH && next == NO_ID);
}

static struct error *raise_doubt(struct search *search, uint32_t block, enum doubt doubt)
{
    if (search->doubts[block] & doubt)
        return NULL;
    search->doubts[block] |= doubt;
    return ARRAY_PUSH(search->pending, block);
}

/* Where a call or a name may be the start of data, what lies beyond says nothing of what precedes.
 */
static bool shares_flaw(const struct search *search, uint32_t block, uint32_t next)
{
    const struct block *source = &search->graph->blocks.items[block];
    if (!(search->doubts[block] & DOUBT_LOOSE) || (source->flags & BLOCK_NOPS))
        return false;
    return source->end == END_FALL || ((source->end == END_JUMP || source->end == END_BRANCH) &&
                                       !(search->doubts[next] & DOUBT_NAMED) &&
                                       !(search->graph->blocks.items[next].flags & BLOCK_ENTRY));
}

static struct error *spread(struct search *search, enum doubt doubt)
{
    const struct groups *predecessors = search->predecessors;
    while (search->pending.count) {
        uint32_t block = search->pending.items[--search->pending.count];
        for (uint32_t index = predecessors->start[block]; index < predecessors->start[block + 1];
             index++)
            if (doubt != DOUBT_FLAWED || shares_flaw(search, predecessors->members[index], block))
                TRY(raise_doubt(search, predecessors->members[index], doubt));
    }
    return NULL;
}

static struct error *find_flaws(struct search *search)
{
    const struct code *code = &search->finder->code;
    for (uint32_t id = 0; id < search->graph->blocks.count; id++) {
        if (!(search->doubts[id] & DOUBT_LOOSE))
            continue;
        uint32_t start = position_of(search, id);
        if (starts_inside_instruction(code, start) || has_flawed_end(search, id, start) ||
            has_flawed_bytes(code, start, &search->graph->blocks.items[id]))
            TRY(raise_doubt(search, id, DOUBT_FLAWED));
    }
    return spread(search, DOUBT_FLAWED);
}

static bool may_stop(const struct search *search, uint32_t id)
{
    const struct block *block = &search->graph->blocks.items[id];
    uint32_t start = position_of(search, id), last = start + block->size - block->last_size;
    if (!(search->finder->code.marks[start] & MARK_RETURNS))
        return true;
    if (block->end == END_SYSTEM)
        return !calls_system_call_is_known(search->finder, last);
    if (block->end == END_INDIRECT_JUMP && !(block->flags & BLOCK_END_IMPORT)) {
        const struct indirect_jump *jump = tables_jump_at(search->finder, last);
        return !jump || jump->state > JUMP_ESTIMATED;
    }
    return block->end == END_STOP || block->end == END_INDIRECT_CALL;
}

/* Only the callees of loose blocks matter, and most files have no such call near data. */
static struct error *judge_callees(struct search *search)
{
    const struct graph *graph = search->graph;
    bool is_needed = false;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        if (!(search->doubts[id] & DOUBT_LOOSE) || !block_end_resumes(graph->blocks.items[id].end))
            continue;
        is_needed |= search->doubts[id] & DOUBT_NEAR_DATA;
        uint32_t callee = graph_successor(graph, id, EDGE_CALL);
        if (callee != NO_ID &&
            frames_may_skip_data(&search->finder->code, position_of(search, callee)))
            search->doubts[callee] |= DOUBT_SKIPS_DATA;
    }
    for (uint32_t id = 0; is_needed && id < graph->blocks.count; id++)
        if (may_stop(search, id))
            TRY(raise_doubt(search, id, DOUBT_MAY_STOP));
    return spread(search, DOUBT_MAY_STOP);
}

struct error *doubts_find(const struct finder *finder, const struct graph *graph,
                          const struct groups *predecessors, uint8_t *doubts)
{
    AUTO_FREE bool *region_has_data = NULL, *neighbourhood_has_data = NULL;
    TRY(ALLOCATE(region_has_data, finder->regions.count));
    TRY(ALLOCATE(neighbourhood_has_data, (finder->code.size >> NEIGHBOURHOOD_SHIFT) + 2));
    struct search search = {
        finder, graph, predecessors, doubts, region_has_data, neighbourhood_has_data, {0}};
    find_data(&search);
    judge_places(&search);
    pass_over_return_table(&search);
    struct error *error = find_flaws(&search) ?: judge_callees(&search);
    free(search.pending.items);
    return error;
}
