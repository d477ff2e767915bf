/* Follows the calls that map code, set signals up, return from a handler or trace. */
#include "record/system_calls.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/relocator.h"
#include "binary/dynamic.h"
#include "record/arming.h"
#include "record/debugger.h"
#include "record/detour/detours.h"
#include "record/exec.h"
#include "record/last_call.h"
#include "record/restart.h"
#include "record/scan.h"
#include "record/signals.h"
#include "record/sigtrap.h"
#include "record/space.h"

void system_calls_watch(struct thread *thread, uint32_t count)
{
    if (thread->watched_calls < count)
        thread->watched_calls = count;
}

/* Patchers and packers add a segment whose code runs first, and maps more. */
static bool has_added_code(const struct binary *binary)
{
    unsigned code_segments = 0;
    ARRAY_FOR(segment, binary->segments)
        code_segments += segment->is_executable;
    return code_segments > 1;
}

void system_calls_watch_start(const struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (supervisor->session->selection.wants_libraries) {
        system_calls_watch(thread, space->has_loader_hook ? WATCH_AFTER_LOADER : WATCH_AT_START);
        space->needs_every_call |= !space->is_static && !space->has_loader_hook;
    }
    if (space->has_breakpoints)
        system_calls_watch(thread, WATCH_AT_START);
    ARRAY_FOR(placement, space->placements)
        if (placement->engine && thread->call.is_exec && has_added_code(placement->module->binary))
            space->awaits_patcher = true;
    if (space->awaits_patcher)
        system_calls_watch(thread, WATCH_AT_START);
}

bool system_calls_are_watched(const struct supervisor *supervisor, const struct thread *thread)
{
    const struct session *session = supervisor->session;
    const struct space *space = thread_space(thread);
    bool is_in_handler = thread->id != NO_ID && signals_follow_handlers(supervisor, thread) &&
                         session->collector.threads.items[thread->id].interruptions.count;
    /* Only the entry of a call tells its first argument there, without which it cannot go on. */
    return KERNEL_FORGETS_CALLS || thread->call.is_open || thread->watched_calls ||
           space->needs_every_call ||
           (space->has_breakpoints && !space->is_cleared && sigtrap_is_used(thread->process)) ||
           is_in_handler || thread->restart.deadline || thread->restart.pending ||
           thread->process->is_debugger || thread->replay.journal;
}

/* Whether the call throws away the pages that its first two arguments name. */
static bool discards_memory(const struct system_call *call)
{
    return call->number == SYS_munmap ||
           (call->number == SYS_mmap && call->arguments[3] & MAP_FIXED) ||
           (call->number == SYS_madvise && call->arguments[2] == MADV_DONTNEED);
}

static bool maps_code(const struct supervisor *supervisor, const struct system_call *call)
{
    bool maps_file = call->number == SYS_mmap && !(call->arguments[3] & MAP_ANONYMOUS);
    /* A JIT compiler calls mprotect all the time. */
    bool may_matter =
        call->number == SYS_mprotect && supervisor->session->selection.wants_libraries;
    return (maps_file || may_matter) && call->arguments[2] & PROT_EXEC &&
           !supervisor->session->options->maps_no_module;
}

static bool sets_trap_action(const struct system_call *call)
{
    return call->number == SYS_rt_sigaction && (int)call->arguments[0] == SIGTRAP &&
           call->arguments[1];
}

/* A child that escaped us would die at its first breakpoint. The flag does nothing else. */
static struct error *keep_child_traced(const struct thread *thread)
{
    struct registers registers;
    TRY(tracee_get_registers(thread->tid, &registers));
    registers_set_argument(&registers, 0, thread->call.arguments[0] & ~(uint64_t)CLONE_UNTRACED);
    return tracee_set_registers(thread->tid, &registers);
}

static struct error *enter_call(struct supervisor *supervisor, struct thread *thread,
                                const struct __ptrace_syscall_info *information)
{
    struct space *space = thread_space(thread);
    struct system_call *call = &thread->call;
    *call = (struct system_call){
        .is_open = true,
        .number = machine_is_native(information->arch) ? (long)information->entry.nr : -1,
        .is_loaders = space->has_loader_hook &&
                      information->instruction_pointer >= space->loader_start &&
                      information->instruction_pointer < space->loader_end,
    };
    memcpy(call->arguments, information->entry.args, sizeof(call->arguments));
    last_call_enter(thread, information->instruction_pointer, call->arguments);
    thread->watched_calls -= thread->watched_calls > 0;
    /* Or each later call would stop. Should the handler return after all, a breakpoint tells. */
    if (thread->detours.is_inside && thread->id != NO_ID && call->number != SYS_rt_sigreturn)
        collector_unwind_handlers(&supervisor->session->collector, thread->id,
                                  information->stack_pointer);
    /* The loader of musl is its C library too, so only what a loader does keeps the watch up. */
    if (call->is_loaders && supervisor->session->selection.wants_libraries &&
        (call->number == SYS_openat || call->number == SYS_open || call->number == SYS_mmap))
        system_calls_watch(thread, WATCH_AFTER_LOADER);
    if (space->awaits_patcher && call->number == SYS_mmap)
        system_calls_watch(thread, WATCH_AFTER_BREAKPOINT);

    TRY(replay_enter_call(&thread->replay, thread_memory(thread), call->number, call->arguments));
    if (discards_memory(call))
        call->needs_scan = space_suspect(space, call->arguments[0], call->arguments[1]);
    if (sets_trap_action(call))
        error_discard(memory_read(thread_memory(thread), call->arguments[1], &call->action,
                                  sizeof(call->action)));
    if (call->number == SYS_clone && call->arguments[0] & CLONE_UNTRACED)
        return keep_child_traced(thread);
    /* Afterwards the breakpoints that its children inherit could not be removed. */
    if (call->number == SYS_prctl && (int)call->arguments[0] == PR_SET_DUMPABLE &&
        !call->arguments[1] && !supervisor->may_trace_all &&
        (space->has_breakpoints || supervisor->session->modules.hook_needs & HOOKS_FOR_BREAKPOINTS))
        return arming_give_up(supervisor, thread, "only root may inspect an undumpable process");
    return debugger_enter_call(supervisor, thread);
}

