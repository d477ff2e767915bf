/* Starts a new address space, and lets go of a program that we would rob of its privilege. */
#include "record/exec.h"

#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "process/auxiliary.h"
#include "record/debugger.h"
#include "record/family.h"
#include "record/scan.h"
#include "record/sigtrap.h"
#include "record/space.h"

struct error *exec_find_thread(struct supervisor *supervisor, pid_t pid, struct thread **thread)
{
    unsigned long former;
    TRY(tracee_get_message(pid, &former));
    struct thread *leader = family_find(supervisor, pid);
    *thread = family_find(supervisor, (pid_t)former);
    if (!*thread || *thread == leader)
        return NULL;
    struct error *error = leader ? family_handle_death(supervisor, leader, 0) : NULL;
    family_rename(supervisor, *thread, pid);
    return error;
}

struct error *exec_begin(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space;
    TRY(space_new(NULL, &space));
    space_drop(thread->process->space);
    thread->process->space = space;
    thread->process->is_debugger = thread->process->debuggee_count;
    *thread = (struct thread){
        .tid = thread->tid,
        .id = thread->id,
        .process = thread->process,
        .status = thread->status,
        .is_disturbed = thread->is_disturbed,
        .debuggee = thread->debuggee,
        .replay = supervisor->launch ? replay_start(supervisor->session->options->journal)
                                     : thread->replay,
        .call = {.is_open = true, .is_exec = true, .number = SYS_execve},
    };
    struct launch *launch = TAKE(supervisor->launch);
    if (launch)
        close_descriptor(&launch->socket);
    return launch ? NULL
                  : collector_mark(&supervisor->session->collector, thread->id, EVENT_EXEC, NO_ID);
}

/* The kernel withholds a program's privilege if its tracer does not have that itself. */
static bool has_lost_privilege(const char *program, const struct thread_status *status)
{
    struct stat file;
    struct statvfs mount;
    if (status->gains_no_privileges || stat(program, &file) < 0)
        return false;
    bool is_set_id = (file.st_mode & S_ISUID && file.st_uid != status->users[1]) ||
                     ((file.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) &&
                      file.st_gid != status->groups[1]);
    return (is_set_id ||
            (!status->capabilities && getxattr(program, "security.capability", NULL, 0) > 0)) &&
           statvfs(program, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

/* Sets the thread up to do its exec again, with the arguments and environment on its new stack. */
static struct error *repeat_exec(struct thread *thread)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    struct auxiliary auxiliary;
    struct registers registers;
    uint64_t count, instruction = 0;
    TRY(mappings_read(thread->tid, &mappings));
    TRY(auxiliary_read(thread->tid, &auxiliary));
    TRY(tracee_get_registers(thread->tid, &registers));
    TRY(memory_read(thread_memory(thread), registers_stack(&registers), &count, sizeof(count)));
    ARRAY_FOR(mapping, mappings.list)
        if (strcmp(mapping->path, "[vdso]") == 0 && registers_are_native(&registers))
            instruction = vdso_find(mapping->start, SYSTEM_CALL_BYTES, SYSTEM_CALL_SIZE);
    if (!instruction)
        return error_new(ERROR_UNSUPPORTED, "the process has no vDSO");
    uint64_t arguments = registers_stack(&registers) + sizeof(count);
    registers_prepare_call(&registers, instruction, SYS_execve,
                           (uint64_t[CALL_ARGUMENTS]){auxiliary.name, arguments,
                                                      arguments + (count + 1) * sizeof(count)});
    return tracee_set_registers(thread->tid, &registers);
}

static struct error *yield_to_privilege(struct supervisor *supervisor, struct thread *thread,
                                        const char *program)
{
    char path[PATH_MAX] = "";
    if (readlink(program, path, sizeof(path) - 1) < 0)
        return error_errno("cannot find the program of process %d", thread->tid);
    thread->must_detach = !error_discard(repeat_exec(thread));
    return recording_add_gap(supervisor->session->recording,
                             "%s gains privileges, so %s. Run ucov as root to follow it", path,
                             thread->must_detach ? "it and its children ran untraced"
                                                 : "ucov's presence made it run without them");
}

static struct error *replay_program(struct supervisor *supervisor, struct thread *thread)
{
    CLEANUP(remote_end) struct remote remote = {0};
    error_discard(supervisor_begin_calls(supervisor, thread, &remote));
    return replay_exec(&thread->replay, &remote);
}

struct error *exec_finish(struct supervisor *supervisor, struct thread *thread)
{
    struct thread_status status;
    struct registers registers;
    TRY(thread_status_read(thread->tid, &status));
    sigtrap_adopt(thread, &status);
    debugger_check_exec(supervisor, thread);
    char program[32];
    snprintf(program, sizeof(program), "/proc/%d/exe", thread->tid);
    if (!supervisor->may_trace_all && !thread->debuggee.debugger && !supervisor->is_leaving &&
        has_lost_privilege(program, &status))
        TRY(yield_to_privilege(supervisor, thread, program));
    if (thread->must_detach)
        return NULL;

    TRY(scan_space(supervisor, thread, -1));
    if (thread->replay.journal)
        TRY(replay_program(supervisor, thread));
    TRY(tracee_get_registers(thread->tid, &registers));
    thread_space(thread)->needs_every_call &= registers_are_native(&registers);
    if (supervisor->rendezvous.is_at_exec && thread->tid == supervisor->session->command_pid) {
        supervisor->rendezvous = (struct rendezvous){.thread = thread};
        thread->is_held = true;
    }
    return NULL;
}
