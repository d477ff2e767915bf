/* Remembers each action from the call that sets it, and repairs it only when it matters. */
#include "hwtrace/side_effects.h"

#include <sys/syscall.h>

/* Also gives the thread's status. NULL if its process has set none, or it has ended. */
static struct trap_action *find(const trap_action_array *actions, pid_t tid,
                                struct thread_status *status)
{
    if (error_discard(thread_status_read(tid, status)))
        return NULL;
    ARRAY_FOR(action, *actions)
        if (action->process == status->process)
            return action;
    return NULL;
}

static struct error *put(trap_action_array *actions, struct trap_action action)
{
    ARRAY_FOR(known, *actions)
        if (known->process == action.process) {
            *known = action;
            return NULL;
        }
    return ARRAY_PUSH(*actions, action);
}

struct error *trap_actions_note_call(trap_action_array *actions, pid_t tid, long number,
                                     uint64_t first_argument)
{
    struct registers registers;
    if (number != SYS_rt_sigaction || (int)first_argument != SIGTRAP ||
        error_discard(tracee_get_registers(tid, &registers)) || registers_result(&registers) < 0)
        return NULL;
    struct memory memory = {-1, tid};
    struct thread_status status = {0};
    const struct trap_action *old = find(actions, tid, &status);
    struct trap_action new = {status.process, {0}};
    uint64_t wanted = registers_argument(&registers, 1), answer = registers_argument(&registers, 2);
    bool is_set =
        wanted && !error_discard(memory_read(memory, wanted, &new.wanted, sizeof(new.wanted)));
    if (old && answer)
        error_discard(memory_write(memory, answer, &old->wanted, sizeof(old->wanted)));
    return is_set ? put(actions, new) : NULL;
}

struct error *trap_actions_note_birth(trap_action_array *actions, pid_t parent, pid_t child)
{
    struct thread_status status;
    const struct trap_action *inherited = actions->count ? find(actions, parent, &status) : NULL;
    if (!inherited)
        return NULL;
    struct trap_action action = *inherited;
    action.process = child;
    return put(actions, action);
}

void trap_actions_note_exec(trap_action_array *actions, pid_t process)
{
    ARRAY_FOR(action, *actions)
        if (action->process == process && action->wanted.handler != HANDLER_IGNORE)
            *action = (struct trap_action){process, {.handler = HANDLER_DEFAULT}};
}

static struct error *set_action(struct remote *remote, struct trap_action *action)
{
    int64_t result;
    TRY(trap_action_exchange(remote, &action->wanted, true, &result));
    return remote_check(result, "set its action for SIGTRAP");
}

bool trap_actions_deliver(trap_action_array *actions, struct remote *remote, long ptrace_options)
{
    struct thread_status status;
    struct trap_action *action = find(actions, remote->memory.tid, &status);
    if (!action || action->wanted.handler == HANDLER_DEFAULT)
        return true;
    if (action->wanted.handler == HANDLER_IGNORE)
        return false;
    if (status.caught & signal_bit(SIGTRAP)) {
        if (action->wanted.flags & SA_RESETHAND)
            action->wanted.handler = HANDLER_DEFAULT;
        return true;
    }
    remote->signal = SIGTRAP;
    remote->process = status.process;
    bool is_restored =
        !error_discard(remote_begin(remote, ptrace_options) ?: set_action(remote, action));
    remote_end(remote);
    return !is_restored;
}

void step_hide_flag(pid_t tid, uint64_t address, uint64_t stack)
{
    struct memory memory = {-1, tid};
    code_unit unit;
    uint64_t flags;
    if (error_discard(memory_read(memory, address, &unit, sizeof(unit))) ||
        unit != FLAG_PUSHING_UNIT ||
        error_discard(memory_read(memory, stack, &flags, sizeof(flags))))
        return;
    flags &= ~(uint64_t)STEP_FLAG;
    error_discard(memory_write(memory, stack, &flags, sizeof(flags)));
}