/* Behind a symbolic link, the name that the loader opens is not the one of the mapping. */
static void note_opened_name(struct supervisor *supervisor, const struct thread *thread,
                             uint64_t name, int descriptor)
{
    struct session *session = supervisor->session;
    char source[48], path[PATH_MAX];
    if (selection_is_closed(&session->selection) || supervisor->is_leaving ||
        error_discard(memory_read_string(thread_memory(thread), name, path, sizeof(path))) ||
        !selection_wants_name(&session->selection, path))
        return;
    snprintf(source, sizeof(source), "/proc/%d/fd/%d", thread->tid, descriptor);
    ssize_t length = readlink(source, path, sizeof(path) - 1);
    if (length < 0)
        return;
    path[length] = 0;
    mapping_trim_path(path);
    /* The loader also opens files that it then passes over, such as those of other machines. */
    struct probed_module *module;
    error_discard(modules_load(&session->modules, source, path, &module));
}

/* Neither copies nor uprobes follow a change to the code, and a thread has one register for its
 * area. */
static void find_obstacle(const struct session *session, struct space *space,
                          const struct system_call *call)
{
    if (relocator_sets_area(call->number, call->arguments[0]))
        space->detours.obstacle = DETOURS_RIVAL;
    if (call->number != SYS_mprotect || !(call->arguments[2] & PROT_WRITE))
        return;
    ARRAY_FOR(placement, space->placements) {
        if (!placement_overlaps(placement, call->arguments[0],
                                call->arguments[0] + roundup(call->arguments[1], getpagesize())))
            continue;
        if (placement->engine == &detour_engine) {
            space->detours.obstacle = ARMING_WRITABLE;
            space->needs_breakpoints = true;
        } else if (placement->engine == &bpf_engine &&
                   !(call->is_loaders && dynamic_relocates_code(placement->module->binary)) &&
                   session->options->engine != ENGINE_BPF && session->use == USE_RECORDING) {
            space->needs_breakpoints = space->must_drop_uprobes = true;
        }
    }
}

static struct error *follow_result(struct supervisor *supervisor, struct thread *thread,
                                   int64_t result)
{
    const struct system_call *call = &thread->call;
    bool has_failed = result < 0;
    if (call->is_exec)
        return exec_finish(supervisor, thread);
    TRY(replay_leave_call(&thread->replay, thread_memory(thread), call->number, call->arguments,
                          result));
    TRY(restart_end_call(thread, result));
    if (!has_failed)
        find_obstacle(supervisor->session, thread_space(thread), call);
    if (call->number == SYS_rt_sigprocmask || call->number == SYS_rt_sigreturn)
        TRY(sigtrap_note_mask(thread));
    if (call->number == SYS_rt_sigreturn)
        return signals_handle_return(supervisor, thread);
    if (sets_trap_action(call) && !has_failed) {
        thread->process->trap_action = call->action;
        thread->process->is_trap_action_lost = false;
    }
    if ((call->number == SYS_openat || call->number == SYS_open) && call->is_loaders && !has_failed)
        note_opened_name(supervisor, thread, call->arguments[call->number == SYS_openat],
                         (int)result);
    if (call->needs_scan || (!has_failed && maps_code(supervisor, call)))
        return scan_space(supervisor, thread,
                          call->number == SYS_mmap ? (int)call->arguments[4] : -1);
    return debugger_leave_call(supervisor, thread, result);
}

struct error *system_calls_handle_stop(struct supervisor *supervisor, struct thread *thread)
{
    struct __ptrace_syscall_info information = {0};
    TRY(tracee_request(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(information),
                       (uintptr_t)&information));
    if (information.op == PTRACE_SYSCALL_INFO_ENTRY)
        return enter_call(supervisor, thread, &information);
    thread->can_call = true;
    struct error *error =
        thread->call.is_open ? follow_result(supervisor, thread, information.exit.rval) : NULL;
    thread->call = (struct system_call){0};
    return error;
}
