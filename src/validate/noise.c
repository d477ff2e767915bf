/* Learns noisy functions from what runs of the original did. */
#include "validate/noise.h"

#include "store/load.h"

struct error *noise_learn(struct noise *noise, const struct finding *repeat)
{
    ARRAY_FOR(noisy, repeat->left_out)
        TRY(map_put(&noise->causes, noise_key(noisy->module, noisy->function), noisy->cause));
    return NULL;
}

bool noise_has_unwound(const struct recording *recording)
{
    ARRAY_FOR(module, recording->modules)
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            if (module->graph->blocks.items[block].flags & BLOCK_LANDING_PAD &&
                state_is_covered(module->states[block]))
                return true;
    return false;
}

/*
 * An unwinder is the function that control leaves last before it comes to a landing pad: the one
 * that jumps there, or else the personality routine, which returns to an unwinder in a library.
 */
struct unwinder_search {
    const struct recording *trace;
    struct map unwinders; /* of each function that was left last, whether it can be one */
    struct noise *noise;
};

struct thread_history {
    const struct block *last;
    uint32_t module;
    uint64_t unwinder; /* the key of the one that is at work, plus one */
};

/* Reading tables takes decisions. A stub, such as the one for lazy binding, only passes on. */
static bool has_branch(const struct graph *graph, uint32_t function)
{
    ARRAY_FOR(block, graph->blocks)
        if (block->function == function && block->end == END_BRANCH)
            return true;
    return false;
}

static bool leaves_function(const struct graph *graph, const struct block *block)
{
    if (block->flags & BLOCK_END_IMPORT ||
        graph->functions.items[block->function].flags & FUNCTION_IMPORT)
        return false;
    return block->end == END_RETURN || block->end == END_INDIRECT_JUMP;
}

static struct error *find_unwinder(struct unwinder_search *search, struct thread_history *history,
                                   uint32_t module, const struct block *block)
{
    const struct block *last = history->last;
    if (!(block->flags & BLOCK_LANDING_PAD) || !last ||
        !leaves_function(search->trace->modules.items[history->module].graph, last) ||
        (history->module == module && last->function == block->function))
        return NULL;
    uint64_t key = noise_key(history->module, last->function);
    if (map_get(&search->unwinders, key) != NO_ID)
        return NULL;
    return map_put(&search->unwinders, key,
                   has_branch(search->trace->modules.items[history->module].graph, last->function));
}

static struct error *find_helper(struct unwinder_search *search, struct thread_history *history,
                                 uint32_t module, const struct block *block)
{
    uint64_t key = noise_key(module, block->function);
    if (block->flags & BLOCK_LANDING_PAD)
        history->unwinder = 0;
    else if (!history->unwinder && block->flags & BLOCK_ENTRY &&
             map_get(&search->unwinders, key) == true)
        history->unwinder = key + 1;
    if (!history->unwinder)
        return NULL;
    if (history->unwinder == key + 1 && block->end == END_RETURN)
        history->unwinder = 0;
    return block->flags & BLOCK_OPEN ? map_put(&search->noise->causes, key, NOISE_UNWINDER) : NULL;
}

static struct error *visit_blocks(struct unwinder_search *search, __typeof__(find_helper) *visit)
{
    AUTO_FREE struct thread_history *histories = NULL;
    AUTO(trace_cursor) cursor = NULL;
    TRY(ALLOCATE(histories, trace_thread_count(search->trace)));
    TRY(trace_cursor_open("a recording", search->trace, ALL_THREADS, &cursor));
    for (;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        if (event->kind != EVENT_BLOCK)
            continue;
        struct thread_history *history = &histories[event->thread];
        const struct block *block =
            &search->trace->modules.items[event->module].graph->blocks.items[event->block];
        TRY(visit(search, history, event->module, block));
        history->last = block;
        history->module = event->module;
    }
}

struct error *noise_learn_unwinders(struct noise *noise, const struct recording *trace)
{
    struct unwinder_search search = {.trace = trace, .noise = noise};
    struct error *error = visit_blocks(&search, find_unwinder);
    if (!error && search.unwinders.count)
        error = visit_blocks(&search, find_helper);
    map_free(&search.unwinders);
    return error;
}
