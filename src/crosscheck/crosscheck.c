/* Holds a recording of probes against a witness's recording of the same blocks. */
#include "crosscheck/crosscheck.h"

#include "base/format.h"
#include "store/load.h"

struct error *crosscheck_new(struct recording *probes, struct crosscheck **result)
{
    AUTO(recording) owned = probes;
    AUTO(crosscheck) check = NULL;
    TRY(ALLOCATE(check, 1));
    check->probes = TAKE(owned);
    enum mode mode = probes->mode == MODE_HIT ? MODE_HIT : MODE_COUNT;
    TRY(recording_new(mode, "step", &check->witnessed));
    TRY(ARRAY_RESERVE(check->witnessed->modules, probes->modules.count));
    ARRAY_FOR(module, probes->modules) {
        struct module *blank = &check->witnessed->modules.items[check->witnessed->modules.count++];
        *blank = (struct module){
            .path = module->path, .identity = module->identity, .graph = module->graph};
        TRY(module_allocate_results(blank, mode));
    }
    *result = TAKE(check);
    return NULL;
}

void crosscheck_free(struct crosscheck *check)
{
    if (!check)
        return;
    if (check->witnessed) {
        ARRAY_FOR(module, check->witnessed->modules) {
            module->path = NULL;
            module->graph = NULL;
        }
        recording_free(check->witnessed);
    }
    recording_free(check->probes);
    ARRAY_FREE(check->witness.surprises);
    ARRAY_FREE(check->discrepancies);
    ARRAY_FOR(doubt, check->doubts)
        free(doubt->description);
    ARRAY_FREE(check->doubts);
    free(check);
}

struct error *crosscheck_add_doubt(struct crosscheck *check, const char *format, ...)
{
    TRY(ARRAY_RESERVE(check->doubts, 1));
    char *description = FORMAT_ARGUMENTS(format);
    if (!description)
        return error_no_memory();
    check->doubts.items[check->doubts.count++].description = description;
    return NULL;
}

static struct error *add_surprise(struct crosscheck *check, const struct surprise *surprise)
{
    if (surprise->kind == SURPRISE_PATCH)
        return NULL;
    const struct graph *graph = check->probes->modules.items[surprise->module].graph;
    /* Unknown code that directly follows a block most likely belongs to its function. */
    uint32_t block =
        graph_block_containing(graph, surprise->address - (surprise->kind == SURPRISE_CODE));
    return ARRAY_PUSH(check->discrepancies,
                      (struct discrepancy){
                          .address = surprise->address,
                          .size = surprise->size,
                          .module = surprise->module,
                          .function = block == NO_ID ? NO_ID : graph->blocks.items[block].function,
                          .kind = surprise->kind == SURPRISE_CODE ? DISCREPANCY_UNKNOWN_CODE
                                                                  : DISCREPANCY_TARGET});
}

static struct error *compare_module(struct crosscheck *check, uint32_t id)
{
    const struct module *probed = &check->probes->modules.items[id];
    const uint8_t *witnessed = check->witnessed->modules.items[id].states;
    bool has_probed_any = false, has_witnessed_any = false;
    for (uint32_t index = 0; index < probed->graph->blocks.count; index++) {
        has_probed_any |= state_is_covered(probed->states[index]);
        has_witnessed_any |= state_is_covered(witnessed[index]);
    }
    if (has_probed_any && !has_witnessed_any)
        return crosscheck_add_doubt(check, "the witness saw nothing of %s, or another build of it",
                                    probed->path);

    for (uint32_t index = 0; index < probed->graph->blocks.count; index++) {
        const struct block *block = &probed->graph->blocks.items[index];
        bool by_probes = state_is_covered(probed->states[index]),
             by_witness = state_is_covered(witnessed[index]);
        if (!state_is_observed(probed->states[index]) || !state_is_observed(witnessed[index])) {
            check->blocks_skipped++;
            continue;
        }
        check->blocks_compared++;
        check->blocks_in_both += by_probes && by_witness;
        if (by_probes != by_witness)
            TRY(ARRAY_PUSH(check->discrepancies,
                           (struct discrepancy){block->address, block->size, id, block->function,
                                                by_probes ? DISCREPANCY_ONLY_PROBES
                                                          : DISCREPANCY_ONLY_WITNESS}));
    }
    return NULL;
}

struct error *crosscheck_compare(struct crosscheck *check)
{
    ARRAY_FOR(gap, check->probes->gaps)
        TRY(crosscheck_add_doubt(check, "the probes' recording has a gap: %s", gap->description));
    ARRAY_FOR(gap, check->witnessed->gaps)
        TRY(crosscheck_add_doubt(check, "the witness has a gap: %s", gap->description));
    ARRAY_FOR(surprise, check->witness.surprises)
        TRY(add_surprise(check, surprise));
    for (uint32_t id = 0; id < check->probes->modules.count; id++)
        TRY(compare_module(check, id));
    if (!check->blocks_in_both && !check->discrepancies.count && !check->doubts.count)
        TRY(crosscheck_add_doubt(check, "no block ran that both sides could observe"));
    return NULL;
}

enum crosscheck_verdict crosscheck_verdict(const struct crosscheck *check)
{
    if (check->doubts.count)
        return CROSSCHECK_INCONCLUSIVE;
    return check->discrepancies.count ? CROSSCHECK_DIFFERS : CROSSCHECK_SAME;
}

const char *crosscheck_verdict_name(enum crosscheck_verdict verdict)
{
    static const char *const names[] = {[CROSSCHECK_SAME] = "same",
                                        [CROSSCHECK_DIFFERS] = "differs",
                                        [CROSSCHECK_INCONCLUSIVE] = "inconclusive"};
    return names[verdict];
}

struct error *crosscheck_files(const char *recording_path, const struct decode_options *options,
                               struct crosscheck **result)
{
    struct recording *probes;
    AUTO(crosscheck) check = NULL;
    TRY(recording_load(recording_path, &probes));
    TRY(crosscheck_new(probes, &check));
    TRY(decode_into(options, check->witnessed, &check->witness));
    TRY(crosscheck_compare(check));
    *result = TAKE(check);
    return NULL;
}
