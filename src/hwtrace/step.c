/* Single-steps a process tree with ptrace. */
#include "hwtrace/step.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "hwtrace/exclusive.h"
#include "hwtrace/free_run.h"
#include "hwtrace/path.h"
#include "hwtrace/side_effects.h"
#include "process/launch.h"
#include "process/mappings.h"
#include "process/tracee.h"
#include "record/follower.h"

#define PTRACE_OPTIONS                                                                             \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |         \
     PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)

enum {
    /* A free run costs about as much as this many steps, so a shorter way outside is stepped. */
    STEPS_BEFORE_FREE_RUN = 24,
    STEPS_PER_PROGRESS = 1 << 14,
};

struct stepped_thread {
    pid_t tid;
    uint64_t address; /* of the next instruction */
    uint64_t stack;   /* pointer, at its last stop */
    uint32_t run;     /* that holds it, or NO_ID outside the recorded modules */
    uint64_t bias;
    bool is_counted; /* the run has begun */
    struct free_run free_run;
    uint64_t generation; /* in which its regions were read */
    bool owns_memory;    /* it is known that no other thread or process shares it */
    bool is_reserved;    /* for exclusive_pass() */
    uint32_t steps_outside;
};

struct stepper {
    struct path path;
    pid_t command;
    ARRAY(struct stepped_thread) threads; /* those alive */
    struct map image_of_file;             /* the image plus one, or 0 for a file that is none */
    uint64_t generation;                  /* counts system calls, any of which may map memory */
    struct waiter waiter;
    struct follower follower;
    struct journal *journal;
    trap_action_array trap_actions;
    uint64_t steps, blocks_seen, blocks_expected;
};

static void stepper_free(struct stepper *stepper)
{
    ARRAY_FOR(thread, stepper->threads) {
        kill(thread->tid, SIGKILL);
        ARRAY_FREE(thread->free_run.regions);
    }
    while (stepper->threads.count &&
           (waitpid(-1, NULL, __WALL | __WNOTHREAD) > 0 || errno == EINTR))
        continue;
    ARRAY_FREE(stepper->threads);
    ARRAY_FREE(stepper->follower.threads);
    ARRAY_FREE(stepper->trap_actions);
    map_free(&stepper->image_of_file);
    path_free(&stepper->path);
    waiter_close(&stepper->waiter);
}

static struct error *find_image(struct stepper *stepper, pid_t tid, const struct mapping *mapping,
                                uint32_t *image)
{
    uint64_t key = mapping->inode ^ (uint64_t)mapping->device << 40;
    if (map_get(&stepper->image_of_file, key) == NO_ID) {
        char source[MAPPING_SOURCE_SIZE];
        struct binary *binary;
        mapping_source(tid, mapping, source);
        *image = NO_ID;
        if (!error_discard(binary_open(source, &binary))) {
            TRY(traced_code_add_image(&stepper->path.code, binary, mapping->path, image));
            TRY(path_enter_image(&stepper->path, *image));
            if (stepper->path.code.images.items[*image].module == NO_ID)
                *image = NO_ID;
        }
        TRY(map_put(&stepper->image_of_file, key, *image + 1));
    }
    *image = map_get(&stepper->image_of_file, key) - 1;
    return NULL;
}

static struct error *read_regions(struct stepper *stepper, struct stepped_thread *thread)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    thread->generation = stepper->generation;
    thread->free_run.regions.count = 0;
    struct error *error = mappings_read(thread->tid, &mappings);
    if (error && error->code != ERROR_NO_MEMORY) {
        error_free(error);
        thread->owns_memory = false;
        return recording_add_gap(
            stepper->path.recording,
            "the mappings of a process could not be read while it was stepped");
    }
    TRY(error);
    ARRAY_FOR(mapping, mappings.list) {
        struct stepped_region region = {mapping->start, mapping->end, .image = NO_ID,
                                        .protection = mapping->protection};
        if (strcmp(mapping->path, "[vdso]") == 0)
            thread->free_run.vdso = mapping->start;
        if (mapping->is_executable && mapping->inode)
            TRY(find_image(stepper, thread->tid, mapping, &region.image));
        if (region.image != NO_ID)
            region.protection |= machine_hidden_protection(thread->tid, mapping->start);
        if (region.image != NO_ID &&
            mapping_bias(mapping, stepper->path.code.images.items[region.image].binary,
                         &region.bias))
            TRY(ARRAY_PUSH(thread->free_run.regions, region));
    }
    return NULL;
}

