/* Makes the held command unmap its code, and map it again once the probes are attached. */
#include "record/bpf/hold.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/auxiliary.h"
#include "process/tracee.h"

enum {
    /* Below this, the stops cost more than they save. */
    HOLD_LEAST_SITES = 4096,
};

struct held {
    struct launch *launch;
    struct registers registers; /* with which the program starts */
    uint64_t gate;
    int64_t file; /* its descriptor of the private copy, or below 0 */
    struct mappings mappings;
    const struct mapping *code; /* NULL if it is to stay mapped */
};

static void release(struct held *held)
{
    mappings_free(&held->mappings);
}

bool hold_try(const struct session *session, pid_t pid)
{
    struct stat status;
    if (session->options->pid || session->options->is_in_place ||
        stat(session->program, &status) < 0)
        return false;
    const struct probed_module *program = modules_find_file(&session->modules, &status);
    /* Without its code it must not run on if we die. */
    intptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    return program && program->binary->is_position_independent &&
           program->plan->sites.count >= HOLD_LEAST_SITES &&
           ptrace(PTRACE_SEIZE, pid, NULL, (void *)options) == 0;
}

/* Runs to the next entry or exit of a system call. All signals but SIGSTOP are blocked. */
static struct error *advance(struct launch *launch)
{
    for (int status, signal = 0;; signal = stop_event(status) ? 0 : WSTOPSIG(status)) {
        TRY(tracee_request(PTRACE_SYSCALL, launch->pid, 0, (uintptr_t)signal));
        if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) < 0 || !WIFSTOPPED(status)) {
            launch->pid = 0;
            return error_new(ERROR_SYSTEM, "the command was killed before it started");
        }
        if (WSTOPSIG(status) == SYSTEM_CALL_STOP)
            return NULL;
    }
}

static struct error *call(const struct held *held, long number,
                          const uint64_t arguments[CALL_ARGUMENTS], int64_t *result)
{
    struct registers registers = held->registers;
    registers_prepare_call(&registers, held->gate, number, arguments);
    TRY(tracee_set_registers(held->launch->pid, &registers));
    TRY(advance(held->launch));
    TRY(advance(held->launch));
    TRY(tracee_get_registers(held->launch->pid, &registers));
    *result = registers_result(&registers);
    return NULL;
}

#define CALL(held, result, name, ...)                                                              \
    call(held, SYS_##name, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__}, result)

/* Whether the mapping is nothing but the file's bytes, so that mmap() can make it again. */
static bool is_plain_code(const struct mapping *mapping, const struct binary *binary)
{
    ARRAY_FOR(segment, binary->segments)
        if (segment->is_executable && segment->memory_size != segment->file_size)
            return false;
    return mapping->protection == (PROT_READ | PROT_EXEC);
}

/* Picks the program's code if the command can open the file to map it again. */
static struct error *choose_code(struct held *held, const struct arming *arming)
{
    pid_t pid = held->launch->pid;
    struct auxiliary auxiliary;
    /* A program that its user may not read is closed to an unprivileged tracer too. */
    if (error_discard(auxiliary_read(pid, &auxiliary) ?: mappings_read(pid, &held->mappings)
                          ?: tracee_find_gate(pid, &held->gate)))
        return NULL;
    const struct mapping *code = mappings_find(&held->mappings, auxiliary.entry);
    const struct probes *probes = code ? arming_find(arming, code) : NULL;
    if (!probes || !is_plain_code(code, probes->module->binary) ||
        mappings_find(&held->mappings, held->gate) == code)
        return NULL;

    TRY(CALL(held, &held->file, open, auxiliary.name, O_RDONLY | O_NONBLOCK));
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, (int)held->file);
    struct stat opened;
    if (stat(path, &opened) == 0 && opened.st_dev == code->device && opened.st_ino == code->inode)
        held->code = code;
    return NULL;
}

static struct error *link_while_unmapped(const struct held *held, struct arming *arming)
{
    const struct mapping *code = held->code;
    uint64_t size = code->end - code->start;
    int64_t result;
    TRY(CALL(held, &result, munmap, code->start, size));
    TRY(arming_link(arming));
    TRY(CALL(held, &result, mmap, code->start, size, (uint64_t)code->protection,
             MAP_PRIVATE | MAP_FIXED, (uint64_t)held->file, code->offset));
    errno = (int)-result;
    return result < 0 ? error_errno("cannot map the code of %s", code->path) : NULL;
}

struct error *hold_and_link(struct arming *arming, struct launch *launch, const char *audit_library)
{
    struct session *session = arming->session;
    TRY(launch_hold(launch, audit_library, session->program, &session->exec_error));
    CLEANUP(release) struct held held = {.launch = launch, .file = -1};
    uint64_t mask = 0;
    TRY(tracee_get_mask(launch->pid, &mask));
    TRY(tracee_set_mask(launch->pid, UINT64_MAX));
    TRY(advance(launch));
    TRY(tracee_get_registers(launch->pid, &held.registers));

    TRY(choose_code(&held, arming));
    TRY(held.code ? link_while_unmapped(&held, arming) : arming_link(arming));
    if (held.file >= 0)
        TRY(CALL(&held, &held.file, close, (uint64_t)held.file));
    TRY(tracee_set_registers(launch->pid, &held.registers));
    return tracee_set_mask(launch->pid, mask);
}
