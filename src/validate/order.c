/* Pairs the threads of two traces, follows each pair, and picks the divergence to show. */
#include "arch/normalise.h"
#include "base/map.h"
#include "store/load.h"
#include "validate/lockstep.h"

/* Threads that start others at the same time are numbered by chance, but each one's own are not. */
struct descent {
    uint32_t parent, rank, process;
    uint32_t children;
    uint32_t partner;
    bool exists, lacks_start;
};

struct order {
    struct lockstep_rules rules;
    struct descent *descents[SIDES];
    uint32_t thread_counts[SIDES];
    bool lacks_start; /* of some thread, so that any two may be paired wrongly */
};

static void order_free(struct order *order)
{
    struct module_rules *modules = order->rules.modules;
    for (uint32_t pair = 0; modules && pair < order->rules.comparison->pairs->list.count; pair++) {
        free(modules[pair].is_silent);
        free(modules[pair].may_be_unseen);
        free(modules[pair].ranks);
    }
    free(modules);
    FOR_SIDES(side)
        free(order->descents[side]);
}

enum cause cause_of_turn(const struct comparison *comparison, const struct common_block *last,
                         const uint32_t next[SIDES])
{
    const struct block *blocks[SIDES];
    bool is_taken[SIDES];
    FOR_SIDES(side) {
        const struct graph *graph =
            comparison->recordings[side]->modules.items[last->modules[side]].graph;
        bool is_direct = false;
        FOR_EDGES(edge, graph, last->blocks[side])
            is_direct |= edge->to == next[side] && edge->kind <= EDGE_CALL;
        if (!is_direct)
            return CAUSE_UNKNOWN;
        blocks[side] = &graph->blocks.items[last->blocks[side]];
        is_taken[side] = graph_successor(graph, last->blocks[side], EDGE_JUMP) == next[side];
    }
    if (blocks[BEFORE]->end != END_BRANCH && blocks[AFTER]->end != END_BRANCH)
        return CAUSE_CODE;
    uint8_t original = blocks[BEFORE]->condition, rewritten = blocks[AFTER]->condition;
    bool is_inverted = conditions_are_inverse(original, rewritten);
    if (blocks[BEFORE]->end != blocks[AFTER]->end || original == CONDITION_OTHER ||
        (!is_inverted && original != rewritten))
        return CAUSE_UNKNOWN;
    return (is_taken[BEFORE] != is_taken[AFTER]) == is_inverted ? CAUSE_CODE : CAUSE_DATA;
}

/*
 * A block that either recording could not observe is left out of both. But old code that a rewriter
 * has left behind is often unobserved, and must not hide the new copy.
 */
static struct error *find_silent(const struct comparison *comparison,
                                 const struct module_pair *pair, struct module_rules *rules)
{
    const struct translation *translation = pair->translation;
    AUTO_FREE bool *is_observed = NULL;
    *rules = (struct module_rules){.block_count = translation->block_counts[BEFORE]};
    TRY(ALLOCATE(rules->is_silent, rules->block_count));
    TRY(ALLOCATE(rules->may_be_unseen, rules->block_count));
    TRY(ALLOCATE(is_observed, rules->block_count));
    for (uint32_t block = 0; block < translation->block_counts[AFTER]; block++) {
        const struct translated_block *translated = &translation->translated_blocks[block];
        bool *marks = is_unobserved(comparison_module(comparison, pair, AFTER), block)
                          ? rules->may_be_unseen
                          : is_observed;
        for (uint32_t index = 0; index < translated->held_count; index++)
            marks[translation->held.items[translated->first_held + index]] = true;
    }
    for (uint32_t block = 0; block < rules->block_count; block++)
        rules->is_silent[block] =
            translation->flags[block] & (ORIGINAL_LAYOUT | ORIGINAL_IGNORED) ||
            is_unobserved(comparison_module(comparison, pair, BEFORE), block) ||
            (rules->may_be_unseen[block] && !is_observed[block]);
    return NULL;
}

/* Whether the rest of a rewritten thread is code that the original lacks, as in a profiler's
 * helper. */
static struct error *runs_only_added_code(const struct comparison *comparison,
                                          struct trace_cursor *cursor, bool *result)
{
    for (*result = false;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        if (event->kind != EVENT_BLOCK && event->kind != EVENT_EXEC && event->kind != EVENT_GAP)
            continue;
        const struct module_pairs *pairs = comparison->pairs;
        const struct translation *translation =
            pairs->list.items[pairs->of_rewritten[event->module]].translation;
        *result = event->kind == EVENT_BLOCK && event->block < translation->block_counts[AFTER] &&
                  translation->translated_blocks[event->block].origin == NO_ID;
        if (!*result)
            return NULL;
    }
}

