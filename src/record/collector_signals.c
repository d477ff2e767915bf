/* Matches each return from a signal handler with the place that the handler interrupted. */
#include <string.h>

#include "arch/machine.h"
#include "record/collector_events.h"

enum {
    /* Handlers that leave by longjmp never return, so old interruptions are forgotten. */
    INTERRUPTIONS_MAX = 64,
    /* A stack pointer that lies further from the interrupted one may be on another stack. */
    UNWOUND_BELOW = 512,
    UNWOUND_ABOVE = 16 << 10,
};

struct error *collector_enter_signal(struct collector *collector, uint32_t thread, int signal,
                                     const struct place *place)
{
    TRY(collector_note_stop(collector, thread, place));
    __auto_type interruptions = &collector->threads.items[thread].interruptions;
    if (interruptions->count == INTERRUPTIONS_MAX)
        memmove(interruptions->items, interruptions->items + 1,
                --interruptions->count * sizeof(*place));
    TRY(ARRAY_PUSH(*interruptions, *place));
    return collector_emit(
        collector, (struct event){.kind = EVENT_SIGNAL_ENTER, .thread = thread, .value = signal});
}

/* Takes the newest interruption with that stack pointer off the thread, and all after it. */
static const struct place *take_interruption(struct collected_thread *thread, uint64_t stack)
{
    for (uint32_t index = thread->interruptions.count; index-- > 0;) {
        if (thread->interruptions.items[index].stack == stack) {
            thread->interruptions.count = index;
            return &thread->interruptions.items[index];
        }
    }
    return NULL;
}

/*
 * Go's scheduler makes the interrupted code appear to have called a function, which later returns
 * to it, perhaps on another thread. Counts from probes can allow for that; their order cannot.
 * Detours see the return.
 */
static struct error *allow_for_injected_call(struct collector *collector, uint32_t thread,
                                             const struct place *place)
{
    const struct place *caller =
        take_interruption(&collector->threads.items[thread], place->stack + INJECTED_CALL_SIZE);
    if (!caller || !caller->module || caller->is_fault || caller->is_in_system ||
        caller->is_detoured)
        return NULL;
    tally_join(&caller->module->tally, caller->address, false);
    if (!collector_is_tracing(collector))
        return NULL;
    TRY(recording_add_gap(collector->recording,
                          "a signal handler made %s call a function, and the trace does not follow "
                          "its return. For Go, set GODEBUG=asyncpreemptoff=1",
                          caller->module->path));
    return collector_emit(collector, (struct event){.kind = EVENT_GAP, .thread = thread});
}

/* A handler runs below its frame. The code that it interrupted calls on from near its own stack. */
void collector_unwind_handlers(struct collector *collector, uint32_t thread, uint64_t stack)
{
    __auto_type interruptions = &collector->threads.items[thread].interruptions;
    for (; interruptions->count; interruptions->count--) {
        const struct place *left = &interruptions->items[interruptions->count - 1];
        if (stack - (left->stack - UNWOUND_BELOW) > UNWOUND_BELOW + UNWOUND_ABOVE ||
            left->frame - stack < UNWOUND_BELOW + UNWOUND_ABOVE)
            return;
    }
}

struct error *collector_return_from_signal(struct collector *collector, uint32_t thread,
                                           const struct place *place, bool *is_entry)
{
    struct collected_thread *returning = &collector->threads.items[thread];
    TRY(collector_finish_route(collector, thread));
    TRY(collector_emit(collector, (struct event){.kind = EVENT_SIGNAL_RETURN, .thread = thread}));
    const struct place *left = take_interruption(returning, place->stack);
    if (!left)
        TRY(allow_for_injected_call(collector, thread, place));

    bool was_in_system = left && left->is_in_system;
    bool restarts_call = was_in_system && place->pointer == left->pointer - SYSTEM_CALL_SIZE;
    *is_entry = !restarts_call && (!left || was_in_system || left->is_before_block ||
                                   left->pointer != place->pointer);
    if (!restarts_call)
        collector_resume(collector, thread, place, *is_entry);
    else if (place->module && !place->is_detoured && collector_is_tracing(collector))
        route_join(&returning->route, place->module->plan, place->module->id, place->address,
                   false);
    return NULL;
}
