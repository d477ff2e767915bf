/* Picks the functions whose path is not compared. */
#include <fnmatch.h>

#include "binary/demangle.h"
#include "validate/comparison.h"

/*
 * Run-time code that walks its own file's program headers or unwind tables, and so takes another
 * path in any file that was laid out anew. Static linking puts it into the program.
 */
static const char *const layout_readers[] = {
    /* glibc */
    "__libc_setup_tls", "__libc_start_main*", "_dl_non_dynamic_init", "_dl_relocate_static_pie",
    "_dl_find_object*", "_dlfo_*",
    /* libgcc */
    "_Unwind_Find_FDE", "_Unwind_IteratePhdrCallback", "find_fde_tail", "search_object",
    "classify_object_over_fdes", "add_fdes", "linear_search_fdes", "fde_*_compare",
    "frame_downheap", "frame_heapsort", "get_cie_encoding", "execute_cfa_program*",
    "uw_frame_state_for", "uw_update_context*", "read_encoded_value*", "base_of_encoded_value",
    /* the personalities of C and C++ */
    "__g[cx][cx]_personality_v0", "_ZL17parse_lsda_header*", "_ZL15get_ttype_entry*",
    "_ZL28read_encoded_value_with_base*", "_ZL21base_of_encoded_value*"};

static bool reads_layout(const char *name)
{
    for (unsigned index = 0; index < LENGTH_OF(layout_readers); index++)
        if (fnmatch(layout_readers[index], name, 0) == 0)
            return true;
    return false;
}

static void flag_folded(struct translation *translation)
{
    uint8_t *flags = translation->flags;
    for (uint32_t block = 0; block < translation->block_counts[BEFORE]; block++)
        if ((flags[block] & (ORIGINAL_IGNORED | ORIGINAL_HELD)) == ORIGINAL_IGNORED)
            flags[translation->twins[block]] |= ORIGINAL_HAS_IGNORED_TWIN;
}

struct error *ignore_functions(const struct graph *const graphs[SIDES], char *const *globs,
                               struct translation *translation)
{
    const struct graph *graph = graphs[BEFORE];
    bool is_laid_out_anew = graph->base != graphs[AFTER]->base || graph->end != graphs[AFTER]->end;
    AUTO_FREE bool *is_ignored = NULL;
    TRY(ALLOCATE(is_ignored, graph->functions.count));
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        const char *name = graph_function_name(graph, function);
        bool is_import = graph->functions.items[function].flags & FUNCTION_IMPORT;
        is_ignored[function] = symbol_matches_any(globs, name) ||
                               (is_laid_out_anew && !is_import && reads_layout(name));
    }
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (is_ignored[graph->blocks.items[block].function])
            translation->flags[block] |= ORIGINAL_IGNORED;
    flag_folded(translation);
    return NULL;
}
