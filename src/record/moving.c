/* Halts threads, and changes their registers and the tallies from one view to the other. */
#include "record/moving.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "arch/relocator.h"
#include "record/detour/detours.h"
#include "record/hooks.h"
#include "record/places.h"
#include "record/signals.h"
#include "record/space.h"
#include "record/stops.h"

enum {
    HALT_POLL_NANOSECONDS = 20000,
};

static bool is_outdated(const struct thread *thread)
{
    const struct thread_detours *its = &thread->detours;
    return its->is_inside != !!its->next_area || its->area != its->next_area;
}

/* One that sleeps in the kernel, as in vfork(), stops before it comes back. */
static bool is_running(const struct thread *thread)
{
    struct thread_status status;
    unsigned long message;
    return error_discard(tracee_get_message(thread->tid, &message)) &&
           !error_discard(thread_status_read(thread->tid, &status)) && status.is_running;
}

typedef bool thread_test(const struct thread *other, const struct thread *thread);

static void halt(struct supervisor *supervisor, const struct thread *thread, thread_test *is_meant)
{
    ARRAY_FOR(other, supervisor->threads)
        if (*other != thread && !(*other)->is_held && is_meant(*other, thread))
            stops_interrupt(*other);
    ARRAY_FOR(other, supervisor->threads)
        while (*other != thread && (*other)->is_disturbed && is_meant(*other, thread) &&
               is_running(*other))
            nanosleep(&(struct timespec){.tv_nsec = HALT_POLL_NANOSECONDS}, NULL);
}

static bool shares_space(const struct thread *other, const struct thread *thread)
{
    return thread_space(other) == thread_space(thread);
}

static bool shares_space_and_is_outdated(const struct thread *other, const struct thread *thread)
{
    return shares_space(other, thread) && is_outdated(other);
}

static bool is_inside(const struct thread *other, const struct thread *thread)
{
    (void)thread;
    return other->detours.is_inside;
}

void moving_halt_space(struct supervisor *supervisor, const struct thread *thread)
{
    halt(supervisor, thread, shares_space);
}

void moving_halt_outdated(struct supervisor *supervisor, const struct thread *thread)
{
    halt(supervisor, thread, shares_space_and_is_outdated);
}

struct error *moving_halt_all(struct supervisor *supervisor)
{
    struct collector *collector = &supervisor->session->collector;
    halt(supervisor, NULL, is_inside);
    TRY(supervisor_take_hits(supervisor));
    ARRAY_FOR(entry, supervisor->threads) {
        struct thread *thread = *entry;
        if (!thread->detours.is_inside || thread->id == NO_ID)
            continue;
        struct collected_thread *halted = &collector->threads.items[thread->id];
        halted->is_halted = true;
        if (error_discard(signals_find_place(supervisor, thread, &halted->halt)))
            halted->halt = (struct place){0};
    }
    return NULL;
}

static const struct placement *find_moved_code(const struct thread *thread, uint64_t pointer)
{
    const struct placement *placement = space_placement_at(thread_space(thread), pointer);
    return placement && placement->image ? placement : NULL;
}

struct error *moving_enter(struct supervisor *supervisor, struct thread *thread,
                           const struct place *place, bool is_entry, struct registers *registers)
{
    const struct placement *placement = find_moved_code(thread, place->pointer);
    if (!place->is_detoured || !placement || detours_enter(thread, placement, is_entry, registers))
        return NULL;
    thread_space(thread)->detours.obstacle = "it runs code that the analysis does not know";
    return recording_add_gap(supervisor->session->recording,
                             "control came to 0x%" PRIx64 " in %s, inside an instruction",
                             place->address, place->module->path);
}

struct error *moving_go_on(struct supervisor *supervisor, struct thread *thread,
                           const struct place *place, bool is_entry, struct registers *registers)
{
    if (!supervisor->is_leaving)
        collector_resume(&supervisor->session->collector, thread->id, place, is_entry);
    return moving_enter(supervisor, thread, place, is_entry, registers);
}

static struct place lead_out(const struct supervisor *supervisor, const struct thread *thread,
                             struct registers *registers)
{
    return place_locate(supervisor, &detour_engine, thread, false, false, registers);
}

static struct error *lead_in(struct supervisor *supervisor, struct thread *thread,
                             const struct place *left, struct registers *registers)
{
    struct place place = place_of(thread, registers, registers_call(registers) >= 0);
    const struct placement *placement = find_moved_code(thread, place.pointer - place.is_in_system);
    detours_point_at_area(thread, registers);
    if (placement && place.is_in_system && place.is_detoured)
        detours_enter_call(placement, registers);
    if (!placement || place.is_in_system)
        return NULL;
    bool is_entry = left->is_detoured ? left->is_before_block : place_starts_block(&place);
    return moving_go_on(supervisor, thread, &place, is_entry, registers);
}

