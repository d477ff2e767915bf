/* Translates between a thread's position in the copies and in the program. */
#include <errno.h>
#include <sys/wait.h>

#include "record/detour/detours.h"
#include "record/detour/position.h"

enum {
    STEPS_MAX = 64,
};

/* A pointer in the copies, or in the code that they were made from. */
struct position {
    const struct image *image;
    uint64_t bias;
    bool is_in_copies;
    struct copy_point point;
};

static const struct layout *layout_of(const struct image *image)
{
    return &image->moved->layout;
}

static const struct mapped_image *find_copies(const struct space *space, uint64_t pointer)
{
    ARRAY_FOR(mapped, space->detours.images)
        if (pointer - mapped->bias - mapped->image->origin < mapped->image->size)
            return mapped;
    return NULL;
}

bool detours_own_code(const struct space *space, uint64_t pointer)
{
    return find_copies(space, pointer);
}

static uint64_t jump_origin(const struct image *image, uint64_t address)
{
    const struct layout *layout = layout_of(image);
    enum byte_role role = layout_role(layout, address);
    if (role != ROLE_ISLAND)
        return role == ROLE_ENTRY ? address : 0;
    uint64_t copy = relocator_jump_target(image->patched + (address - layout->start), address);
    return layout->plan->graph->blocks.items[image_block_at(image, copy)].address;
}

static bool find_in_text(const struct placement *placement, uint64_t pointer,
                         struct position *position)
{
    const struct layout *layout = layout_of(placement->image);
    uint64_t address = pointer - placement->bias;
    *position = (struct position){placement->image, placement->bias, false, {.address = address}};
    if (layout_role(layout, address) == ROLE_ISLAND) {
        position->point.address = jump_origin(placement->image, address);
    } else if (layout_role(layout, address) == ROLE_KEPT) {
        const struct site *site =
            plan_site_of(layout->plan, graph_block_containing(layout->plan->graph, address));
        position->point.has_fired = site && !site->is_derived && site->address == address;
        position->point.is_instruction = true;
    }
    return layout_role(layout, address) > ROLE_PADDING;
}

static bool find_position(const struct space *space, uint64_t pointer, struct position *position)
{
    const struct mapped_image *mapped = find_copies(space, pointer);
    if (mapped) {
        *position = (struct position){mapped->image, mapped->bias, true, {0}};
        return image_point_at(mapped->image, pointer - mapped->bias, &position->point);
    }
    ARRAY_FOR(placement, space->placements)
        if (placement_overlaps(placement, pointer, pointer + 1))
            return placement->image && find_in_text(placement, pointer, position);
    return false;
}

static void leave(const struct thread *thread, const struct position *position,
                  struct registers *registers)
{
    uint64_t stack_top = 0;
    if (position->point.borrowing == BORROW_PUSHED)
        error_discard(memory_read(thread_memory(thread), registers_stack(registers), &stack_top,
                                  sizeof(stack_top)));
    /* A thread that has no area yet has run nothing since the system call that made it. */
    const struct area *area = thread->detours.area;
    relocator_leave(&position->point, position->bias, area ? area->head : NULL, stack_top,
                    registers);
}

bool position_locate(const struct supervisor *supervisor, const struct thread *thread,
                     bool is_fault, struct registers *registers)
{
    (void)supervisor, (void)is_fault;
    struct position position;
    if (!thread->detours.is_inside ||
        !find_position(thread_space(thread), registers_pointer(registers), &position))
        return false;
    leave(thread, &position, registers);
    return position.point.has_fired;
}

/* Two places in the copies have no counterpart in the program. Returns whether it was at one. */
static bool tidy(const struct thread *thread, struct registers *registers)
{
    uint64_t pointer = registers_pointer(registers);
    const struct mapped_image *mapped = find_copies(thread_space(thread), pointer);
    if (!mapped)
        return false;
    struct area_head *head = thread->detours.area->head;
    uint32_t block = image_block_at(mapped->image, pointer - mapped->bias);
    if (block == NO_ID) {
        relocator_leave_gatekeeper(mapped->image->gatekeeper + mapped->bias, head, registers);
        return true;
    }
    struct position position;
    if (!find_position(thread_space(thread), pointer, &position) || !position.point.is_fall_pending)
        return false;
    const struct moved_module *moved = mapped->image->moved;
    ++*(uint64_t *)((uint8_t *)head + moved->counters[moved->layout.plan->site_of[block]].fall);
    leave(thread, &position, registers);
    registers_set_pointer(registers,
                          image_entry(mapped->image, position.point.address) + mapped->bias);
    return true;
}

