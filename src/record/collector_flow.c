/* Follows each thread through the blocks: its hits, and where it leaves and joins their flow. */
#include "record/collector_events.h"

/* Where route.h reports the blocks of one thread. */
struct sink {
    struct route_sink sink;
    struct collector *collector;
    uint32_t thread;
    uint64_t stack; /* or 0 */
};

static struct error *emit_block(void *context, uint32_t module, uint32_t block,
                                enum arrival arrival)
{
    struct sink *sink = context;
    struct collector *collector = sink->collector;
    struct collected_thread *thread = &collector->threads.items[sink->thread];
    if (arrival == ARRIVAL_UNEXPLAINED) {
        TRY(recording_add_gap(collector->recording,
                              "a thread skipped a probe in %s, so its trace has a gap",
                              collector->recording->modules.items[module].path));
        TRY(collector_emit(collector, (struct event){.kind = EVENT_GAP, .thread = sink->thread}));
    }
    if (arrival != ARRIVAL_DIRECT && sink->stack) {
        thread->first_stack = thread->first_stack ?: sink->stack;
        TRY(collector_emit(collector,
                           (struct event){.kind = EVENT_STACK_DEPTH,
                                          .thread = sink->thread,
                                          .value = (int64_t)(thread->first_stack - sink->stack)}));
    }
    return collector_emit(collector, (struct event){.kind = EVENT_BLOCK,
                                                    .thread = sink->thread,
                                                    .module = module,
                                                    .block = block});
}

#define SINK(name, collector, thread, stack)                                                       \
    struct sink name = {{emit_block, &(name)}, collector, thread, stack}

struct error *collector_hit(struct collector *collector, uint32_t thread,
                            struct probed_module *module, uint32_t site, enum outcome outcome,
                            uint64_t stack)
{
    /* The kernel may count in the same memory. */
    if (!__atomic_fetch_add(&module->tally.hits[site][outcome], 1, __ATOMIC_RELAXED) &&
        collector->lists_hits)
        TRY(ARRAY_PUSH(collector->fresh, (struct counter_id){module->id, site, outcome}));
    if (!collector_is_tracing(collector))
        return NULL;
    SINK(sink, collector, thread, stack);
    return route_hit(&collector->threads.items[thread].route, module->plan, module->id, site,
                     outcome, &sink.sink);
}

struct error *collector_finish_route(struct collector *collector, uint32_t thread)
{
    SINK(sink, collector, thread, 0);
    return route_finish(&collector->threads.items[thread].route, &sink.sink);
}

struct error *collector_add_blocks(struct collector *collector, struct block_run *run)
{
    struct collected_thread *thread = &collector->threads.items[run->thread];
    if (!collector_is_tracing(collector))
        return NULL;
    TRY(collector_finish_route(collector, run->thread));
    if (run->stack_count)
        thread->first_stack = thread->first_stack ?: run->stacks[0].value;
    for (uint32_t index = 0; index < run->stack_count; index++)
        run->stacks[index].value = thread->first_stack - run->stacks[index].value;
    return writer_add_blocks(collector->writer, collector->recording, run);
}

static struct tally *tally_of(const struct place *place)
{
    return place->is_detoured ? &place->module->moved_tally : &place->module->tally;
}

static void leave_flow(const struct place *place)
{
    if (place->is_astray)
        return;
    if (place->is_before_block)
        tally_turn_away(tally_of(place), place->address);
    else
        tally_leave(tally_of(place), place->address, place->has_fired);
}

struct error *collector_note_stop(struct collector *collector, uint32_t thread,
                                  const struct place *place)
{
    struct probed_module *module = place->module;
    if (module && place->is_in_system)
        tally_reach(tally_of(place), place->address - 1);
    else if (module)
        leave_flow(place);
    if (!module || place->is_in_system || place->is_detoured)
        return collector_finish_route(collector, thread);
    if (!collector_is_tracing(collector))
        return NULL;
    SINK(sink, collector, thread, 0);
    return route_leave(&collector->threads.items[thread].route, module->plan, module->id,
                       place->address, place->has_fired, &sink.sink);
}

void collector_resume(struct collector *collector, uint32_t thread, const struct place *place,
                      bool is_entry)
{
    struct probed_module *module = place->module;
    if (module && place->is_detoured &&
        !(is_entry && graph_block_at(module->plan->graph, place->address) != NO_ID))
        tally_resume(tally_of(place), place->address, false);
    else if (module)
        tally_join(tally_of(place), place->address, is_entry);
    if (module && !place->is_detoured && collector_is_tracing(collector))
        route_join(&collector->threads.items[thread].route, module->plan, module->id,
                   place->address, is_entry);
}

struct error *collector_mark(struct collector *collector, uint32_t thread, enum event_kind kind,
                             uint32_t module)
{
    struct collected_thread *marked = &collector->threads.items[thread];
    if (kind == EVENT_GAP)
        marked->route = (struct route){0};
    TRY(collector_finish_route(collector, thread));
    if (kind == EVENT_EXEC)
        marked->interruptions.count = 0;
    return collector_emit(collector,
                          (struct event){.kind = kind, .thread = thread, .module = module});
}

static bool halts_in_flow(const struct collected_thread *thread)
{
    return thread->is_halted && thread->halt.module && !thread->halt.is_in_system &&
           !thread->halt.is_astray;
}

void collector_note_halts(struct collector *collector)
{
    ARRAY_FOR(thread, collector->threads)
        if (halts_in_flow(thread))
            leave_flow(&thread->halt);
}

void collector_end_halts(struct collector *collector)
{
    ARRAY_FOR(thread, collector->threads) {
        const struct place *place = &thread->halt;
        if (halts_in_flow(thread) && place->is_before_block)
            tally_join(tally_of(place), place->address, true);
        else if (halts_in_flow(thread))
            tally_resume(tally_of(place), place->address, !place->has_fired);
        thread->is_halted = false;
    }
}
