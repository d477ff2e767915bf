/*
 * Walks small random graphs, with signals and sudden ends, and shows the probes' view of each walk
 * to a collector. What is derived from that must be what was walked, or unknown.
 */
#include <stdio.h>
#include <string.h>

#include "plan/route.h"
#include "plan/tally.h"
#include "unit.h"

enum {
    ROUNDS = 20000,
    BLOCKS_MAX = 12,
    FUNCTIONS = 2,
    /* Every block has this many instructions, of one byte each. */
    INSTRUCTIONS = 3,
    STEPS_MAX = 40,
    THREADS_MAX = 3,
    DEPTH_MAX = 8,
    PATH_MAX_LENGTH = 1024,
};

static bool one_in(unsigned count)
{
    return unit_random() % count == 0;
}

static uint32_t below(uint32_t limit)
{
    return (uint32_t)(unit_random() % limit);
}

static void add_edge(struct graph *graph, enum edge_kind kind, uint32_t to, unsigned flags)
{
    CHECK_OK(ARRAY_PUSH(graph->edges, (struct edge){to, kind}));
    graph->blocks.items[to].flags |= flags;
}

static void add_edges(struct graph *graph, uint32_t id)
{
    struct block *block = &graph->blocks.items[id];
    uint32_t target = below(graph->blocks.count);
    block->first_edge = graph->edges.count;
    if (block->end == END_FALL || block->end == END_BRANCH)
        add_edge(graph, EDGE_FALL, id + 1, 0);
    if (block->end == END_JUMP || block->end == END_BRANCH)
        add_edge(graph, EDGE_JUMP, target, 0);
    if (block->end == END_CALL)
        add_edge(graph, EDGE_CALL, target, BLOCK_OPEN | BLOCK_ENTRY);
    if (block->end == END_CALL || block->end == END_INDIRECT_CALL || block->end == END_SYSTEM)
        add_edge(graph, EDGE_RESUME, id + 1, BLOCK_OPEN);
    if (block->end == END_INDIRECT_JUMP) {
        add_edge(graph, EDGE_TABLE, target, BLOCK_OPEN);
        add_edge(graph, EDGE_TABLE, (target + 1) % graph->blocks.count, BLOCK_OPEN);
    }
}

/*
 * With `has_blind_spots`, some blocks have no instruction that is safe to probe. Some of
 * those are guessed, and some lie in a restartable sequence.
 */
static struct block random_block(uint32_t id, uint32_t count, bool has_blind_spots)
{
    static const uint8_t ends[] = {END_RETURN, END_JUMP,          END_INDIRECT_JUMP, END_FALL,
                                   END_FALL,   END_BRANCH,        END_BRANCH,        END_BRANCH,
                                   END_CALL,   END_INDIRECT_CALL, END_SYSTEM};
    struct block block = {
        .address = 0x1000 + id * INSTRUCTIONS,
        .size = INSTRUCTIONS,
        .instruction_count = INSTRUCTIONS,
        .function = id * FUNCTIONS / count,
        .first_safe = below(INSTRUCTIONS - 1),
        .first_emulated = NO_ID,
        .flags = id == 0 || one_in(8) ? BLOCK_OPEN | BLOCK_ENTRY : 0,
        .end = ends[below(id + 1 < count ? LENGTH_OF(ends) : 3)],
        .last_size = 1,
        .condition = CONDITION_OTHER,
    };
    bool is_direct = block.end == END_JUMP || block.end == END_BRANCH || block.end == END_CALL;
    if (has_blind_spots && one_in(3)) {
        block.first_safe = NO_ID;
    } else if (is_direct && !(has_blind_spots && one_in(4))) {
        block.flags |= BLOCK_END_EMULATED;
        block.condition = 0;
        block.first_emulated = INSTRUCTIONS - 1;
    }
    if (has_blind_spots && block.first_safe == NO_ID && one_in(2))
        block.flags |= one_in(2) ? BLOCK_GUESSED : BLOCK_RESTARTABLE;
    if (block.first_safe != NO_ID && one_in(4))
        block.first_emulated = block.first_safe;
    return block;
}

static struct graph *random_graph(bool has_blind_spots)
{
    struct graph *graph = NULL;
    CHECK_OK(ALLOCATE(graph, 1));
    uint32_t count = 2 + below(BLOCKS_MAX - 1);
    for (uint32_t function = 0; function < FUNCTIONS; function++)
        CHECK_OK(ARRAY_PUSH(graph->functions, (struct function){0}));
    for (uint32_t id = 0; id < count; id++)
        CHECK_OK(ARRAY_PUSH(graph->blocks, random_block(id, count, has_blind_spots)));
    for (uint32_t id = 0; id < count; id++)
        add_edges(graph, id);
    return graph;
}

struct path {
    uint32_t blocks[PATH_MAX_LENGTH];
    uint32_t length;
};

struct walk {
    unsigned round;
    bool has_blind_spots;
    const struct plan *plan;
    struct tally tally;
    struct route route;
    struct route_sink sink;
    uint64_t counts[BLOCKS_MAX], ways[BLOCKS_MAX][OUTCOMES];
    struct path walked, reported;
    bool has_gap;
};

