/* Summing up what several runs say about one block. */
#include "diff/steps.h"

static enum diff_verdict verdict_of(unsigned states)
{
    if (states & (1U << STATE_COVERED | 1U << STATE_AT_LEAST))
        return states & 1U << STATE_NOT_COVERED ? VERDICT_FLAKY : VERDICT_COVERED;
    if (states & 1U << STATE_UNKNOWN)
        return VERDICT_UNKNOWN;
    return states & 1U << STATE_NOT_COVERED ? VERDICT_NOT_COVERED : VERDICT_EXCLUDED;
}

struct observation diff_observe(const struct diff_module *module, enum side side, uint32_t block)
{
    struct observation observation = {.least = UINT64_MAX};
    unsigned states = 0;
    ARRAY_FOR(run, module->runs[side]) {
        enum block_state state = *run ? (*run)->states[block] : STATE_NOT_COVERED;
        states |= 1U << state;
        if (!state_is_observed(state))
            continue;
        uint64_t count = *run ? (*run)->counts[block] : 0;
        uint64_t most = state == STATE_AT_LEAST ? COUNT_UNKNOWN : count;
        if (count < observation.least)
            observation.least = count;
        if (most > observation.most)
            observation.most = most;
    }
    observation.verdict = verdict_of(states);
    if (observation.verdict == VERDICT_UNKNOWN || observation.verdict == VERDICT_EXCLUDED)
        return (struct observation){observation.verdict, 0, COUNT_UNKNOWN};
    return observation;
}

enum change_kind change_kind_of_pair(enum diff_verdict before, enum diff_verdict after)
{
    if (before == VERDICT_FLAKY || after == VERDICT_FLAKY)
        return CHANGE_FLAKY;
    if (before == VERDICT_COVERED && after == VERDICT_NOT_COVERED)
        return CHANGE_LOST;
    if (before == VERDICT_NOT_COVERED && after == VERDICT_COVERED)
        return CHANGE_GAINED;
    if ((before == VERDICT_COVERED && after == VERDICT_UNKNOWN) ||
        (before == VERDICT_UNKNOWN && after == VERDICT_COVERED))
        return CHANGE_UNKNOWN;
    return CHANGE_KINDS;
}

enum change_kind change_kind_of_unpaired(enum side side, enum diff_verdict verdict)
{
    switch (verdict) {
    case VERDICT_COVERED:
    case VERDICT_FLAKY:
        return side == AFTER ? CHANGE_ADDED_COVERED : CHANGE_REMOVED_COVERED;
    case VERDICT_NOT_COVERED:
        return side == AFTER ? CHANGE_ADDED_NOT_COVERED : CHANGE_REMOVED_NOT_COVERED;
    case VERDICT_UNKNOWN:
        return side == AFTER ? CHANGE_ADDED_UNKNOWN : CHANGE_REMOVED_UNKNOWN;
    default:
        return CHANGE_KINDS;
    }
}
