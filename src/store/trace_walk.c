/* Gathers the blocks that a cursor gives into runs that fit the processor's nearest cache. */
#include "store/trace_walk.h"

enum {
    RUN_SIZE = 1024,
    /* A trace that is read in an instant shows no progress. */
    EVENTS_PER_REPORT = 1 << 22,
};

static struct error *visit_run(struct trace_cursor *cursor, const struct event *first,
                               const struct trace_visitor *visitor, uint64_t *event_count)
{
    uint32_t blocks[1 + RUN_SIZE];
    struct stack_sample stacks[RUN_SIZE];
    struct block_run run = {first->thread, first->module, blocks, 1, stacks, 0};
    blocks[0] = first->block;
    run.count +=
        trace_cursor_next_with_depths(cursor, blocks + 1, RUN_SIZE, stacks, &run.stack_count);
    for (uint32_t index = 0; index < run.stack_count; index++)
        stacks[index].index++;
    *event_count += run.count;
    return visitor->take_blocks(visitor->context, &run);
}

static struct error *visit_all(struct trace_cursor *cursor, const struct trace_visitor *visitor)
{
    for (uint64_t unreported = 0; !visitor->has_done || !*visitor->has_done; unreported++) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            break;
        TRY(event->kind == EVENT_BLOCK ? visit_run(cursor, event, visitor, &unreported)
                                       : visitor->take_other(visitor->context, event));
        if (unreported >= EVENTS_PER_REPORT) {
            trace_cursor_report(cursor, visitor->observer, visitor->step);
            unreported = 0;
        }
    }
    return NULL;
}

struct error *trace_walk(const char *path, const struct recording *recording, uint32_t thread,
                         const struct trace_visitor *visitor)
{
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open(path, recording, thread, &cursor));
    struct error *error = visit_all(cursor, visitor);
    observer_progress(visitor->observer, visitor->step, 1, 1);
    return error;
}