static void extend(struct path *path, uint32_t block)
{
    CHECK(path->length < PATH_MAX_LENGTH);
    path->blocks[path->length++] = block;
}

static struct error *report_block(void *context, uint32_t module, uint32_t block,
                                  enum arrival arrival)
{
    (void)module;
    struct walk *walk = context;
    walk->has_gap |= arrival == ARRIVAL_UNEXPLAINED;
    extend(&walk->reported, block);
    return NULL;
}

/* In hit mode a settled probe is disarmed, though not at once. */
static void fire(struct walk *walk, uint32_t block, uint64_t address, enum outcome way)
{
    const struct site *site = plan_site_of(walk->plan, block);
    if (!site || site->address != address)
        return;
    uint32_t id = plan_site_at(walk->plan, address);
    enum outcome outcome = site->condition == CONDITION_OTHER ? OUTCOME_PLAIN : way;
    if (walk->plan->mode != MODE_HIT || !site_is_settled(site, walk->tally.hits[id]) || one_in(4))
        walk->tally.hits[id][outcome]++;
    if (walk->plan->mode == MODE_TRACE)
        CHECK_OK(route_hit(&walk->route, walk->plan, 0, id, outcome, &walk->sink));
}

static void leave(struct walk *walk, uint64_t address, bool has_fired)
{
    tally_leave(&walk->tally, address, has_fired);
    if (walk->plan->mode == MODE_TRACE)
        CHECK_OK(route_leave(&walk->route, walk->plan, 0, address, has_fired, &walk->sink));
}

static uint32_t random_entry(const struct graph *graph)
{
    uint32_t block = below(graph->blocks.count);
    return graph->blocks.items[block].flags & BLOCK_ENTRY ? block : 0;
}

static void run(struct walk *walk, uint32_t block, bool is_handler);

/* Gives false if the thread ends in the block. */
static bool run_block(struct walk *walk, uint32_t id, enum outcome way, bool is_last,
                      bool is_handler)
{
    const struct block *block = &walk->plan->graph->blocks.items[id];
    walk->counts[id]++;
    if (!(walk->plan->traits[id] & TRAIT_EXCLUDED))
        extend(&walk->walked, id);
    uint32_t stop = is_last ? below(INSTRUCTIONS) : NO_ID;
    for (uint32_t offset = 0; offset < INSTRUCTIONS; offset++) {
        uint64_t address = block->address + offset;
        if (!is_handler && one_in(60)) {
            leave(walk, address, false);
            run(walk, random_entry(walk->plan->graph), true);
            if (walk->plan->mode != MODE_HIT)
                tally_join(&walk->tally, address, false);
            route_join(&walk->route, walk->plan, 0, address, false);
        }
        /* An instruction faults after its probe has fired. A branch does not fault. */
        bool faults = offset == stop && block->end != END_BRANCH && one_in(2);
        if (offset != stop || faults)
            fire(walk, id, address, way);
        if (offset == stop) {
            const struct site *site = plan_site_of(walk->plan, id);
            leave(walk, address, faults && site && site->address == address);
            return false;
        }
    }
    walk->ways[id][way]++;
    return true;
}

static uint32_t direct_successor(const struct graph *graph, uint32_t block, enum outcome way)
{
    enum block_end end = graph->blocks.items[block].end;
    bool jumps = end == END_JUMP || way == OUTCOME_TAKEN;
    return graph_successor(graph, block,
                           end == END_CALL ? EDGE_CALL
                           : jumps         ? EDGE_JUMP
                                           : EDGE_FALL);
}

/* Runs until it returns from `block`, or ends. A handler that ends has left by longjmp. */
static void run(struct walk *walk, uint32_t block, bool is_handler)
{
    const struct graph *graph = walk->plan->graph;
    uint32_t stack[DEPTH_MAX], depth = 0;
    for (uint32_t steps = below(is_handler ? STEPS_MAX / 4 : STEPS_MAX); block != NO_ID; steps--) {
        const struct block *current = &graph->blocks.items[block];
        enum outcome way = current->end == END_BRANCH ? below(OUTCOMES) : OUTCOME_PLAIN;
        if (!run_block(walk, block, way, !steps || depth == DEPTH_MAX, is_handler))
            return;
        if (current->flags & BLOCK_RESTARTABLE && one_in(3)) {
            walk->ways[block][way]--;
            block = random_entry(graph);
            continue;
        }
        if (current->end == END_CALL || current->end == END_INDIRECT_CALL)
            stack[depth++] = block + 1;
        if (current->end == END_RETURN)
            block = depth ? stack[--depth] : NO_ID;
        else if (current->end == END_INDIRECT_CALL)
            block = random_entry(graph);
        else if (current->end == END_INDIRECT_JUMP)
            block = graph->edges.items[current->first_edge + below(2)].to;
        else if (current->end == END_SYSTEM)
            block = one_in(4) ? NO_ID : block + 1;
        else
            block = direct_successor(graph, block, way);
    }
    CHECK_OK(route_finish(&walk->route, &walk->sink));
}

