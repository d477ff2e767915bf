/* Runs the target to an address, and puts the fork server's code into it. */
#include "fuzz/startup.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "binary/demangle.h"
#include "process/auxiliary.h"
#include "process/mappings.h"
#include "store/cache.h"

enum {
    PAGE = 4096
};

/* An int3 would be taken by the uprobe on the same instruction. hlt faults, and is as short. */
static const uint8_t halt[] = {0xf4};
static const uint8_t system_call[] = {0x0f, 0x05};

static struct error *control_error(const struct startup *startup)
{
    return error_errno("cannot start a fork server in %s", startup->session->program);
}

static struct error *exchange(const struct startup *startup, uint64_t address, const void *bytes,
                              void *saved, size_t size)
{
    if ((saved && pread(startup->memory, saved, size, (off_t)address) != (ssize_t)size) ||
        pwrite(startup->memory, bytes, size, (off_t)address) != (ssize_t)size)
        return control_error(startup);
    return NULL;
}

static struct error *await_stop(struct startup *startup, int *status,
                                struct user_regs_struct *registers)
{
    TRY(startup->wait(startup->context, startup->pid, status));
    if (WIFSTOPPED(*status))
        return ptrace(PTRACE_GETREGS, startup->pid, NULL, registers) < 0 ? control_error(startup)
                                                                         : NULL;
    startup->pid = 0;
    return error_new(ERROR_INVALID, "%s ended, with %s %d, before the fork server's starting point",
                     startup->session->program, WIFEXITED(*status) ? "status" : "signal",
                     WIFEXITED(*status) ? WEXITSTATUS(*status) : WTERMSIG(*status));
}

static struct error *run_to(struct startup *startup, uint64_t address)
{
    uint8_t saved[sizeof(halt)];
    TRY(exchange(startup, address, halt, saved, sizeof(halt)));
    struct user_regs_struct registers;
    for (int status, signal = 0;; signal = status >> 16 ? 0 : WSTOPSIG(status)) {
        if (ptrace(PTRACE_CONT, startup->pid, NULL, (void *)(intptr_t)signal) < 0)
            return control_error(startup);
        TRY(await_stop(startup, &status, &registers));
        if (status >> 16 == PTRACE_EVENT_EXEC)
            return error_new(ERROR_INVALID, "%s ran another program before the starting point",
                             startup->session->program);
        if (WSTOPSIG(status) == SIGSEGV && registers.rip == address)
            return exchange(startup, address, saved, NULL, sizeof(halt));
    }
}

static bool find_in_graph(const struct graph *graph, const char *point, uint64_t *address)
{
    if (strncmp(point, "0x", 2) == 0) {
        char *end;
        *address = strtoull(point, &end, 16);
        return !*end && graph_block_at(graph, *address) != NO_ID;
    }
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        *address = graph->blocks.items[graph->functions.items[function].entry].address;
        if (symbol_matches(point, graph_function_name(graph, function)))
            return true;
    }
    return false;
}

/* Sets `address` if `binary` has the point and the target has it mapped from `path`. */
static void find_in_file(const struct mappings *mappings, const char *path,
                         const struct binary *binary, const struct graph *graph, const char *point,
                         uint64_t *address)
{
    uint64_t found, bias;
    if (*address || !find_in_graph(graph, point, &found))
        return;
    ARRAY_FOR(mapping, mappings->list)
        if (mapping->is_executable && strcmp(mapping->path, path) == 0 &&
            mapping_bias(mapping, binary, &bias))
            *address = found + bias;
}

/* Looks in the program first, whether or not it is traced, and then in the modules. */
static struct error *find_point(const struct startup *startup, const char *point, uint64_t *address)
{
    const struct session *session = startup->session;
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(startup->pid, &mappings));
    AUTO_FREE char *program = realpath(session->program, NULL);
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    *address = 0;
    if (program && !error_discard(binary_open(program, &binary))) {
        TRY(cache_analyse(binary, ANALYSIS_BARE, session->options->observer, &graph));
        find_in_file(&mappings, program, binary, graph, point, address);
    }
    ARRAY_FOR(module, session->modules.list)
        find_in_file(&mappings, (*module)->path, (*module)->binary, (*module)->plan->graph, point,
                     address);
    if (*address)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "--start %s is no function and no block of the program or of a module that it "
                     "loads at start. 'ucov blocks' lists them",
                     point);
}

struct error *startup_reach(struct startup *startup, struct launch *launch, const char *point)
{
    int exec_error;
    if (ptrace(PTRACE_SEIZE, launch->pid, NULL, (void *)(PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL)) <
        0)
        return control_error(startup);
    TRY(launch_hold(launch, NULL, startup->session->program, &exec_error));
    close_descriptor(&launch->gate);
    startup->pid = launch->pid;

    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", startup->pid);
    startup->memory = open(path, O_RDWR | O_CLOEXEC);
    if (startup->memory < 0)
        return control_error(startup);
    struct auxiliary auxiliary;
    TRY(auxiliary_read(startup->pid, &auxiliary));
    uint64_t entry = auxiliary.entry, address = 0;
    TRY(run_to(startup, entry));
    if (point)
        TRY(find_point(startup, point, &address));
    return point && address != entry ? run_to(startup, address) : NULL;
}

static struct error *map_page(struct startup *startup, const struct user_regs_struct *stopped,
                              uint64_t *page)
{
    struct user_regs_struct registers = *stopped;
    registers.rax = SYS_mmap;
    registers.rdi = registers.r9 = 0;
    registers.rsi = PAGE;
    registers.rdx = PROT_READ | PROT_EXEC;
    registers.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
    registers.r8 = -1ULL;
    uint8_t saved[sizeof(system_call)];
    TRY(exchange(startup, stopped->rip, system_call, saved, sizeof(saved)));
    if (ptrace(PTRACE_SETREGS, startup->pid, NULL, &registers) < 0)
        return control_error(startup);
    for (int status; registers.rip == stopped->rip;) {
        if (ptrace(PTRACE_SINGLESTEP, startup->pid, NULL, NULL) < 0)
            return control_error(startup);
        TRY(await_stop(startup, &status, &registers));
    }
    *page = registers.rax;
    if (*page > -(uint64_t)PAGE) {
        errno = (int)-*page;
        return control_error(startup);
    }
    return exchange(startup, stopped->rip, saved, NULL, sizeof(saved));
}

/* The folder of threads has a link for each, besides its own two. */
static bool has_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink > 3;
}

struct error *startup_plant_server(struct startup *startup, struct fork_settings settings)
{
    if (has_threads(startup->pid))
        return error_new(
            ERROR_INVALID,
            "%s has started threads, which a fork would lose. Choose an earlier --start",
            startup->session->program);
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, startup->pid, NULL, &registers) < 0)
        return control_error(startup);
    uint64_t page = 0;
    TRY(map_page(startup, &registers, &page));
    settings.resume = registers.rip;
    AUTO_FREE struct buffer image = {0};
    TRY(fork_stub_image(&settings, &image));
    TRY(exchange(startup, page, image.bytes, NULL, image.size));
    registers.rip = page;
    if (ptrace(PTRACE_SETREGS, startup->pid, NULL, &registers) < 0 ||
        ptrace(PTRACE_DETACH, startup->pid, NULL, NULL) < 0)
        return control_error(startup);
    startup->pid = 0;
    return NULL;
}

void startup_release(struct startup *startup)
{
    close_descriptor(&startup->memory);
    if (startup->pid > 0) {
        kill(startup->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(startup->pid, NULL, 0));
    }
    startup->pid = 0;
}