/*
 * A handler may come back by other means than sigreturn, as Go's does. It must then meet a jump
 * that enters the block, or a breakpoint.
 */
static bool needs_step(const struct thread *thread, const struct registers *registers)
{
    struct position position;
    if (registers_call(registers) >= 0 ||
        !find_position(thread_space(thread), registers_pointer(registers), &position))
        return false;
    const struct layout *layout = layout_of(position.image);
    const struct copy_point *point = &position.point;
    enum byte_role role = layout_role(layout, point->address);
    bool starts_block = graph_block_at(layout->plan->graph, point->address) != NO_ID;
    bool can_return = role == ROLE_ORIGINAL || role == ROLE_ENTRY || role_is_trap(role);
    if (can_return && !point->is_midway && !(starts_block && point->has_fired))
        return false;
    uint64_t offset = point->address - layout->start;
    return offset < layout->size &&
           relocator_may_step(layout->original + offset, layout->size - offset);
}

static const uint64_t forced_signals = 1 << (SIGTRAP - 1) | 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) |
                                       1 << (SIGILL - 1) | 1 << (SIGFPE - 1);

/*
 * Ends in a stop for a signal, which is dropped. A fault or a breakpoint comes again when the
 * thread goes on, and a signal that somebody sent is sent again.
 */
static struct error *step(struct supervisor *supervisor, struct thread *thread, bool *may_go_on)
{
    int status;
    do {
        TRY(tracee_request(PTRACE_SINGLESTEP, thread->tid, 0, 0));
        TRY(waiter_next_of(&supervisor->waiter, thread->tid, &status));
    } while (WIFSTOPPED(status) && stop_event(status) == PTRACE_EVENT_STOP);
    if (!WIFSTOPPED(status) || stop_event(status)) {
        TRY(waiter_keep(&supervisor->waiter, (struct report){thread->tid, status}));
        errno = ESRCH;
        return error_errno("cannot control thread %d", thread->tid);
    }
    siginfo_t signal;
    struct registers registers;
    TRY(tracee_get_signal(thread->tid, &signal));
    *may_go_on = signal.si_signo == SIGTRAP && signal.si_code == TRAP_TRACE;
    if (signal.si_code <= 0 || !(forced_signals & signal_bit(signal.si_signo)))
        tgkill(thread->process->pid, thread->tid, signal.si_signo);
    if (signal.si_signo != SIGTRAP || signal.si_code != SI_KERNEL)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &registers));
    return tracee_set_pointer(thread->tid, registers_pointer(&registers) - BREAKPOINT_SIZE);
}

static struct error *step_while_needed(struct supervisor *supervisor, struct thread *thread)
{
    bool may_go_on = true;
    for (unsigned steps = 0; may_go_on; steps++) {
        struct registers registers;
        TRY(step(supervisor, thread, &may_go_on));
        TRY(tracee_get_registers(thread->tid, &registers));
        if (tidy(thread, &registers))
            TRY(tracee_set_registers(thread->tid, &registers));
        may_go_on &= steps < STEPS_MAX && needs_step(thread, &registers);
    }
    return NULL;
}

/* The kernel resets the action of a signal that it forces, if that is blocked or ignored. */
static struct error *step_forward(struct supervisor *supervisor, struct thread *thread,
                                  const siginfo_t *signal)
{
    struct thread_status status;
    uint64_t mask;
    TRY(thread_status_read(thread->tid, &status));
    if (status.ignored & signal_bit(SIGTRAP))
        return NULL;
    TRY(tracee_get_mask(thread->tid, &mask));
    TRY(tracee_set_mask(thread->tid, (~forced_signals | mask) & ~signal_bit(SIGTRAP)));
    struct error *error = step_while_needed(supervisor, thread);
    error = error_first(error, tracee_set_mask(thread->tid, mask));
    return error ?: tracee_request(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)signal)
                        ?: supervisor_take_hits(supervisor);
}

