/* Counts a hit, and sends the thread on as if the breakpoint were not there. */
#include "record/traps.h"

#include <inttypes.h>

#include "record/copied_code.h"
#include "record/detour/detours.h"
#include "record/hooks.h"
#include "record/moving.h"
#include "record/places.h"
#include "record/scan.h"
#include "record/sigtrap.h"
#include "record/sites.h"
#include "record/space.h"
#include "record/system_calls.h"

enum {
    SLOW_ENTRIES = 100000, /* they take a second or two */
};

/* The breakpoint that a thread may have run. */
struct trap {
    uint64_t pointer;
    struct placement *placement;
    uint32_t site; /* or NO_ID */
    const struct hook *hook;
    bool is_moved;   /* it stands for an instruction that detours run elsewhere */
    bool is_targets; /* the file itself has a breakpoint here */
    uint8_t size;    /* of the instruction */
};

static bool find_trap(const struct thread *thread, const struct registers *registers,
                      struct trap *trap)
{
    uint64_t pointer = registers_pointer(registers) - BREAKPOINT_ADVANCE;
    uint64_t original = detours_find_original(thread_space(thread), pointer) ?: pointer;
    struct placement *placement = space_placement_at(thread_space(thread), original);
    *trap = (struct trap){.pointer = pointer, .placement = placement, .site = NO_ID};
    if (!placement)
        return false;
    bool is_detoured = detours_hold(thread, placement);
    trap->is_moved = is_detoured && detours_have_trap(placement, pointer);
    if (trap->is_moved)
        return true;
    trap->hook = hooks_find(placement, original, original + 1);
    if (trap->hook)
        trap->size = trap->hook->call == HOOK_LOADER ? BREAKPOINT_SIZE : CALL_NUMBER_SIZE;
    if (placement_has_probes(placement) && !is_detoured &&
        (trap->hook || placement->engine->has_breakpoints))
        trap->site = plan_site_at(placement->module->plan, pointer - placement->bias);
    if (trap->site == NO_ID)
        return trap->hook;
    struct instruction instruction;
    const uint8_t *bytes = module_decode_site(placement->module, trap->site, 0, &instruction);
    trap->size = instruction.size;
    trap->is_targets = !bytes || machine_is_trap(code_unit_at(bytes));
    return true;
}

static bool has_breakpoint(const struct thread *thread, uint64_t pointer)
{
    code_unit unit = 0;
    return !error_discard(memory_read(thread_memory(thread), pointer, &unit, sizeof(unit))) &&
           machine_is_trap(unit);
}

/* Inside an instruction, a thread has trapped. Past one of a single byte, it most likely has. */
bool traps_is_unreported(const struct thread *thread, const struct registers *registers)
{
    struct trap trap;
    if (!BREAKPOINT_ADVANCE || registers_call(registers) >= 0 ||
        !find_trap(thread, registers, &trap) || trap.is_targets || trap.is_moved)
        return false;
    return trap.size > BREAKPOINT_SIZE || (registers_pointer(registers) != thread->resumed_at &&
                                           has_breakpoint(thread, trap.pointer));
}

static struct error *count_hit(struct supervisor *supervisor, const struct thread *thread,
                               const struct trap *trap, const struct registers *registers)
{
    struct session *session = supervisor->session;
    struct probed_module *module = trap->placement->module;
    const struct site *site = &module->plan->sites.items[trap->site];
    bool is_taken = site->condition != CONDITION_OTHER &&
                    registers_pass_test(registers, module_site_test(module, trap->site));
    TRY(collector_hit(&session->collector, thread->id, module, trap->site,
                      is_taken ? OUTCOME_TAKEN : OUTCOME_PLAIN, registers_stack(registers)));
    if (trap->hook || !session_retires(session) ||
        !site_is_settled(site, module->tally.hits[trap->site]))
        return NULL;
    /* The engine has disarmed a site that awaits nothing, so this space need not do that again. */
    bool is_up_to_date = trap->placement->retired == module->retired.count && !site->awaited;
    TRY(module_retire_site(module, trap->site));
    if (is_up_to_date)
        trap->placement->retired = module->retired.count;
    return sites_catch_up(thread);
}

static void warn_of_slow_entry(const struct supervisor *supervisor, const struct place *place)
{
    if (!place->module || ++place->module->detour_traps != SLOW_ENTRIES)
        return;
    const struct graph *graph = place->module->plan->graph;
    uint32_t block = graph_block_containing(graph, place->address);
    observer_notice(supervisor->session->options->observer,
                    "warning: this run is slow because control keeps entering %s at places such as "
                    "0x%" PRIx64 ", in %s, where detours have no jump. --exclude leaves code out",
                    place->module->path, place->address,
                    block == NO_ID
                        ? "no function"
                        : graph_function_name(graph, graph->blocks.items[block].function));
}