/* The thread is before a run, which is counted only once its first instruction has run. */
static struct error *arrive(struct stepper *stepper, struct stepped_thread *thread,
                            uint64_t address, enum run_entry entry)
{
    struct traced_code *code = &stepper->path.code;
    thread->address = address;
    thread->run = NO_ID;
    thread->is_counted = false;
    if (thread->generation != stepper->generation)
        TRY(read_regions(stepper, thread));
    ARRAY_FOR(region, thread->free_run.regions) {
        if (address < region->start || address >= region->end)
            continue;
        thread->bias = region->bias;
        TRY(traced_code_run_at(code, region->image, address - region->bias, 0, &thread->run));
        code->runs.items[thread->run].entries |= entry;
    }
    return NULL;
}

static void count_run(struct stepper *stepper, struct stepped_thread *thread)
{
    if (thread->run != NO_ID && !thread->is_counted) {
        struct code_run *run = &stepper->path.code.runs.items[thread->run];
        stepper->blocks_seen += !run->executions++ && run->block != NO_ID;
    }
    thread->is_counted = true;
}

/* How many steps are left is not known, but how many blocks should come is. */
static void show_progress(const struct stepper *stepper, bool is_done)
{
    char label[80];
    snprintf(label, sizeof(label), "single-stepping: %" PRIu64 " instructions, blocks seen",
             stepper->steps);
    uint64_t total = stepper->blocks_expected + 1;
    observer_progress(stepper->path.observer, label,
                      is_done ? total : MIN(stepper->blocks_seen, total - 1), total);
}

/* One instruction ran, and led to `address`. */
static struct error *take_step(struct stepper *stepper, struct stepped_thread *thread,
                               uint64_t address, bool was_system_call)
{
    enum run_entry entry = was_system_call ? RUN_ENTRY_RESUME : RUN_ENTRY_TRANSFER;
    count_run(stepper, thread);
    if (++stepper->steps % STEPS_PER_PROGRESS == 0)
        show_progress(stepper, false);
    thread->steps_outside =
        thread->run == NO_ID && !was_system_call ? thread->steps_outside + 1 : 0;
    if (thread->run == NO_ID)
        return arrive(stepper, thread, address, entry);
    const struct code_run *run = &stepper->path.code.runs.items[thread->run];
    uint64_t from = thread->address - thread->bias, to = address - thread->bias;
    bool was_last = from == run_end(run) - run->last_size;
    if (to == from || (!was_last && to > from && to < run_end(run))) {
        thread->address = address;
        return NULL;
    }
    if (was_last && to == run_end(run))
        entry = RUN_ENTRY_FALL;
    else if (run->size && (!was_last || run->transfer == TRANSFER_NONE))
        TRY(path_add_gap(&stepper->path,
                         "the instruction at 0x%" PRIx64 " of %s is not the one in the file", from,
                         stepper->path.code.images.items[run->image].path));
    return arrive(stepper, thread, address, entry);
}

