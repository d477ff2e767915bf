/*
 * Later runs may agree only because the first has left something behind, such as a cache. What it
 * alone did was then never asked of the rewritten file. Chance is told apart by the later runs:
 * one of them does as the first did, or they differ among themselves.
 */
#include "validate/round.h"

enum {
    LATER_RUNS = 12
};

/* A block whose count is one number in all later runs so far, and another in the first. */
struct oddity {
    uint32_t module, block;
    uint64_t later_count;
};

typedef ARRAY(struct oddity) oddity_array;

static uint64_t count_of(const struct trial *trial, uint32_t module, uint32_t block)
{
    const __auto_type modules = &trial->run.recording->modules;
    return module < modules->count ? modules->items[module].counts[block] : 0;
}

static struct error *find_oddities(const struct trial *first, const struct trial *later,
                                   oddity_array *oddities)
{
    const __auto_type modules = &first->run.recording->modules;
    for (uint32_t module = 0; module < modules->count; module++)
        for (uint32_t block = 0; block < modules->items[module].graph->blocks.count; block++)
            if (count_of(first, module, block) != count_of(later, module, block))
                TRY(ARRAY_PUSH(*oddities,
                               (struct oddity){module, block, count_of(later, module, block)}));
    return NULL;
}

static void keep_steady(oddity_array *oddities, const struct trial *later)
{
    uint32_t kept = 0;
    ARRAY_FOR(oddity, *oddities)
        if (oddity->later_count == count_of(later, oddity->module, oddity->block))
            oddities->items[kept++] = *oddity;
    oddities->count = kept;
}

struct error *round_rule_out_state(struct round *round)
{
    const struct trial *first = round->uses_copies ? &round->first : &round->trials[BEFORE];
    CLEANUP(trial_release) struct trial later = {0};
    AUTO_FREE oddity_array oddities = {0};
    uint64_t symptoms = UINT64_MAX;
    struct run_plan plan = round_plan(round, BEFORE);
    plan.uses_copy = false;
    for (unsigned run = 0; run < LATER_RUNS; run++) {
        CLEANUP(finding_release) struct finding results = {0};
        TRY(round_record(round, plan, &later));
        TRY(compare_results(first, &later, &round->subject->outputs, &results));
        symptoms &= results.symptoms;
        if (!run)
            TRY(find_oddities(first, &later, &oddities));
        keep_steady(&oddities, &later);
        if (!symptoms && !oddities.count)
            return NULL;
    }
    finding_withdraw(&round->finding,
                     "the original's first run differs from all later ones, as when it leaves a "
                     "file behind. Reset its state with --setup");
    return NULL;
}
