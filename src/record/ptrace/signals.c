/*
 * Whether a signal has a handler is not asked beforehand, when another thread could still change
 * it. The thread is stopped once more instead: if its stack pointer has moved, it is in a handler.
 */
#include "record/ptrace/signals.h"

#include "record/ptrace/annex.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/space.h"
#include "record/ptrace/system_calls.h"
#include "record/ptrace/traps.h"

static bool follows_system_instruction(const struct graph *graph, uint64_t address)
{
    uint32_t id = graph_block_containing(graph, address - 1);
    const struct block *block = id == NO_ID ? NULL : &graph->blocks.items[id];
    return block && block->end == END_SYSTEM && block->address + block->size == address;
}

/*
 * `was_in_kernel` says that the thread last entered the kernel by a system call or a trap. The
 * kernel may have moved it since, to restart the call or to start a handler.
 */
static struct place place_of(const struct thread *thread, const struct registers *registers,
                             bool was_in_kernel)
{
    struct place place = {
        .pointer = registers_pointer(registers),
        .stack = registers_stack(registers),
        .is_in_system = was_in_kernel,
    };
    const struct space *space = thread_space(thread);
    const struct placement *placement = space_placement_at(space, place.pointer);
    if (!placement && was_in_kernel)
        placement = space_placement_at(space, place.pointer - 1);
    if (placement && !space->is_closed) {
        place.module = placement->module;
        place.address = place.pointer - placement->bias;
        place.is_in_system &= follows_system_instruction(place.module->plan->graph, place.address);
    }
    return place;
}

static bool is_fault(const siginfo_t *information)
{
    int signal = information->si_signo;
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

struct error *signals_deliver(struct thread *thread, int signal)
{
    thread->signal = signal;
    struct delivery *delivery = &thread->delivery;
    siginfo_t information;
    TRY(tracee_get_signal(thread->tid, &information));
    /* Killed since its stop, it may have stood at a breakpoint of ours. Its exit stop will tell. */
    if (information.si_code == EXIT_STOP_CODE && information.si_signo == SIGTRAP)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &delivery->displaced));
    /* Another thread's breakpoint may have reset the action for a moment. */
    if (signal == SIGTRAP && information.si_code <= 0 && sigtrap_is_ignored(thread->process))
        thread->signal = 0;

    struct registers registers = delivery->displaced;
    bool has_fired, has_trapped = signal == SIGTRAP && information.si_code == SI_KERNEL;
    delivery->was_displaced = annex_leave(thread_space(thread), &registers, &has_fired);
    delivery->place = place_of(thread, &registers, has_trapped || registers_call(&registers) >= 0);
    delivery->place.is_fault = is_fault(&information);
    delivery->place.has_fired = has_fired;
    if (delivery->was_displaced)
        TRY(show_true_address(thread, &information, &registers));
    delivery->signal = signal;
    thread->wants_stop = true;
    return NULL;
}

static struct error *enter_handler(struct tracer *tracer, struct thread *thread)
{
    int signal = thread->delivery.signal;
    thread->delivery.signal = 0;
    if (signal == SIGTRAP)
        sigtrap_note_delivery(thread->process);
    return collector_enter_signal(&tracer->session->collector, thread->id, signal,
                                  &thread->delivery.place);
}

struct error *signals_finish_delivery(struct tracer *tracer, struct thread *thread)
{
    struct delivery *delivery = &thread->delivery;
    if (!delivery->signal)
        return NULL;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (registers_stack(&registers) != delivery->place.stack)
        return enter_handler(tracer, thread);

    /* Its probe has counted the instruction, so the thread goes back to the copy. */
    if (delivery->was_displaced)
        TRY(tracee_set_registers(thread->tid, &delivery->displaced));
    /* A signal that is ignored wakes no thread, unless that is traced. */
    bool was_ignored = !thread->is_group_stopped && delivery->signal != SIGCONT;
    delivery->signal = 0;
    return was_ignored ? system_calls_hide_stop(thread, false) : NULL;
}

struct error *signals_handle_return(struct tracer *tracer, struct thread *thread)
{
    if (tracer_disarms(tracer))
        return NULL;
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    struct place place = place_of(thread, &registers, false);
    thread->resumed_at = place.pointer;
    return collector_return_from_signal(&tracer->session->collector, thread->id, &place);
}

struct error *signals_find_end(struct tracer *tracer, struct thread *thread, struct place *place,
                               int *signal)
{
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (thread->delivery.signal && registers_stack(&registers) != thread->delivery.place.stack)
        TRY(enter_handler(tracer, thread));
    *signal = thread->delivery.signal;
    if (*signal) {
        *place = thread->delivery.place;
        return NULL;
    }
    bool has_fired;
    if (!annex_leave(thread_space(thread), &registers, &has_fired) &&
        traps_is_unreported(thread, &registers))
        registers_set_pointer(&registers, registers_pointer(&registers) - BREAKPOINT_SIZE);
    *place = place_of(thread, &registers, registers_call(&registers) >= 0);
    place->has_fired = has_fired;
    return NULL;
}