static void show(const char *name, const struct path *path)
{
    fputs(name, stderr);
    for (uint32_t index = 0; index < path->length; index++)
        fprintf(stderr, " %u", path->blocks[index]);
    fputc('\n', stderr);
}

static void expect(const struct walk *walk, bool holds, const char *what, uint32_t where)
{
    if (holds)
        return;
    const struct plan *plan = walk->plan;
    for (uint32_t id = 0; id < plan->graph->blocks.count; id++) {
        const struct block *block = &plan->graph->blocks.items[id];
        fprintf(stderr, "block %u: end %u, traits %x, safe %d, edges to", id, block->end,
                plan->traits[id], (int)block->first_safe);
        FOR_EDGES(edge, plan->graph, id)
            fprintf(stderr, " %u", edge->to);
        fputc('\n', stderr);
    }
    show("walked:  ", &walk->walked);
    show("reported:", &walk->reported);
    unit_fail(__FILE__, __LINE__, "round %u: %s at %u", walk->round, what, where);
}

static void check_block(const struct walk *walk, const struct module *module, uint32_t id)
{
    enum block_state state = module->states[id];
    bool is_excluded = walk->plan->traits[id] & TRAIT_EXCLUDED;
    expect(walk, is_excluded == (state == STATE_EXCLUDED), "wrongly excluded", id);
    if (is_excluded)
        return;
    unsigned flags = module->graph->blocks.items[id].flags;
    expect(walk, !(flags & BLOCK_UNTOUCHABLE) || !plan_site_of(walk->plan, id), "a probe", id);
    expect(walk, !(flags & BLOCK_GUESSED) || state == STATE_UNKNOWN, "a claim on a guess", id);
    uint64_t count = walk->plan->mode == MODE_HIT ? walk->counts[id] != 0 : walk->counts[id];
    if (state == STATE_UNKNOWN || state == STATE_AT_LEAST) {
        expect(walk, module->counts[id] <= count, "a wrong lower bound", id);
        expect(walk, walk->has_blind_spots, "needless doubt", id);
    } else {
        expect(walk, state == (count ? STATE_COVERED : STATE_NOT_COVERED), "a wrong state", id);
        expect(walk, module->counts[id] == count, "a wrong count", id);
    }
    if (walk->plan->mode == MODE_HIT || module->graph->blocks.items[id].end != END_BRANCH)
        return;
    const uint64_t ways[] = {module->not_taken[id], module->taken[id]};
    for (unsigned way = 0; way < OUTCOMES; way++)
        expect(walk, ways[way] == walk->ways[id][way] || ways[way] == COUNT_UNKNOWN,
               "a wrong branch count", id);
}

/* A trace may lack blocks that cannot be probed, but has no block that did not run. */
static void check_order(const struct walk *walk)
{
    uint32_t matched = 0;
    for (uint32_t index = 0; index < walk->walked.length; index++) {
        if (matched < walk->reported.length &&
            walk->reported.blocks[matched] == walk->walked.blocks[index])
            matched++;
        else
            expect(walk, walk->has_blind_spots, "a block missing from the trace", index);
    }
    expect(walk, matched == walk->reported.length, "a block too many in the trace", matched);
    expect(walk, !walk->has_gap, "a needless gap", 0);
}

static void check_round(unsigned round, enum mode mode, enum plan_style style)
{
    bool has_blind_spots = one_in(2);
    AUTO(graph) graph = random_graph(has_blind_spots);
    const bool excluded[FUNCTIONS] = {one_in(8), one_in(8)};
    AUTO(plan) plan = NULL;
    CHECK_OK(plan_new(graph, mode, style, excluded, &plan));
    struct walk walk = {.round = round, .has_blind_spots = has_blind_spots, .plan = plan};
    walk.sink = (struct route_sink){report_block, &walk};
    CHECK_OK(tally_init(&walk.tally, plan));
    for (uint32_t threads = 1 + below(THREADS_MAX); threads > 0; threads--)
        run(&walk, random_entry(graph), false);

    struct module module = {.graph = graph};
    uint32_t contradiction;
    CHECK_OK(module_allocate_results(&module, mode));
    CHECK_OK(tally_derive(&walk.tally, 0, &module, &contradiction));
    expect(&walk, contradiction == NO_ID, "a contradiction", contradiction);
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        check_block(&walk, &module, id);
    if (mode == MODE_TRACE)
        check_order(&walk);
    module.graph = NULL;
    module_free(&module);
    tally_release(&walk.tally);
}

static void check_rounds(enum mode mode)
{
    for (unsigned round = 0; round < ROUNDS; round++)
        for (enum plan_style style = PLAN_SPARSE; style <= PLAN_FIRST; style++)
            check_round(round, mode, style);
}

TEST(plan_gives_back_the_blocks_of_random_walks)
{
    check_rounds(MODE_HIT);
}

TEST(plan_gives_back_the_counts_of_random_walks)
{
    check_rounds(MODE_COUNT);
}

TEST(plan_gives_back_the_order_of_random_walks)
{
    check_rounds(MODE_TRACE);
}