static struct error *read_descents(const struct comparison *comparison, enum side side,
                                   struct descent *descents)
{
    const struct recording *recording = comparison->recordings[side];
    uint32_t roots = 0;
    for (uint32_t thread = 0; thread < trace_thread_count(recording); thread++) {
        AUTO(trace_cursor) cursor = NULL;
        const struct event *event;
        TRY(trace_cursor_open("a recording", recording, thread, &cursor));
        TRY(trace_cursor_next(cursor, &event));
        bool has_start = event && event->kind == EVENT_THREAD_START, is_added = false;
        struct descent *descent = &descents[thread];
        *descent = (struct descent){
            .parent = has_start && event->parent < thread ? event->parent : NO_ID,
            .process = has_start ? event->process : 0,
            .partner = NO_ID,
            .exists = event != NULL,
            .lacks_start = event && !has_start,
        };
        if (side == AFTER && descent->parent != NO_ID && !comparison->is_repeat)
            TRY(runs_only_added_code(comparison, cursor, &is_added));
        if (is_added)
            descent->exists = false;
        else
            descent->rank =
                descent->parent == NO_ID ? roots++ : descents[descent->parent].children++;
    }
    return NULL;
}

static struct error *pair_threads(struct order *order)
{
    FOR_SIDES(side) {
        const struct recording *recording = order->rules.comparison->recordings[side];
        order->thread_counts[side] = trace_thread_count(recording);
        TRY(ALLOCATE(order->descents[side], order->thread_counts[side]));
        TRY(read_descents(order->rules.comparison, side, order->descents[side]));
        for (uint32_t thread = 0; thread < order->thread_counts[side]; thread++)
            order->lacks_start |= order->descents[side][thread].lacks_start;
    }
    AUTO_FREE struct map by_descent = {0};
    for (uint32_t thread = 0; thread < order->thread_counts[AFTER]; thread++) {
        const struct descent *descent = &order->descents[AFTER][thread];
        if (descent->exists)
            TRY(map_put(&by_descent, (uint64_t)descent->parent << 32 | descent->rank, thread));
    }
    for (uint32_t thread = 0; thread < order->thread_counts[BEFORE]; thread++) {
        struct descent *descent = &order->descents[BEFORE][thread];
        uint32_t parent =
            descent->parent == NO_ID ? NO_ID : order->descents[BEFORE][descent->parent].partner;
        if (!descent->exists || (parent == NO_ID && descent->parent != NO_ID))
            continue;
        descent->partner = map_get(&by_descent, (uint64_t)parent << 32 | descent->rank);
        if (descent->partner != NO_ID)
            order->descents[AFTER][descent->partner].partner = thread;
    }
    return NULL;
}

/* One thread's fault derails or ends the others, so the most telling divergence is the first. */
static unsigned weight_of(const struct divergence *divergence)
{
    if (!divergence->exists)
        return 0;
    if (!divergence->next[BEFORE].kind || !divergence->next[AFTER].kind)
        return 1;
    if (divergence->doubt)
        return 2;
    if (divergence->cause == CAUSE_CODE)
        return 6;
    if (divergence->next[AFTER].kind != STEP_BLOCK)
        return 3;
    return divergence->cause == CAUSE_DATA ? 4 : 5;
}

static struct error *compare_thread(const struct order *order, enum side side, uint32_t thread,
                                    struct finding *finding)
{
    const struct descent *descent = &order->descents[side][thread];
    struct divergence divergence = {0};
    if (descent->partner == NO_ID) {
        divergence.exists = descent->exists;
        divergence.next[side] =
            (struct validation_step){.kind = STEP_END, .value = THREAD_STILL_RUNNING};
    } else if (side == BEFORE) {
        uint32_t threads[SIDES] = {thread, descent->partner};
        TRY(lockstep_follow(&order->rules, threads, &divergence, finding));
        finding->threads++;
    }
    /* A trace that has lost something may have lost a whole thread. */
    if (divergence.cause != CAUSE_CODE &&
        (order->lacks_start ||
         (descent->partner == NO_ID &&
          !recording_is_complete(order->rules.comparison->recordings[!side]))))
        divergence.doubt = "the start of a thread was lost";
    divergence.thread = thread;
    divergence.process = descent->process;
    if (weight_of(&divergence) > weight_of(&finding->divergence))
        finding->divergence = divergence;
    return NULL;
}

struct error *compare_order(const struct comparison *comparison, struct finding *finding)
{
    CLEANUP(order_free) struct order order = {.rules.comparison = comparison};
    TRY(ALLOCATE(order.rules.modules, comparison->pairs->list.count));
    ARRAY_FOR(pair, comparison->pairs->list)
        TRY(find_silent(comparison, pair, &order.rules.modules[pair->modules[BEFORE]]));
    TRY(pair_threads(&order));
    FOR_SIDES(side)
        for (uint32_t thread = 0; thread < order.thread_counts[side]; thread++)
            TRY(compare_thread(&order, side, thread, finding));
    return NULL;
}
