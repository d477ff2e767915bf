/*
 * The single-stepping oracle: stepper LOG all|quick COMMAND... logs each instruction that the
 * command's threads reach. It shares no code with ucov and plants nothing in the target.
 *
 * Programs outside the current folder, such as a shell, run unstepped. With `quick`, so does the
 * dynamic loader until it has relocated itself, which comes before any constructor.
 *
 *     THREAD start PROCESS
 *     THREAD step OFFSET DISTANCE FILE    DISTANCE to the next instruction, or 0 if it faulted
 *     THREAD again OFFSET DISTANCE FILE   a faulted instruction, tried again after the handler
 *     THREAD signal OFFSET NUMBER FILE    delivered while the thread was there
 *     THREAD end WAIT_STATUS
 */
#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stepper_host.h"

enum {
    MAX_THREADS = 4096,
    MAX_MAPPINGS = 64,
    MAX_LINE = 1024
};
enum {
    HANDLER_ENTERED = SIGTRAP
}; /* the si_code of the stop at a handler's first instruction */

struct place {
    unsigned long offset;
    char file[MAX_LINE];
};

struct mapping {
    unsigned long start, end;
    struct place place;
};

struct thread {
    pid_t id;
    int process;
    enum __ptrace_request pace;
    unsigned long loader;         /* its load address */
    struct user_regs_struct last; /* at the last stop: its instruction is not logged yet */
    struct place place;           /* of that instruction */
    unsigned long faulted;        /* where the last fault was */
    unsigned long protects;       /* the address that its mprotect() was given, or 0 */
    bool started, stepped, resumed, ended_call, moved_back;
};

static struct thread threads[MAX_THREADS];
static int thread_count, process_count;
static struct mapping mappings[MAX_MAPPINGS];
static int mapping_count;
static pid_t mappings_owner;
static FILE *log_file;
static bool quick;

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(99);
    }
}

static const char *proc_path(pid_t id, const char *name)
{
    static char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return path;
}

static void read_mappings(pid_t id)
{
    FILE *file = fopen(proc_path(id, "maps"), "r");
    require(file, "maps");
    char line[MAX_LINE], access[5];
    mapping_count = 0;
    while (mapping_count < MAX_MAPPINGS && fgets(line, sizeof line, file)) {
        struct mapping *next = &mappings[mapping_count];
        if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %[^\n]", &next->start, &next->end, access,
                   &next->place.offset, next->place.file) == 5 &&
            access[2] == 'x' && next->place.file[0] == '/')
            mapping_count++;
    }
    fclose(file);
    mappings_owner = id;
}

static void locate(struct thread *thread)
{
    unsigned long address = thread->last.POINTER;
    if (mappings_owner != thread->id)
        read_mappings(thread->id);
    thread->place.offset = 0;
    strcpy(thread->place.file, "-");
    for (const struct mapping *at = mappings; at < mappings + mapping_count; at++) {
        if (address >= at->start && address < at->end) {
            thread->place.offset = at->place.offset + address - at->start;
            strcpy(thread->place.file, at->place.file);
        }
    }
}

static void log_place(const struct thread *thread, const char *what, long value)
{
    fprintf(log_file, "%td %s %lu %ld %s\n", thread - threads, what, thread->place.offset, value,
            thread->place.file);
}

/*
 * An instruction is logged only once the thread has left it or faulted in it, so neither the
 * iterations of a `rep` nor the place where a signal finds a thread count as reached.
 */
static void advance(struct thread *thread, bool by_itself, bool fault)
{
    struct user_regs_struct now;
    if (!transfer_registers(PTRACE_GETREGSET, thread->id, &now))
        return;
    thread->moved_back =
        thread->moved_back
            ? now.POINTER + MOVES_BACK == thread->last.POINTER
            : thread->ended_call && now.POINTER == thread->last.POINTER && thread->stepped;
    now.POINTER += thread->moved_back * MOVES_BACK;
    long distance = now.POINTER - thread->last.POINTER;
    if (thread->started && by_itself && (distance || fault)) {
        log_place(thread, thread->resumed ? "again" : "step", distance);
        thread->resumed = thread->last.CALL_NUMBER == SYS_rt_sigreturn &&
                          now.POINTER == thread->faulted && now.STACK != thread->last.STACK;
    }
    if (fault)
        thread->faulted = now.POINTER;
    if (thread->ended_call || !by_itself)
        mappings_owner = 0;
    thread->ended_call = false;
    thread->stepped = by_itself;
    thread->last = now;
    thread->started = true;
    locate(thread);
}

static struct thread *find_thread(pid_t id)
{
    for (struct thread *thread = threads; thread < threads + thread_count; thread++)
        if (thread->id == id)
            return thread;
    return NULL;
}

static struct thread *add_thread(pid_t id, int process)
{
    require(thread_count < MAX_THREADS, "too many threads");
    fprintf(log_file, "%d start %d\n", thread_count, process);
    threads[thread_count] = (struct thread){.id = id, .process = process, .pace = PTRACE_CONT};
    return &threads[thread_count++];
}

static pid_t event_id(pid_t id)
{
    unsigned long message = 0;
    require(!ptrace(PTRACE_GETEVENTMSG, id, 0, &message), "event");
    return message;
}

/* Stops that came before the parent's event, which gives a thread its number. */
static pid_t early[MAX_THREADS];
static int early_count;

