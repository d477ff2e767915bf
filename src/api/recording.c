/* Reading, saving and freeing a recording. */
#include "api/boundary.h"
#include "store/load.h"
#include "store/writer.h"

/* `last` is the last field that the struct had in its first release. */
#define GIVE(theirs, ours, last)                                                                   \
    struct_give(theirs, &(ours), sizeof(ours), SIZE_THROUGH(__typeof__(ours), last))

static const struct module *module_of(const struct ucov_recording *handle, uint32_t module)
{
    const struct recording *recording = internal_recording(handle);
    return module < recording->modules.count ? &recording->modules.items[module] : NULL;
}

bool ucov_get_summary(const struct ucov_recording *handle, struct ucov_summary *result)
{
    const struct recording *recording = internal_recording(handle);
    struct ucov_summary summary = {
        .engine = recording->engine,
        .mode = (enum ucov_mode)recording->mode,
        .module_count = recording->modules.count,
        .gap_count = recording->gaps.count,
        .wait_status = recording->has_wait_status ? recording->wait_status : -1,
    };
    return GIVE(result, summary, wait_status);
}

bool ucov_get_module(const struct ucov_recording *recording, uint32_t module_id,
                     struct ucov_module *result)
{
    const struct module *module = module_of(recording, module_id);
    if (!module)
        return false;
    struct ucov_module description = {
        .path = module->path,
        .build_id = module->identity.build_id,
        .build_id_size = module->identity.build_id_size,
        .block_count = module->graph->blocks.count,
    };
    return GIVE(result, description, block_count);
}

bool ucov_get_block(const struct ucov_recording *recording, uint32_t module_id, uint32_t block_id,
                    struct ucov_block *result)
{
    const struct module *module = module_of(recording, module_id);
    if (!module || block_id >= module->graph->blocks.count)
        return false;
    const struct block *block = &module->graph->blocks.items[block_id];
    enum block_state state = module->states[block_id];
    struct ucov_block description = {
        .address = block->address,
        .size = block->size,
        .state = state_is_covered(state) ? UCOV_STATE_COVERED : (enum ucov_state)state,
        .count = module->counts[block_id],
        .is_lower_bound = state == STATE_AT_LEAST,
        .function = graph_function_name(module->graph, block->function),
    };
    return GIVE(result, description, function);
}

bool ucov_find_block(const struct ucov_recording *recording, uint32_t module_id, uint64_t address,
                     uint32_t *block)
{
    const struct module *module = module_of(recording, module_id);
    *block = module ? graph_block_containing(module->graph, address) : NO_ID;
    return *block != NO_ID;
}

const char *ucov_get_gap(const struct ucov_recording *handle, uint32_t gap)
{
    const struct recording *recording = internal_recording(handle);
    return gap < recording->gaps.count ? recording->gaps.items[gap].description : NULL;
}

static struct error *save_trace(const struct recording *recording, const char *path)
{
    AUTO(trace_cursor) cursor = NULL;
    AUTO(writer) writer = NULL;
    TRY(trace_cursor_open("the trace", recording, ALL_THREADS, &cursor));
    TRY(writer_open(path, &writer));
    for (;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return writer_finish(writer, recording);
        TRY(writer_add_event(writer, recording, event));
    }
}

struct ucov_error *ucov_save(const struct ucov_recording *handle, const char *path)
{
    const struct recording *recording = internal_recording(handle);
    return public_error(recording->trace ? save_trace(recording, path)
                                         : recording_save(recording, path));
}

void ucov_recording_free(struct ucov_recording *recording)
{
    if (recording)
        recording_free((struct recording *)recording);
}
