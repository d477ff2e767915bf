/*
 * The block after an indirect call or jump is its target, unless code that the trace does not show
 * ran between the two. Where there is a sign of that, they stay unpaired.
 */
#include "store/trace_pairs.h"

#include "base/map.h"
#include "store/pairs.h"
#include "store/trace_walk.h"

enum {
    RECENT_BITS = 12,
};

enum role {
    ROLE_PAIRS = 1 << 0,  /* it ends in an indirect call or jump that may stay in the module */
    ROLE_LEAVES = 1 << 1, /* a function that starts right after it was called by unseen code */
    ROLE_IS_ENTRY = ROLE_LEAVES << 1,
};

/* How often one block followed another. */
struct succession {
    uint32_t from, to;
    uint64_t count;
    bool is_called_again; /* `to` returned and started anew, as a callback of qsort does */
};

struct module_steps {
    uint8_t *roles;       /* for each block */
    uint32_t *entered_by; /* for each block: its latest succession plus 1, or 0 */
    const struct graph *graph;
    ARRAY(struct succession) list;
    struct map index_of;
};

struct last_block {
    uint32_t module, block; /* `module` is NO_ID where the order is broken */
};

struct finder {
    ARRAY(struct module_steps) modules;
    ARRAY(struct last_block) latest;
    struct map latest_of_thread;
    uint32_t recent[1 << RECENT_BITS]; /* guesses at what `index_of` would give */
};

static void finder_free(struct finder *finder)
{
    ARRAY_FOR(steps, finder->modules) {
        free(steps->roles);
        free(steps->entered_by);
        free(steps->list.items);
        map_free(&steps->index_of);
    }
    free(finder->modules.items);
    free(finder->latest.items);
    map_free(&finder->latest_of_thread);
}

/*
 * In `call *slot(%rip)` the slot is the last address that the block names. If that reference has a
 * hash, the slot is a symbol's, and the call leaves the module.
 */
static void find_calls_of_imports(const struct graph *graph, uint8_t *roles)
{
    ARRAY_FOR(reference, graph->references) {
        const struct block *block = &graph->blocks.items[reference->block];
        if (reference->kind == REFERENCE_OPERAND && block->end == END_INDIRECT_CALL &&
            block->last_size > sizeof(uint32_t))
            roles[reference->block] = (roles[reference->block] & ROLE_IS_ENTRY) |
                                      (reference->hash ? ROLE_LEAVES : ROLE_PAIRS);
    }
}

static struct error *add_module(struct finder *finder, const struct graph *graph)
{
    TRY(ARRAY_PUSH(finder->modules, (struct module_steps){.graph = graph}));
    struct module_steps *steps = &finder->modules.items[finder->modules.count - 1];
    TRY(ALLOCATE(steps->roles, graph->blocks.count));
    TRY(ALLOCATE(steps->entered_by, graph->blocks.count));
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        bool is_indirect = block->end == END_INDIRECT_CALL || block->end == END_INDIRECT_JUMP;
        bool leaves = block->end == END_RETURN || block->flags & BLOCK_END_IMPORT ||
                      graph->functions.items[block->function].flags & FUNCTION_IMPORT;
        steps->roles[id] = (block->flags & BLOCK_ENTRY ? ROLE_IS_ENTRY : 0) |
                           (leaves ? ROLE_LEAVES : is_indirect * ROLE_PAIRS);
    }
    find_calls_of_imports(graph, steps->roles);
    return NULL;
}

static struct error *find_succession(struct module_steps *steps, uint32_t from, uint32_t to,
                                     uint32_t *index)
{
    uint64_t key = (uint64_t)from << 32 | to;
    *index = map_get(&steps->index_of, key);
    if (*index != NO_ID)
        return NULL;
    *index = steps->list.count;
    TRY(ARRAY_PUSH(steps->list, (struct succession){from, to, 0, false}));
    return map_put(&steps->index_of, key, *index);
}

static inline struct error *take_step(struct finder *finder, struct module_steps *steps,
                                      uint32_t from, uint32_t to)
{
    if (!(steps->roles[from] & ROLE_PAIRS)) {
        if (steps->entered_by[to] && steps->graph->blocks.items[from].end == END_RETURN)
            steps->list.items[steps->entered_by[to] - 1].is_called_again = true;
        steps->entered_by[to] = 0;
        return NULL;
    }
    uint32_t *index =
        &finder->recent[(from * 0x9e3779b1U + to) * 0x85ebca6bU >> (32 - RECENT_BITS)];
    if (*index >= steps->list.count || steps->list.items[*index].from != from ||
        steps->list.items[*index].to != to)
        TRY(find_succession(steps, from, to, index));
    steps->list.items[*index].count++;
    steps->entered_by[to] = *index + 1;
    return NULL;
}

