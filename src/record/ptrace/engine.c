/* The ptrace engine: ordinary breakpoints, which the supervisor's stops report. */
#include "record/engine.h"

#include <string.h>

#include "record/ptrace/annex.h"
#include "record/sites.h"

static struct error *arm(struct supervisor *supervisor, struct thread *thread,
                         struct placement *placement, bool is_fresh)
{
    (void)is_fresh;
    /* Later the process may have a seccomp filter, and then could not map it. */
    if (!session_disarms(supervisor->session))
        TRY(annex_map(supervisor, thread, placement));
    struct error *error = sites_write(thread_memory(thread), placement, true);
    if (error)
        error_discard(sites_write(thread_memory(thread), placement, false));
    return error;
}

static struct error *abandon_site(struct supervisor *supervisor, const struct thread *thread,
                                  const struct placement *placement, uint32_t site,
                                  const char *reason)
{
    placement->module->tally.is_unarmed[site] = true;
    TRY(sites_disarm(thread_memory(thread), placement, site));
    return recording_add_gap(supervisor->session->recording, "some probes in %s were removed: %s",
                             placement->module->path, reason);
}

/* We carry the instruction out as the file has it. */
static bool was_rewritten(const struct thread *thread, const struct instruction *instruction,
                          const uint8_t *bytes)
{
    uint8_t present[INSTRUCTION_MAX_SIZE];
    size_t size = instruction->size - BREAKPOINT_SIZE;
    return size &&
           !error_discard(memory_read(thread_memory(thread), instruction->address + BREAKPOINT_SIZE,
                                      present, size)) &&
           memcmp(present, bytes + BREAKPOINT_SIZE, size) != 0;
}

/* Outside hit mode no breakpoint is ever lifted, so that no thread can slip past one. */
static struct error *take_trap(struct supervisor *supervisor, struct thread *thread,
                               const struct placement *placement, uint32_t site,
                               struct registers *registers)
{
    bool is_awaited = placement->module->plan->sites.items[site].awaited;
    if (thread_space(thread)->is_cleared || (session_disarms(supervisor->session) && !is_awaited))
        return sites_disarm(thread_memory(thread), placement, site);

    struct instruction instruction;
    const uint8_t *bytes =
        module_decode_site(placement->module, site, placement->bias, &instruction);
    if (was_rewritten(thread, &instruction, bytes))
        return abandon_site(supervisor, thread, placement, site,
                            "the program changed their instructions");
    uint64_t next = 0;
    if (instruction.end == END_JUMP)
        next = instruction.target;
    else if (instruction.end == END_BRANCH)
        next = instruction_branch_is_taken(instruction.condition, registers_flags(registers))
                   ? instruction.target
                   : instruction.address + instruction.size;
    else
        TRY(annex_slot(supervisor, thread, placement, site, &next));
    if (!next)
        return abandon_site(
            supervisor, thread, placement, site,
            "the target may not map the code that stands in for their instructions");
    registers_set_pointer(registers, next);
    return NULL;
}

static bool locate(const struct supervisor *supervisor, const struct thread *thread, bool is_fault,
                   struct registers *registers)
{
    (void)supervisor, (void)is_fault;
    bool has_fired;
    annex_leave(thread_space(thread), registers, &has_fired);
    return has_fired;
}

static struct error *withdraw(struct supervisor *supervisor, struct thread *thread)
{
    struct registers registers;
    bool has_fired;
    if (!thread_space(thread)->annexes.count)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (annex_leave(thread_space(thread), &registers, &has_fired))
        TRY(tracee_set_registers(thread->tid, &registers));
    return thread_is_alone(thread) ? annex_unmap_all(supervisor, thread) : NULL;
}

const struct engine ptrace_engine = {
    .name = "ptrace",
    .has_breakpoints = true,
    .arm = arm,
    .take_trap = take_trap,
    .locate = locate,
    .withdraw = withdraw,
};