/* The hit counts only once the thread is past it, since the thread may be killed before that. */
static struct error *take_trap(struct supervisor *supervisor, struct thread *thread,
                               const struct trap *trap, const struct registers *at_trap)
{
    struct registers registers = *at_trap;
    TRY(sigtrap_repair(supervisor, thread));
    if (trap->is_moved) {
        struct place place = place_of(thread, &registers, false);
        warn_of_slow_entry(supervisor, &place);
        TRY(moving_go_on(supervisor, thread, &place, place_starts_block(&place), &registers));
        TRY(tracee_set_pointer(thread->tid, registers_pointer(&registers)));
    } else if (trap->hook) {
        TRY(hooks_pass(thread, trap->placement, trap->hook, &registers));
        TRY(tracee_set_registers(thread->tid, &registers));
    } else {
        TRY(trap->placement->engine->take_trap(supervisor, thread, trap->placement, trap->site,
                                               &registers));
        TRY(tracee_set_registers(thread->tid, &registers));
        system_calls_watch(thread, WATCH_AFTER_BREAKPOINT);
    }
    thread->resumed_at = registers_pointer(&registers);
    if (trap->site != NO_ID)
        TRY(count_hit(supervisor, thread, trap, at_trap));
    return trap->hook && trap->hook->call == HOOK_LOADER ? hooks_follow_loader(supervisor, thread)
                                                         : NULL;
}

/* A breakpoint that no placement explains is the target's own, unless it was copied from ours. */
static struct error *take_stray(struct supervisor *supervisor, struct thread *thread,
                                struct registers *registers, bool *is_targets)
{
    uint64_t pointer = registers_pointer(registers) - BREAKPOINT_ADVANCE;
    enum stray_finding finding;
    sigtrap_refresh(thread);
    TRY(copied_code_explain(supervisor, thread, pointer, &finding));
    *is_targets = finding == STRAY_TARGETS;
    if (*is_targets)
        return NULL;
    /* In a placement it traps once more, and is then counted. */
    TRY(sigtrap_repair(supervisor, thread));
    return tracee_set_pointer(thread->tid, pointer);
}

/* A uprobe's breakpoint comes to us only if the code has moved out of the private copy. */
static bool has_lost_its_uprobe(const struct trap *trap)
{
    const struct placement *placement = trap->placement;
    return placement && placement->engine && placement->engine->owner &&
           plan_site_at(placement->module->plan, trap->pointer - placement->bias) != NO_ID;
}

struct error *traps_handle_stop(struct supervisor *supervisor, struct thread *thread,
                                bool *is_targets)
{
    struct registers registers;
    siginfo_t information;
    TRY(tracee_get_registers(thread->tid, &registers));
    TRY(tracee_get_signal(thread->tid, &information));
    bool was_sent = !machine_is_trap_code(information.si_code);
    bool was_blocked = thread->is_mask_exact && thread->mask & signal_bit(SIGTRAP);
    struct trap trap;
    *is_targets = true;
    bool is_known = find_trap(thread, &registers, &trap);
    if (!is_known && !was_sent && has_lost_its_uprobe(&trap)) {
        TRY(scan_space(supervisor, thread, -1));
        is_known = find_trap(thread, &registers, &trap);
    }
    if (!is_known && !was_sent && !thread->debuggee.debugger &&
        (!trap.placement || has_lost_its_uprobe(&trap)))
        return take_stray(supervisor, thread, &registers, is_targets);
    if (!is_known || (was_sent && information.si_code > 0) ||
        (was_sent && !was_blocked && !traps_is_unreported(thread, &registers)))
        return NULL;
    if (trap.is_targets)
        return count_hit(supervisor, thread, &trap, &registers);
    /* Where ours are gone, it is a debugger's. */
    if (thread->debuggee.debugger && thread_space(thread)->is_cleared &&
        has_breakpoint(thread, trap.pointer))
        return NULL;

    registers_set_pointer(&registers, trap.pointer);
    /* The target's signal goes first, and the thread traps again when it comes back. */
    if (was_sent && !was_blocked)
        return tracee_set_registers(thread->tid, &registers);
    /* The kernel queues a blocked signal again when a thread is resumed with it. */
    *is_targets = false;
    thread->signal = was_sent ? SIGTRAP : 0;
    thread->resumed_at = 0;
    struct error *error = take_trap(supervisor, thread, &trap, &registers);
    if (error && !thread->resumed_at)
        error_discard(tracee_set_registers(thread->tid, &registers));
    return error;
}