static void follow_child(const struct thread *parent)
{
    pid_t id = event_id(parent->id);
    char task[32];
    snprintf(task, sizeof task, "task/%d", id);
    bool same_process = !access(proc_path(parent->id, task), F_OK);
    struct thread *child = add_thread(id, same_process ? parent->process : process_count++);
    child->pace = parent->pace;
    child->faulted = parent->faulted;
    int index = 0;
    while (index < early_count && early[index] != id)
        index++;
    if (index == early_count)
        require(waitpid(id, NULL, __WALL) == id, "first stop");
    advance(child, false, false);
    ptrace(child->pace, id, 0, 0);
}

static unsigned long loader_address(pid_t id)
{
    FILE *file = fopen(proc_path(id, "auxv"), "r");
    require(file, "auxv");
    unsigned long pair[2], address = 0;
    while (fread(pair, sizeof pair, 1, file) == 1)
        if (pair[0] == AT_BASE)
            address = pair[1];
    fclose(file);
    return address;
}

static void begin_program(struct thread *thread)
{
    char program[MAX_LINE] = "", folder[MAX_LINE];
    require(readlink(proc_path(thread->id, "exe"), program, sizeof program - 1) > 0, "exe");
    require(getcwd(folder, sizeof folder), "getcwd");
    if (thread->pace == PTRACE_SINGLESTEP)
        log_place(thread, "step", 0);
    thread->loader = loader_address(thread->id);
    if (strncmp(program, folder, strlen(folder)) != 0)
        thread->pace = PTRACE_CONT;
    else
        thread->pace = quick && thread->loader ? PTRACE_SYSCALL : PTRACE_SINGLESTEP;
    mappings_owner = 0;
    advance(thread, false, false);
}

/* The thread that calls exec takes the leader's id. */
static struct thread *follow_exec(struct thread *leader)
{
    pid_t id = leader->id;
    struct thread *caller = find_thread(event_id(id));
    leader->id = 0;
    caller->id = id;
    begin_program(caller);
    return caller;
}

static void await_loader(struct thread *thread)
{
    enum {
        LOADER_SPAN = 1 << 20
    };
    advance(thread, false, false);
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, thread->id, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
        thread->protects = call.entry.nr == SYS_mprotect ? call.entry.args[0] : 0;
    else if (call.exit.rval == 0 && thread->protects - thread->loader < LOADER_SPAN)
        thread->pace = PTRACE_SINGLESTEP;
}

/* Gives the signal to deliver. */
static int handle_signal(struct thread *thread, int signal)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, thread->id, 0, &info))
        return 0;
    if (thread->pace != PTRACE_SINGLESTEP)
        return signal;
    bool trap = signal == SIGTRAP;
    bool entered = trap && info.si_code == HANDLER_ENTERED;
    bool fault = is_failed_trap(&info) ||
                 (info.si_code > 0 &&
                  (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE));
    bool ended_call = thread->ended_call = trap && ends_system_call(&info);
    advance(thread, !entered, fault);
    if (entered || ended_call || (trap && info.si_code == TRAP_TRACE)) {
        while (pass_exclusive_store(thread->id, thread->last))
            advance(thread, true, false);
        return 0;
    }
    log_place(thread, "signal", signal);
    return signal;
}

static void handle_stop(struct thread *thread, int status)
{
    int event = status >> 16, signal = 0;
    if (event == PTRACE_EVENT_EXEC)
        thread = follow_exec(thread);
    else if (event == PTRACE_EVENT_EXIT)
        advance(thread, thread->pace == PTRACE_SINGLESTEP, false);
    else if (event)
        follow_child(thread);
    else if (WSTOPSIG(status) == (SIGTRAP | 0x80))
        await_loader(thread);
    else
        signal = handle_signal(thread, WSTOPSIG(status));
    ptrace(thread->pace, thread->id, 0, signal);
}

/* A step costs a third as much when it wakes no other processor. */
static void stay_on_one_processor(void)
{
    cpu_set_t processors;
    CPU_ZERO(&processors);
    CPU_SET(sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof processors, &processors);
}

static pid_t launch(char **command)
{
    stay_on_one_processor();
    pid_t id = fork();
    require(id >= 0, "fork");
    if (!id) {
        require(!ptrace(PTRACE_TRACEME, 0, 0, 0), "ptrace");
        raise(SIGSTOP);
        execvp(command[0], command);
        require(false, command[0]);
    }
    require(waitpid(id, NULL, 0) == id, "wait");
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
                   PTRACE_O_EXITKILL;
    require(!ptrace(PTRACE_SETOPTIONS, id, 0, options), "ptrace");
    ptrace(add_thread(id, process_count++)->pace, id, 0, 0);
    return id;
}

int main(int count, char **arguments)
{
    require(count > 3 && (log_file = fopen(arguments[1], "we")), "stepper LOG all|quick COMMAND");
    quick = !strcmp(arguments[2], "quick");
    pid_t command = launch(arguments + 3), id;
    int status, result = 0;
    while ((id = waitpid(-1, &status, __WALL)) > 0) {
        struct thread *thread = find_thread(id);
        if (!thread) {
            early[early_count++ % MAX_THREADS] = id;
        } else if (WIFSTOPPED(status)) {
            handle_stop(thread, status);
        } else {
            fprintf(log_file, "%td end %d\n", thread - threads, status);
            thread->id = 0;
            if (id == command)
                result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
    }
    require(errno == ECHILD && !fclose(log_file), "finish");
    return result;
}