struct error *moving_realign(struct supervisor *supervisor, struct thread *thread)
{
    if (!is_outdated(thread) || thread->id == NO_ID || thread->delivery.signal ||
        thread->is_trap_pending || tracee_has_pending_trap(thread->tid))
        return NULL;
    struct registers registers;
    struct place after_transfer = {0};
    TRY(detours_settle(supervisor, thread, NULL));
    TRY(tracee_get_registers(thread->tid, &registers));
    struct place left = lead_out(supervisor, thread, &registers);
    if (thread->restart.pending)
        after_transfer = lead_out(supervisor, thread, &thread->restart.registers);
    if (left.is_detoured && !supervisor->is_leaving)
        TRY(collector_note_stop(&supervisor->session->collector, thread->id, &left));

    detours_change_area(thread);
    if (thread->restart.pending)
        TRY(lead_in(supervisor, thread, &after_transfer, &thread->restart.registers));
    struct error *error = lead_in(supervisor, thread, &left, &registers);
    return error_first(error, tracee_set_registers(thread->tid, &registers));
}

struct error *moving_show(struct supervisor *supervisor, struct thread *thread)
{
    struct showing *showing = &thread->detours.showing;
    if (!thread->detours.is_inside || thread->id == NO_ID || thread->delivery.signal ||
        showing->is_on)
        return NULL;
    TRY(detours_settle(supervisor, thread, NULL));
    TRY(tracee_get_registers(thread->tid, &showing->hidden));
    showing->shown = showing->hidden;
    showing->place = lead_out(supervisor, thread, &showing->shown);
    relocator_set_area(&showing->shown, 0);
    showing->is_on = true;
    return tracee_set_registers(thread->tid, &showing->shown);
}

struct error *moving_hide(struct supervisor *supervisor, struct thread *thread)
{
    struct showing *showing = &thread->detours.showing;
    struct registers registers;
    if (!showing->is_on)
        return NULL;
    showing->is_on = false;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (memcmp(&registers, &showing->shown, sizeof(registers)) == 0)
        return tracee_set_registers(thread->tid, &showing->hidden);
    struct place left = showing->place;
    if (left.is_detoured && !supervisor->is_leaving)
        TRY(collector_note_stop(&supervisor->session->collector, thread->id, &left));
    left.is_detoured &= registers_pointer(&registers) == left.pointer;
    return lead_in(supervisor, thread, &left, &registers)
               ?: tracee_set_registers(thread->tid, &registers);
}

/* The child's memory may be older than what we know of its parent's space. */
void moving_note_birth(const struct thread *parent, struct thread *child)
{
    struct space *space = thread_space(child);
    child->detours.is_inside = parent->detours.is_inside;
    if (space == thread_space(parent))
        return;
    space->detours.arenas.count = parent->detours.known_arenas;
    if (!parent->detours.is_inside || space->detours.is_on)
        return;
    space->detours.is_on = true;
    space->detours.obstacle = space->detours.obstacle ?: "its parent has lost its detours";
    ARRAY_FOR(placement, space->placements)
        if (placement->image)
            placement->engine = &detour_engine;
}

struct error *moving_welcome(struct supervisor *supervisor, struct thread *thread)
{
    struct space_detours *own = &thread_space(thread)->detours;
    if (!own->is_on || thread->detours.next_area)
        return NULL;
    struct error *error = detours_welcome(supervisor, thread);
    if (!error || error->number == ESRCH)
        return error;
    error_free(error);
    own->obstacle = "a new thread cannot be given counters";
    return NULL;
}

static bool can_read_memory(const struct thread *thread)
{
    uint8_t byte;
    return !error_discard(memory_read(thread_memory(thread), thread_space(thread)->vdso, &byte, 1));
}

void moving_end(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (!space->detours.is_on)
        return;
    /* The detours go on working in a process that has become undumpable. */
    space->detours.is_stuck = !can_read_memory(thread);
    if (space->detours.is_stuck) {
        detours_note_straggler(supervisor);
        return;
    }
    moving_halt_space(supervisor, thread);
    error_discard(supervisor_take_hits(supervisor));
    space->detours.is_on = false;
    space->detours.obstacle = space->detours.obstacle ?: "it has lost its detours";
    /* A placement that cannot be read has just been unmapped. */
    ARRAY_FOR(placement, space->placements) {
        if (placement->engine != &detour_engine)
            continue;
        hooks_remove(thread, placement);
        error_discard(detours_restore(thread, placement));
    }
    ARRAY_FOR(other, supervisor->threads)
        if (thread_space(*other) == space)
            detours_dismiss(*other);
}