static inline bool step_tells(unsigned from_role, unsigned to_role)
{
    return from_role & (ROLE_PAIRS | (to_role & ROLE_IS_ENTRY) >> 1);
}

static struct error *take_blocks(void *context, const struct block_run *run)
{
    struct finder *finder = context;
    uint32_t thread = map_get(&finder->latest_of_thread, run->thread);
    if (thread == NO_ID) {
        thread = finder->latest.count;
        TRY(ARRAY_PUSH(finder->latest, (struct last_block){NO_ID, NO_ID}));
        TRY(map_put(&finder->latest_of_thread, run->thread, thread));
    }
    struct last_block *latest = &finder->latest.items[thread];
    struct module_steps *steps = &finder->modules.items[run->module];
    const uint8_t *roles = steps->roles;
    const uint32_t *blocks = run->blocks;
    if (latest->module == run->module && step_tells(roles[latest->block], roles[blocks[0]]))
        TRY(take_step(finder, steps, latest->block, blocks[0]));
    for (uint32_t index = 1, count = run->count; index < count; index++)
        if (step_tells(roles[blocks[index - 1]], roles[blocks[index]]))
            TRY(take_step(finder, steps, blocks[index - 1], blocks[index]));
    *latest = (struct last_block){run->module, blocks[run->count - 1]};
    return NULL;
}

/* A signal handler may send the thread elsewhere. */
static struct error *take_other(void *context, const struct event *event)
{
    struct finder *finder = context;
    uint32_t thread = map_get(&finder->latest_of_thread, event->thread);
    if (thread != NO_ID && event->kind != EVENT_STACK_DEPTH)
        finder->latest.items[thread].module = NO_ID;
    return NULL;
}

/*
 * A function that returns and at once starts again was called by unseen code, as a comparison is by
 * qsort. That does not follow if the block after the call is unknown: it may hold a second call.
 */
static bool is_callback(const struct module *module, const struct succession *step)
{
    uint32_t next = graph_successor(module->graph, step->from, EDGE_RESUME);
    return step->is_called_again && (next == NO_ID || module->states[next] != STATE_UNKNOWN);
}

/* Unseen code comes back to where a call waits, or calls a function. */
static bool is_direct(const struct module *module, const struct succession *step)
{
    const struct graph *graph = module->graph;
    FOR_EDGES(edge, graph, step->from)
        if (edge->kind == EDGE_TABLE && edge->to == step->to)
            return true;
    const struct block *to = &graph->blocks.items[step->to];
    if (to->flags & BLOCK_LANDING_PAD || is_callback(module, step) ||
        (step->to && graph_successor(graph, step->to - 1, EDGE_RESUME) == step->to))
        return false;
    return to->flags & BLOCK_ENTRY || graph->blocks.items[step->from].end == END_INDIRECT_JUMP;
}

static struct error *set_pairs(struct module *module, const struct module_steps *steps)
{
    const struct block *blocks = module->graph->blocks.items;
    module->pairs.count = 0;
    ARRAY_FOR(step, steps->list)
        if (is_direct(module, step))
            TRY(ARRAY_PUSH(module->pairs,
                           pair_of(&blocks[step->from], &blocks[step->to], step->count)));
    pairs_settle(&module->pairs);
    return NULL;
}

struct error *trace_find_pairs(const char *path, struct recording *recording,
                               const struct observer *observer)
{
    if (!recording->trace)
        return NULL;
    CLEANUP(finder_free) struct finder finder = {0};
    ARRAY_FOR(module, recording->modules)
        TRY(add_module(&finder, module->graph));
    struct trace_visitor visitor = {
        take_blocks, take_other, &finder, observer, "pairing calls with their targets", NULL};
    TRY(trace_walk(path, recording, ALL_THREADS, &visitor));
    for (uint32_t module = 0; module < finder.modules.count; module++)
        TRY(set_pairs(&recording->modules.items[module], &finder.modules.items[module]));
    return NULL;
}