static bool is_fault(const siginfo_t *signal)
{
    int number = signal->si_signo;
    return signal->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                                   number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

static bool is_from_timer(const siginfo_t *signal)
{
    int number = signal->si_signo;
    return signal->si_code == SI_TIMER ||
           (signal->si_code == SI_KERNEL &&
            (number == SIGALRM || number == SIGVTALRM || number == SIGPROF || number == SIGXCPU));
}

/* The signal is the program's own. Gives it, unless it is not to be delivered now. */
static int take_signal(struct stepper *stepper, const struct stepped_thread *thread,
                       const siginfo_t *details)
{
    struct remote remote = {{-1, thread->tid}, &stepper->waiter, .vdso = thread->free_run.vdso};
    stepper->path.witness->has_timer_signals |= is_from_timer(details);
    return details->si_signo != SIGTRAP ||
                   trap_actions_deliver(&stepper->trap_actions, &remote, PTRACE_OPTIONS)
               ? details->si_signo
               : 0;
}

static struct error *end_call(struct stepper *stepper, struct stepped_thread *thread,
                              uint64_t address)
{
    uint64_t argument = 0;
    long number = follower_last_call(&stepper->follower, thread->tid, &argument);
    TRY(trap_actions_note_call(&stepper->trap_actions, thread->tid, number, argument));
    stepper->generation++;
    /* After a fork or an exec, that is no step. */
    return address == thread->address ? NULL : take_step(stepper, thread, address, true);
}

/* Gives the signal that the thread is to get, if the stop was not the stepper's own. */
static struct error *handle_signal(struct stepper *stepper, struct stepped_thread *thread,
                                   uint64_t address, int *signal)
{
    siginfo_t details;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &details))
        return NULL;
    int code = details.si_signo == SIGTRAP ? details.si_code : 0;
    if (code == TRAP_TRACE) {
        TRY(take_step(stepper, thread, address, false));
        TRY(exclusive_pass(thread->tid, thread->owns_memory, &thread->is_reserved, &address));
        return address == thread->address ? NULL : take_step(stepper, thread, address, false);
    }
    thread->is_reserved = false;
    bool ends_call = details.si_signo == SIGTRAP && machine_ends_stepped_call(&details);
    TRY(follower_leave_call(&stepper->follower, thread->tid, ends_call));
    if (ends_call)
        return end_call(stepper, thread, address);
    if (code == SIGTRAP) /* the kernel has set up a handler's frame */
        return arrive(stepper, thread, address, RUN_ENTRY_OUTSIDE);
    *signal = take_signal(stepper, thread, &details);
    if (is_fault(&details))
        count_run(stepper, thread);
    return address == thread->address ? NULL : arrive(stepper, thread, address, RUN_ENTRY_RESUME);
}

static struct stepped_thread *find_thread(const struct stepper *stepper, pid_t tid)
{
    ARRAY_FOR(thread, stepper->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}

/* Its last instruction may have been the system call that ended it, or may not have run. */
static void remove_thread(struct stepper *stepper, pid_t tid)
{
    struct stepped_thread *thread = find_thread(stepper, tid);
    if (!thread)
        return;
    if (thread->run != NO_ID)
        stepper->path.code.runs.items[thread->run].is_doubtful = true;
    ARRAY_FREE(thread->free_run.regions);
    *thread = stepper->threads.items[--stepper->threads.count];
}

static struct error *note_birth(struct stepper *stepper, struct stepped_thread *parent, int event)
{
    unsigned long child = 0;
    error_discard(tracee_get_message(parent->tid, &child));
    stepper->path.witness->has_threads |= event == PTRACE_EVENT_CLONE;
    /* A parent stands still while the child of a vfork has its memory. */
    if (event != PTRACE_EVENT_VFORK &&
        syscall(SYS_kcmp, parent->tid, (pid_t)child, KCMP_VM, 0, 0) <= 0)
        parent->owns_memory = false;
    return trap_actions_note_birth(&stepper->trap_actions, parent->tid, (pid_t)child);
}

static struct error *add_thread(struct stepper *stepper, pid_t tid, uint64_t address,
                                bool is_after_exec)
{
    TRY(ARRAY_PUSH(
        stepper->threads,
        (struct stepped_thread){
            .tid = tid,
            .free_run = {.tid = tid, .waiter = &stepper->waiter, .ptrace_options = PTRACE_OPTIONS},
            .owns_memory = is_after_exec}));
    stepper->generation++;
    return arrive(stepper, &stepper->threads.items[stepper->threads.count - 1], address,
                  RUN_ENTRY_OUTSIDE);
}

/* Only a step raises `steps_outside`, so a free run never starts with a signal to deliver. */
static struct error *resume(struct stepper *stepper, struct stepped_thread *thread, int signal)
{
    if (thread->steps_outside >= STEPS_BEFORE_FREE_RUN) {
        thread->steps_outside = 0;
        if (thread->owns_memory && thread->run == NO_ID)
            TRY(free_run_start(&thread->free_run));
    }
    if (thread->free_run.is_on)
        return NULL;
    if (!signal)
        TRY(follower_before_step(&stepper->follower, thread->tid, thread->address));
    ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, (void *)(long)signal);
    return NULL;
}