struct error *detours_settle(struct supervisor *supervisor, struct thread *thread,
                             const siginfo_t *signal)
{
    struct registers registers;
    if (!thread->detours.area)
        return NULL;
    TRY(tracee_get_registers(thread->tid, &registers));
    if (tidy(thread, &registers))
        TRY(tracee_set_registers(thread->tid, &registers));
    return signal && !thread->debuggee.debugger && needs_step(thread, &registers)
               ? step_forward(supervisor, thread, signal)
               : NULL;
}

bool detours_enter(const struct thread *thread, const struct placement *placement, bool is_entry,
                   struct registers *registers)
{
    if (thread->detours.area)
        ring_rewind(thread->detours.area);
    const struct layout *layout = layout_of(placement->image);
    uint64_t address = registers_pointer(registers) - placement->bias;
    uint64_t copy = is_entry ? image_entry(placement->image, address) : address;
    if (copy == address)
        copy = image_instruction(placement->image, address);
    if (copy)
        registers_set_pointer(registers, copy + placement->bias);
    return copy || layout_role(layout, address) <= ROLE_PADDING;
}

void detours_enter_call(const struct placement *placement, struct registers *registers)
{
    uint64_t call = registers_pointer(registers) - SYSTEM_CALL_SIZE;
    uint64_t copy = detours_find_instruction(placement, call);
    if (copy)
        relocator_move_system_call(registers, copy + SYSTEM_CALL_SIZE);
}

bool detours_have_trap(const struct placement *placement, uint64_t pointer)
{
    return role_is_trap(layout_role(layout_of(placement->image), pointer - placement->bias));
}

bool detours_have_moved(const struct placement *placement, uint64_t pointer)
{
    return layout_role(layout_of(placement->image), pointer - placement->bias) >= ROLE_COVERED;
}

uint64_t detours_find_instruction(const struct placement *placement, uint64_t pointer)
{
    if (layout_role(layout_of(placement->image), pointer - placement->bias) <= ROLE_KEPT)
        return pointer;
    uint64_t copy = image_instruction(placement->image, pointer - placement->bias);
    return copy ? copy + placement->bias : 0;
}

uint64_t detours_find_original(const struct space *space, uint64_t pointer)
{
    struct position position;
    return find_position(space, pointer, &position) && position.is_in_copies &&
                   position.point.is_instruction
               ? position.point.address + position.bias
               : 0;
}

bool detours_is_between(const struct space *space, uint64_t pointer)
{
    struct position position;
    if (!find_position(space, pointer, &position))
        return true;
    const struct copy_point *point = &position.point;
    return !point->has_fired && !point->borrowing && !point->is_midway &&
           (position.is_in_copies || point->address + position.bias == pointer);
}

struct probed_module *detours_skip_note(const struct thread *thread, uint64_t pointer,
                                        uint64_t *address)
{
    struct position position;
    if (thread->detours.is_inside || !find_position(thread_space(thread), pointer, &position) ||
        !position.is_in_copies || position.point.is_instruction || position.point.stack_excess)
        return NULL;
    const struct image *image = position.image;
    *address = position.point.address;
    uint64_t next = position.point.is_fall_pending ? image_entry(image, *address)
                                                   : image_instruction(image, *address);
    uint8_t jump[JUMP_SIZE];
    relocator_put_jump(jump, position.point.pointer, next, sizeof(jump));
    return error_discard(memory_write(thread_memory(thread), pointer, jump, sizeof(jump)))
               ? NULL
               : image->moved->module;
}

uint64_t detours_jump_origin(const struct placement *placement, uint64_t pointer)
{
    uint64_t address = jump_origin(placement->image, pointer - placement->bias);
    return address ? address + placement->bias : 0;
}
