/*
 * Whether a signal has a handler is not asked beforehand, when another thread could still change
 * it. The thread is stopped once more instead: if its stack pointer has moved, it is in a handler.
 */
#include "record/signals.h"

#include <string.h>

#include "record/detour/detours.h"
#include "record/last_call.h"
#include "record/moving.h"
#include "record/places.h"
#include "record/restart.h"
#include "record/sigtrap.h"
#include "record/traps.h"

static bool is_fault(const siginfo_t *information)
{
    int signal = information->si_signo;
    /* A breakpoint that the thread has not passed is like any instruction that failed. */
    if (signal == SIGTRAP)
        return !BREAKPOINT_ADVANCE && machine_is_trap_code(information->si_code);
    return information->si_code > 0 &&
           (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE);
}

/* A handler or a core dump must see the program's address, not that of our copy. */
static struct error *show_true_address(const struct thread *thread, siginfo_t *information,
                                       const struct registers *registers)
{
    TRY(tracee_set_registers(thread->tid, registers));
    if (!is_fault(information) ||
        (uintptr_t)information->si_addr != registers_pointer(&thread->delivery.displaced))
        return NULL;
    information->si_addr = (void *)registers_pointer(registers);
    return tracee_request(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)information);
}

bool signals_follow_handlers(const struct supervisor *supervisor, const struct thread *thread)
{
    return supervisor->session->options->mode != MODE_HIT || thread->detours.is_inside;
}

/* In hit mode it is enough to know where the signal struck, which spares the second stop. */
static bool needs_outcome(const struct supervisor *supervisor, const struct thread *thread,
                          const struct registers *registers)
{
    return signals_follow_handlers(supervisor, thread) || thread->signal == SIGTRAP ||
           thread_space(thread)->has_breakpoints || restart_may_be_needed(thread, registers);
}

struct error *signals_deliver(struct supervisor *supervisor, struct thread *thread, int signal)
{
    thread->signal = thread->last_signal = signal;
    struct delivery *delivery = &thread->delivery;
    siginfo_t information;
    TRY(tracee_get_signal(thread->tid, &information));
    /* Killed since its stop, it may have stood at a breakpoint of ours. Its exit stop will tell. */
    if (information.si_code == EXIT_STOP_CODE && information.si_signo == SIGTRAP)
        return NULL;
    if (signal == SIGTRAP)
        sigtrap_prepare_delivery(supervisor, thread, information.si_code <= 0);
    if (!thread->signal) {
        thread->wants_pause = true;
        return NULL;
    }

    /* A signal that the kernel raised for an instruction belongs to that very one. */
    bool is_raised = is_fault(&information) || (signal == SIGTRAP && information.si_code > 0);
    TRY(detours_settle(supervisor, thread, is_raised ? NULL : &information));
    TRY(tracee_get_registers(thread->tid, &delivery->displaced));
    last_call_recall(thread, &delivery->displaced);
    struct registers registers = delivery->displaced;
    struct place *place = &delivery->place;
    *place = place_locate(
        supervisor, NULL, thread, is_fault(&information),
        BREAKPOINT_ADVANCE && signal == SIGTRAP && information.si_code == SI_KERNEL, &registers);
    delivery->was_displaced = memcmp(&registers, &delivery->displaced, sizeof(registers)) != 0;
    place->has_fired &= place->is_fault || delivery->was_displaced || place->is_detoured;
    /* The instruction could not even be fetched. */
    if (signal == SIGSEGV && place->is_fault && (uintptr_t)information.si_addr == place->pointer &&
        information.si_code == SEGV_MAPERR)
        place->module = NULL;
    if (place->is_detoured && place->is_fault)
        detours_show_instruction(thread, place->pointer);
    if (delivery->was_displaced)
        TRY(show_true_address(thread, &information, &registers));
    if (!needs_outcome(supervisor, thread, &registers))
        return collector_note_stop(&supervisor->session->collector, thread->id, place);
    delivery->signal = signal;
    thread->wants_pause = true;
    return NULL;
}

static struct error *enter_handler(struct supervisor *supervisor, struct thread *thread,
                                   uint64_t frame)
{
    thread->delivery.place.frame = frame;
    int signal = thread->delivery.signal;
    thread->delivery.signal = thread->last_signal = 0;
    if (signal == SIGTRAP)
        sigtrap_note_delivery(thread->process);
    return collector_enter_signal(&supervisor->session->collector, thread->id, signal,
                                  &thread->delivery.place);
}

struct error *signals_finish_delivery(struct supervisor *supervisor, struct thread *thread,
                                      bool *is_in_handler)
{
    struct delivery *delivery = &thread->delivery;
    *is_in_handler = false;
    if (!delivery->signal)
        return NULL;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    *is_in_handler = registers_stack(&registers) != delivery->place.stack;
    if (*is_in_handler)
        return enter_handler(supervisor, thread, registers_stack(&registers));

    delivery->signal = thread->last_signal = 0;
    /* Its probe has counted the instruction, so the thread goes back to the copy. */
    return delivery->was_displaced ? tracee_set_registers(thread->tid, &delivery->displaced) : NULL;
}

struct error *signals_handle_return(struct supervisor *supervisor, struct thread *thread)
{
    if (!signals_follow_handlers(supervisor, thread))
        return NULL;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    struct place place = place_of(thread, &registers, false);
    thread->resumed_at = place.pointer;
    bool is_entry;
    TRY(collector_return_from_signal(&supervisor->session->collector, thread->id, &place,
                                     &is_entry));
    if (!place.is_detoured)
        return NULL;
    TRY(moving_enter(supervisor, thread, &place, is_entry, &registers));
    return tracee_set_pointer(thread->tid, registers_pointer(&registers));
}

struct error *signals_find_place(struct supervisor *supervisor, struct thread *thread,
                                 struct place *place)
{
    if (thread->delivery.signal || thread->detours.showing.is_on) {
        *place = thread->delivery.signal ? thread->delivery.place : thread->detours.showing.place;
        return NULL;
    }
    struct registers registers;
    TRY(detours_settle(supervisor, thread, NULL));
    TRY(tracee_get_registers(thread->tid, &registers));
    last_call_recall(thread, &registers);
    if (traps_is_unreported(thread, &registers))
        registers_set_pointer(&registers, registers_pointer(&registers) - BREAKPOINT_ADVANCE);
    *place = place_locate(supervisor, NULL, thread, false, false, &registers);
    return NULL;
}

struct error *signals_find_end(struct supervisor *supervisor, struct thread *thread,
                               struct place *place, int *signal)
{
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (thread->delivery.signal && registers_stack(&registers) != thread->delivery.place.stack)
        TRY(enter_handler(supervisor, thread, registers_stack(&registers)));
    *signal = thread->last_signal;
    return signals_find_place(supervisor, thread, place);
}
