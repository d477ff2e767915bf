/* A merge consumes its input, and is slow. It is needed only for a module or an engine that is new.
 */
#include "fuzz/totals.h"

#include <string.h>
#include <sys/mman.h>

#include "store/graph_codec.h"
#include "store/load.h"
#include "store/merge.h"
#include "store/writer.h"

/* A campaign saves its total for each new block, and the graph is most of the file. */
static struct error *keep_encoding(struct graph *graph)
{
    CLEANUP(chunk_writer_free) struct chunk_writer writer = {0};
    TRY(graph_write(&writer, graph));
    graph_keep_chunks(graph, &writer.out);
    return NULL;
}

static struct error *merge_copy(struct recording **total, const struct recording *recording)
{
    static const char name[] = "the coverage so far";
    AUTO_CLOSE int file = memfd_create("ucov", MFD_CLOEXEC);
    if (file < 0)
        return error_errno("cannot keep %s", name);
    AUTO(writer) writer = NULL;
    AUTO(recording) copy = NULL;
    TRY(writer_open_descriptor(file, name, &writer));
    TRY(writer_finish_as_counts(writer, recording));
    TRY(recording_load_descriptor(file, name, &copy));
    copy->mode = MODE_HIT;
    TRY(merge_add(total, copy));
    ARRAY_FOR(module, (*total)->modules)
        TRY(keep_encoding(module->graph));
    return merge_finish(*total, NULL);
}

static bool has_room_for(const struct recording *total, const struct recording *recording)
{
    for (const char *engine = recording->engine; *engine; engine += *engine == ',') {
        size_t length = strcspn(engine, ",");
        if (!memmem(total->engine, strlen(total->engine), engine, length))
            return false;
        engine += length;
    }
    ARRAY_FOR(module, recording->modules) {
        const struct module *sum = recording_find_module(total, &module->identity);
        if (!sum || sum->graph->analyser_version != module->graph->analyser_version ||
            sum->graph->blocks.count != module->graph->blocks.count)
            return false;
    }
    return true;
}

/* Of two states, a merge keeps the one with the higher rank. */
static void add_states(struct module *sum, const struct module *module, bool *has_grown)
{
    static const uint8_t ranks[] = {[STATE_EXCLUDED] = 0,
                                    [STATE_NOT_COVERED] = 1,
                                    [STATE_UNKNOWN] = 2,
                                    [STATE_COVERED] = 3,
                                    [STATE_AT_LEAST] = 3};
    for (uint32_t block = 0, count = sum->graph->blocks.count; block < count; block++) {
        enum block_state state = module->states[block];
        if (ranks[state] <= ranks[sum->states[block]])
            continue;
        sum->counts[block] = state_is_covered(state);
        sum->states[block] = state_is_covered(state) ? STATE_COVERED : state;
        *has_grown = true;
    }
}

struct error *totals_add(struct recording **total, const struct recording *recording,
                         bool *has_grown)
{
    if (!*total || !has_room_for(*total, recording)) {
        *has_grown = true;
        return merge_copy(total, recording);
    }
    ARRAY_FOR(module, recording->modules)
        add_states(recording_find_module(*total, &module->identity), module, has_grown);
    uint32_t gaps = (*total)->gaps.count;
    ARRAY_FOR(gap, recording->gaps)
        TRY(recording_add_gap(*total, "%s", gap->description));
    *has_grown |= (*total)->gaps.count != gaps;
    return NULL;
}
