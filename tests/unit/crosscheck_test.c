/* A cross-check of a real run, after faults have been planted in the probes' recording. */
#include <string.h>

#include "crosscheck/crosscheck.h"
#include "hwtrace/step.h"
#include "unit.h"

/* The first block that ran, from `first` on. */
static uint32_t pick_covered(const struct module *module, uint32_t first)
{
    uint32_t id = first;
    while (id < module->graph->blocks.count && !state_is_covered(module->states[id]))
        id++;
    CHECK(id < module->graph->blocks.count);
    return id;
}

static void remove_block(struct module *module, uint32_t id)
{
    struct block *blocks = module->graph->blocks.items;
    uint32_t rest = --module->graph->blocks.count - id;
    memmove(blocks + id, blocks + id + 1, rest * sizeof(*blocks));
    memmove(module->states + id, module->states + id + 1, rest);
}

TEST(crosscheck_reports_a_removed_block_and_a_dropped_probe)
{
    char program[] = "true";
    char *command[] = {program, NULL};
    struct record_options options = {.launch.command = command, .engine = ENGINE_PTRACE};
    struct record_result traced;
    CHECK_OK(record_run(&options, &traced));
    struct module *module = &traced.recording->modules.items[0];

    uint32_t dropped = pick_covered(module, 0), removed = dropped;
    for (unsigned skip = 0; skip < 8; skip++)
        removed = pick_covered(module, removed + 1);
    struct block dropped_block = module->graph->blocks.items[dropped];
    struct block removed_block = module->graph->blocks.items[removed];
    module->states[dropped] = STATE_NOT_COVERED;
    remove_block(module, removed);

    AUTO(crosscheck) check = NULL;
    CHECK_OK(crosscheck_new(traced.recording, &check));
    CHECK_OK(step_into(&options, 0, check->witnessed, &check->witness));
    CHECK_OK(crosscheck_compare(check));
    CHECK_EQUAL(crosscheck_verdict(check), CROSSCHECK_DIFFERS);
    CHECK_EQUAL(check->discrepancies.count, 2);
    const struct discrepancy *found = check->discrepancies.items;
    CHECK_EQUAL(found[0].kind, DISCREPANCY_UNKNOWN_CODE);
    CHECK_EQUAL(found[0].address, removed_block.address);
    CHECK_EQUAL(found[0].size, removed_block.size);
    CHECK_EQUAL(found[1].kind, DISCREPANCY_ONLY_WITNESS);
    CHECK_EQUAL(found[1].address, dropped_block.address);
}
