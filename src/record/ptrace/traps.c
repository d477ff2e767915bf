/* Counts a hit, and sends the thread on as if the breakpoint were not there. */
#include "record/ptrace/traps.h"

#include "record/ptrace/annex.h"
#include "record/ptrace/breakpoints.h"
#include "record/ptrace/sigtrap.h"
#include "record/ptrace/space.h"
#include "record/ptrace/system_calls.h"

/* The breakpoint that a thread may have run. */
struct trap {
    uint64_t pointer;
    struct placement *placement;
    uint32_t site; /* or NO_ID */
    bool is_hook;
    bool is_targets; /* the file itself has a breakpoint here */
    struct instruction instruction;
};

static bool find_trap(const struct thread *thread, const struct registers *registers,
                      struct trap *trap)
{
    const struct space *space = thread_space(thread);
    uint64_t pointer = registers_pointer(registers) - BREAKPOINT_SIZE;
    struct placement *placement = space_placement_at(space, pointer);
    *trap = (struct trap){
        .pointer = pointer,
        .placement = placement,
        .site =
            placement ? plan_site_at(placement->module->plan, pointer - placement->bias) : NO_ID,
        .is_hook = space->hook && pointer == space->hook,
    };
    if (!placement || trap->site == NO_ID)
        return trap->is_hook;
    const uint8_t *bytes =
        site_decode(placement->module, trap->site, placement->bias, &trap->instruction);
    trap->is_targets = !bytes || *bytes == BREAKPOINT_BYTE;
    return true;
}

/* Inside an instruction, a thread has trapped. Past one of a single byte, it most likely has. */
bool traps_is_unreported(const struct thread *thread, const struct registers *registers)
{
    struct trap trap;
    uint8_t byte = 0;
    if (registers_call(registers) >= 0 || !find_trap(thread, registers, &trap) || trap.is_targets)
        return false;
    return trap.instruction.size > BREAKPOINT_SIZE ||
           (registers_pointer(registers) != thread->resumed_at &&
            !error_discard(tracee_read(thread->tid, trap.pointer, &byte, 1)) &&
            byte == BREAKPOINT_BYTE);
}

static struct error *abandon_site(struct tracer *tracer, const struct thread *thread,
                                  const struct trap *trap)
{
    struct probed_module *module = trap->placement->module;
    module->tally.is_unarmed[trap->site] = true;
    TRY(breakpoints_remove(thread, trap->placement, trap->site));
    return recording_add_gap(tracer->session->recording,
                             "some probes in %s were removed: the target may not map the code "
                             "that stands in for their instructions",
                             module->path);
}

/* Changes the registers, which stand at the breakpoint, to have the instruction's effect. */
static struct error *pass(struct tracer *tracer, struct thread *thread, const struct trap *trap,
                          struct registers *registers)
{
    const struct instruction *instruction = &trap->instruction;
    uint64_t next = 0;
    if (thread_space(thread)->is_cleared)
        return trap->site == NO_ID ? NULL : breakpoints_remove(thread, trap->placement, trap->site);
    if (trap->is_hook) {
        TRY(tracee_read(thread->tid, registers_stack(registers), &next, sizeof(next)));
        registers_return(registers, next);
        return NULL;
    }
    if (tracer_disarms(tracer))
        return breakpoints_remove(thread, trap->placement, trap->site);

    if (instruction->end == END_JUMP)
        next = instruction->target;
    else if (instruction->end == END_BRANCH)
        next = instruction_branch_is_taken(instruction->condition, registers_flags(registers))
                   ? instruction->target
                   : instruction->address + instruction->size;
    else
        TRY(annex_slot(tracer, thread, trap->placement, trap->site, &next));
    if (!next)
        return abandon_site(tracer, thread, trap);
    registers_set_pointer(registers, next);
    return NULL;
}

static struct error *count_hit(struct tracer *tracer, const struct thread *thread,
                               const struct trap *trap, const struct registers *registers)
{
    struct probed_module *module = trap->placement->module;
    uint8_t condition = module->plan->sites.items[trap->site].condition;
    bool is_taken = condition != CONDITION_OTHER &&
                    instruction_branch_is_taken(condition, registers_flags(registers));
    if (tracer_disarms(tracer))
        TRY(breakpoints_retire(tracer, trap->placement, trap->site));
    TRY(collector_hit(&tracer->session->collector, thread->id, module, trap->site,
                      is_taken ? OUTCOME_TAKEN : OUTCOME_PLAIN, registers_stack(registers)));
    return breakpoints_catch_up(tracer, thread);
}

/* The hit counts only once the thread is past it, since the thread may be killed before that. */
static struct error *take_trap(struct tracer *tracer, struct thread *thread,
                               const struct trap *trap, const struct registers *at_trap)
{
    struct registers registers = *at_trap;
    TRY(sigtrap_repair(tracer, thread));
    TRY(pass(tracer, thread, trap, &registers));
    TRY(trap->is_hook ? tracee_set_registers(thread->tid, &registers)
                      : tracee_set_pointer(thread->tid, registers_pointer(&registers)));
    thread->resumed_at = registers_pointer(&registers);
    system_calls_watch(thread, WATCH_AFTER_STOP);
    if (trap->site != NO_ID)
        TRY(count_hit(tracer, thread, trap, at_trap));
    return trap->is_hook ? space_scan(tracer, thread) : NULL;
}

struct error *traps_handle_stop(struct tracer *tracer, struct thread *thread, bool *is_targets)
{
    struct registers registers;
    siginfo_t information;
    TRY(tracee_get_registers(thread->tid, &registers));
    TRY(tracee_get_signal(thread->tid, &information));
    bool was_sent = information.si_code != SI_KERNEL;
    bool was_blocked = thread->is_mask_exact && thread->mask & signal_bit(SIGTRAP);
    struct trap trap;
    *is_targets = true;
    if (!find_trap(thread, &registers, &trap) || (was_sent && information.si_code > 0) ||
        (was_sent && !was_blocked && !traps_is_unreported(thread, &registers)))
        return NULL;
    if (trap.is_targets)
        return count_hit(tracer, thread, &trap, &registers);

    registers_set_pointer(&registers, trap.pointer);
    /* The target's signal goes first, and the thread traps again when it comes back. */
    if (was_sent && !was_blocked)
        return tracee_set_registers(thread->tid, &registers);
    /* The kernel queues a blocked signal again when a thread is resumed with it. */
    *is_targets = false;
    thread->signal = was_sent ? SIGTRAP : 0;
    thread->resumed_at = 0;
    struct error *error = take_trap(tracer, thread, &trap, &registers);
    if (error && !thread->resumed_at)
        error_discard(tracee_set_registers(thread->tid, &registers));
    return error;
}