static struct error *handle_stop(struct stepper *stepper, pid_t tid, int status)
{
    int event = status >> 16, signal = 0;
    struct __ptrace_syscall_info stop;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(stop), &stop) < 0) /* killed meanwhile */
        return NULL;
    uint64_t address = stop.instruction_pointer;
    if (event == PTRACE_EVENT_EXEC) {
        unsigned long former = 0;
        ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former);
        remove_thread(stepper, (pid_t)former);
        remove_thread(stepper, tid);
        trap_actions_note_exec(&stepper->trap_actions, tid);
    }
    struct stepped_thread *thread = find_thread(stepper, tid);
    if (thread && thread->free_run.is_on) {
        TRY(free_run_handle_stop(&thread->free_run, status));
        if (thread->free_run.is_on)
            return NULL;
        thread->stack = stop.stack_pointer;
        TRY(arrive(stepper, thread, address, RUN_ENTRY_TRANSFER));
        return resume(stepper, thread, 0);
    }
    if (!thread) {
        TRY(add_thread(stepper, tid, address, event == PTRACE_EVENT_EXEC));
        thread = &stepper->threads.items[stepper->threads.count - 1];
    }
    if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE)
        TRY(note_birth(stepper, thread, event));
    if (STEP_FLAG && address == thread->address + 1 && stop.stack_pointer < thread->stack)
        step_hide_flag(tid, thread->address, stop.stack_pointer);
    thread->stack = stop.stack_pointer;
    if (!event)
        TRY(handle_signal(stepper, thread, address, &signal));
    if (event != PTRACE_EVENT_STOP || WSTOPSIG(status) == SIGTRAP)
        return resume(stepper, thread, signal);
    ptrace(PTRACE_LISTEN, tid, NULL, NULL); /* stopped by job control */
    return NULL;
}

/* Gives a `tid` of 0 when no process is left. */
static struct error *next_report(struct waiter *waiter, struct report *report)
{
    for (siginfo_t any;;) {
        TRY(waiter_next(waiter, report));
        if (report->tid || waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
            return NULL;
        TRY(waiter_sleep(waiter, NULL, 0, 0));
    }
}

static struct error *step_all(struct stepper *stepper)
{
    struct recording *recording = stepper->path.recording;
    for (bool has_started = false;;) {
        struct report report;
        TRY(next_report(&stepper->waiter, &report));
        if (!report.tid)
            return NULL;
        pid_t tid = report.tid;
        int status = report.status;
        if (!has_started && status >> 16 == PTRACE_EVENT_EXEC) {
            has_started = true;
            TRY(follower_start(&stepper->follower, tid, stepper->journal));
        }
        bool is_early = false;
        if (has_started)
            TRY(follower_note_report(&stepper->follower, report, &is_early));
        if (is_early)
            continue;
        if (!WIFSTOPPED(status)) {
            remove_thread(stepper, tid);
            if (tid == stepper->command && !recording->has_wait_status) {
                recording->has_wait_status = true;
                recording->wait_status = status;
            }
        } else if (has_started) {
            TRY(handle_stop(stepper, tid, status));
        } else { /* still a copy of ucov */
            ptrace(PTRACE_CONT, tid, NULL, (void *)(long)(status >> 16 ? 0 : WSTOPSIG(status)));
        }
    }
}

struct error *step_into(const struct record_options *options, uint64_t blocks_expected,
                        struct recording *recording, struct witness *witness)
{
    CLEANUP(launch_free) struct launch launch = {0};
    TRY(launch_fork(&options->launch, &launch));
    TRY(launch_seize(&launch, PTRACE_OPTIONS));
    TRY(launch_release(&launch));
    TRY(launch_confirm(&launch));

    CLEANUP(stepper_free)
    struct stepper stepper = {
        .path = {.recording = recording, .observer = options->observer, .witness = witness},
        .command = launch.pid,
        .follower = {.waiter = &stepper.waiter, .ptrace_options = PTRACE_OPTIONS},
        .journal = options->journal,
        .blocks_expected = blocks_expected};
    struct sigaction inherited; /* which the next run of the command must get too */
    sigaction(SIGCHLD, NULL, &inherited);
    struct error *error = waiter_open(&stepper.waiter) ?: step_all(&stepper);
    sigaction(SIGCHLD, &inherited, NULL);
    show_progress(&stepper, true);
    TRY(error);
    witness->sets_trap_action = stepper.trap_actions.count != 0;
    witness->is_lossy = !recording_is_complete(recording);
    return path_finish(&stepper.path);
}
