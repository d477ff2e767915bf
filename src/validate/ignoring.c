/* Picks the functions whose path is not compared. */
#include "binary/demangle.h"
#include "validate/comparison.h"

static void flag_folded(struct translation *translation)
{
    uint8_t *flags = translation->flags;
    for (uint32_t block = 0; block < translation->block_counts[BEFORE]; block++)
        if ((flags[block] & (ORIGINAL_IGNORED | ORIGINAL_HELD)) == ORIGINAL_IGNORED)
            flags[translation->twins[block]] |= ORIGINAL_HAS_IGNORED_TWIN;
}

struct error *ignore_functions(const struct graph *graph, char *const *globs,
                               struct translation *translation)
{
    AUTO_FREE bool *is_ignored = NULL;
    TRY(ALLOCATE(is_ignored, graph->functions.count));
    for (uint32_t function = 0; function < graph->functions.count; function++)
        is_ignored[function] = symbol_matches_any(globs, graph_function_name(graph, function));
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (is_ignored[graph->blocks.items[block].function])
            translation->flags[block] |= ORIGINAL_IGNORED;
    flag_folded(translation);
    return NULL;
}
