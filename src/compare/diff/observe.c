/* Summing up what several runs say about one block. */
#include "compare/diff/steps.h"

struct reading {
    enum block_state state;
    uint64_t count;
};

static struct reading read_run(const struct module *run, const struct graph *graph, uint32_t block)
{
    if (!run)
        return (struct reading){STATE_NOT_COVERED, 0};
    uint64_t address = graph->blocks.items[block].address;
    const struct graph *own = run->graph;
    /* A block that starts inside an instruction is no part of the block around it. */
    if (block >= own->blocks.count || own->blocks.items[block].address != address)
        block = graph->blocks.items[block].flags & BLOCK_HIDDEN_START
                    ? graph_block_at(own, address)
                    : graph_block_containing(own, address);
    if (block == NO_ID)
        return (struct reading){STATE_UNKNOWN, 0};
    return (struct reading){run->states[block], run->counts[block]};
}

static enum verdict verdict_of(unsigned states)
{
    if (states & (1U << STATE_COVERED | 1U << STATE_AT_LEAST))
        return states & 1U << STATE_NOT_COVERED ? VERDICT_FLAKY : VERDICT_COVERED;
    if (states & 1U << STATE_UNKNOWN)
        return VERDICT_UNKNOWN;
    return states & 1U << STATE_NOT_COVERED ? VERDICT_NOT_COVERED : VERDICT_EXCLUDED;
}

struct observation observe_block(const struct diff_module *module, enum side side,
                                 const struct graph *graph, uint32_t block)
{
    struct observation observation = {.least = UINT64_MAX};
    unsigned states = 0;
    ARRAY_FOR(run, module->runs[side]) {
        struct reading reading = read_run(*run, graph, block);
        states |= 1U << reading.state;
        if (reading.state == STATE_UNKNOWN || reading.state == STATE_EXCLUDED)
            continue;
        uint64_t most = reading.state == STATE_AT_LEAST ? COUNT_UNKNOWN : reading.count;
        if (reading.count < observation.least)
            observation.least = reading.count;
        if (most > observation.most)
            observation.most = most;
    }
    observation.verdict = verdict_of(states);
    if (observation.verdict == VERDICT_UNKNOWN || observation.verdict == VERDICT_EXCLUDED)
        return (struct observation){observation.verdict, 0, COUNT_UNKNOWN};
    return observation;
}

struct observation diff_observe(const struct diff_module *module, enum side side, uint32_t block)
{
    return observe_block(module, side, module->modules[side]->graph, block);
}
