/* Adds up, over all inputs, how much of each module ran and what of that could not be mapped. */
#include <sys/param.h>

#include "validate/comparison.h"

void checked_module_free(struct checked_module *module)
{
    ARRAY_FOR(block, module->unmapped)
        free(block->function);
    ARRAY_FREE(module->unmapped);
    ARRAY_FOR(block, module->edited)
        free(block->function);
    ARRAY_FREE(module->edited);
    ARRAY_FOR(function, module->left_out)
        free(function->name);
    ARRAY_FREE(module->left_out);
    FOR_SIDES(side)
        free(module->was_counted[side]);
    free(module->path);
}

static struct error *list_block(listed_block_array *list, enum side side, const struct graph *graph,
                                uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    TRY(ARRAY_RESERVE(*list, 1));
    char *function = strdup(graph_function_name(graph, block->function));
    if (!function)
        return error_no_memory();
    list->items[list->count++] = (struct listed_block){side, block->address, function};
    return NULL;
}

static struct error *is_new(struct checked_module *checked, enum side side,
                            const struct module *module, uint32_t block, bool *result)
{
    if (!checked->was_counted[side])
        TRY(ALLOCATE(checked->was_counted[side], module->graph->blocks.count));
    *result = state_is_covered(module->states[block]) && !checked->was_counted[side][block];
    checked->was_counted[side][block] |= *result;
    return NULL;
}

static struct error *tally_original(struct checked_module *checked, const struct module *module,
                                    const struct translation *translation)
{
    AUTO_FREE bool *has_place = NULL;
    checked->blocks = translation->block_counts[BEFORE];
    checked->unobserved = 0;
    TRY(ALLOCATE(has_place, checked->blocks));
    ARRAY_FOR(held, translation->held)
        has_place[translation->twins[*held]] = true;
    for (uint32_t block = 0; block < checked->blocks; block++) {
        bool counts;
        TRY(is_new(checked, BEFORE, module, block, &counts));
        checked->ran += counts;
        checked->ignored += counts && translation->flags[block] & ORIGINAL_IGNORED;
        checked->unobserved += is_unobserved(module, block);
        if (counts && !translation->flags[block] && !has_place[translation->twins[block]])
            TRY(list_block(&checked->unmapped, BEFORE, module->graph, block));
    }
    return NULL;
}

/* Unexplained code counts as added only if the comparison never had to guess what it stands for. */
static struct error *tally_rewritten(struct checked_module *checked, const struct module *module,
                                     const struct translation *translation,
                                     const struct finding *finding)
{
    bool has_come_back = !finding->has_guessed && !finding->divergence.doubt;
    bool has_counts = finding->recordings[AFTER]->mode != MODE_HIT;
    for (uint32_t block = 0; block < translation->block_counts[AFTER]; block++) {
        bool counts;
        TRY(is_new(checked, AFTER, module, block, &counts));
        const struct translated_block *translated = &translation->translated_blocks[block];
        bool is_unexplained = translated_is_unexplained(translated);
        uint32_t added = is_unexplained && has_come_back
                             ? module->graph->blocks.items[block].instruction_count
                             : translated->added_count;
        checked->added_blocks += counts && added;
        checked->added_instructions += has_counts ? added * module->counts[block] : 0;
        if (counts && translated_is_changed(translated))
            TRY(list_block(&checked->edited, AFTER, module->graph, block));
        if (counts && (translated->is_guess || (is_unexplained && !has_come_back)))
            TRY(list_block(&checked->unmapped, AFTER, module->graph, block));
    }
    return NULL;
}

static struct error *add_left_out(struct checked_module *checked, const struct graph *graph,
                                  const struct noisy_function *noisy)
{
    uint64_t address = graph->blocks.items[graph->functions.items[noisy->function].entry].address;
    ARRAY_FOR(function, checked->left_out)
        if (function->address == address)
            return NULL;
    TRY(ARRAY_RESERVE(checked->left_out, 1));
    char *name = strdup(graph_function_name(graph, noisy->function));
    if (!name)
        return error_no_memory();
    checked->left_out.items[checked->left_out.count++] =
        (struct left_out_function){name, address, noisy->cause};
    return NULL;
}

struct error *tally_checked(const struct module_pairs *pairs, const struct finding *finding,
                            struct validation *validation)
{
    validation->compared_blocks += finding->is_repeat ? 0 : finding->compared_blocks;
    validation->left_out_blocks += finding->is_repeat ? 0 : finding->left_out_blocks;
    validation->failed_inputs += !finding->is_repeat && finding_has_failed_alike(finding);
    ARRAY_FOR(pair, pairs->list) {
        const struct module *original =
            &finding->recordings[BEFORE]->modules.items[pair->modules[BEFORE]];
        if (validation->modules.count == pair->modules[BEFORE])
            TRY(ARRAY_PUSH(validation->modules, (struct checked_module){0}));
        struct checked_module *checked = &validation->modules.items[pair->modules[BEFORE]];
        checked->path = checked->path ?: strdup(original->path);
        if (!checked->path)
            return error_no_memory();
        TRY(tally_original(checked, original, pair->translation));
        if (finding->is_repeat)
            continue;
        checked->means = finding->was_read ? MEANS_E9PATCH : pair->translation->means;
        checked->added_blocks = MAX(checked->added_blocks, finding->blocks_with_additions);
        TRY(tally_rewritten(checked,
                            &finding->recordings[AFTER]->modules.items[pair->modules[AFTER]],
                            pair->translation, finding));
        ARRAY_FOR(noisy, finding->left_out)
            if (noisy->module == pair->modules[BEFORE])
                TRY(add_left_out(checked, original->graph, noisy));
    }
    return NULL;
}
