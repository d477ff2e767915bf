/* Single-steps a process tree with ptrace. */
#include "hwtrace/step.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "hwtrace/path.h"
#include "process/launch.h"
#include "process/mappings.h"

/* Executable memory, and the image that it shows if that is recorded. */
struct region {
    uint64_t start, end, bias;
    uint32_t image;
};

struct stepped_thread {
    pid_t tid;
    uint64_t address; /* of the next instruction */
    uint32_t run;     /* that holds it, or NO_ID outside the recorded modules */
    uint64_t bias;
    bool is_counted; /* the run has begun */
    ARRAY(struct region) regions;
    uint64_t generation; /* in which the regions were read */
};

struct stepper {
    struct path path;
    pid_t command;
    ARRAY(struct stepped_thread) threads; /* those alive */
    struct map image_of_file;             /* the image plus one, or 0 for a file that is none */
    uint64_t generation;                  /* counts system calls, any of which may map memory */
};

static void stepper_free(struct stepper *stepper)
{
    ARRAY_FOR(thread, stepper->threads) {
        kill(thread->tid, SIGKILL);
        ARRAY_FREE(thread->regions);
    }
    while (stepper->threads.count &&
           (waitpid(-1, NULL, __WALL | __WNOTHREAD) > 0 || errno == EINTR))
        continue;
    ARRAY_FREE(stepper->threads);
    map_free(&stepper->image_of_file);
    path_free(&stepper->path);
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
    thread->regions.count = 0;
    struct error *error = mappings_read(thread->tid, &mappings);
    if (error && error->code != ERROR_NO_MEMORY) {
        error_free(error);
        return recording_add_gap(
            stepper->path.recording,
            "the mappings of a process could not be read while it was stepped");
    }
    TRY(error);
    ARRAY_FOR(mapping, mappings.list) {
        struct region region = {mapping->start, mapping->end, .image = NO_ID};
        if (mapping->is_executable && mapping->inode)
            TRY(find_image(stepper, thread->tid, mapping, &region.image));
        if (region.image != NO_ID &&
            mapping_bias(mapping, stepper->path.code.images.items[region.image].binary,
                         &region.bias))
            TRY(ARRAY_PUSH(thread->regions, region));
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
    ARRAY_FOR(region, thread->regions) {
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
    if (thread->run != NO_ID && !thread->is_counted)
        stepper->path.code.runs.items[thread->run].executions++;
    thread->is_counted = true;
}

/* One instruction ran, and led to `address`. */
static struct error *take_step(struct stepper *stepper, struct stepped_thread *thread,
                               uint64_t address, bool was_system_call)
{
    enum run_entry entry = was_system_call ? RUN_ENTRY_RESUME : RUN_ENTRY_TRANSFER;
    count_run(stepper, thread);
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

/* Gives the signal that the thread is to get, if the stop was not the stepper's own. */
static struct error *handle_signal(struct stepper *stepper, struct stepped_thread *thread,
                                   uint64_t address, int *signal)
{
    siginfo_t details;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &details))
        return NULL;
    int code = details.si_signo == SIGTRAP ? details.si_code : 0;
    if (code == TRAP_TRACE)
        return take_step(stepper, thread, address, false);
    if (code == TRAP_BRKPT) { /* the end of a system call; after a fork or an exec, no step */
        stepper->generation++;
        return address == thread->address ? NULL : take_step(stepper, thread, address, true);
    }
    if (code == SIGTRAP) /* the kernel has set up a handler's frame */
        return arrive(stepper, thread, address, RUN_ENTRY_OUTSIDE);
    *signal = details.si_signo;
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
    ARRAY_FREE(thread->regions);
    *thread = stepper->threads.items[--stepper->threads.count];
}

static struct error *handle_stop(struct stepper *stepper, pid_t tid, int status)
{
    int event = status >> 16, signal = 0;
    errno = 0;
    uint64_t address =
        (uint64_t)ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user, regs.rip), NULL);
    if (errno) /* killed meanwhile */
        return NULL;
    if (event == PTRACE_EVENT_EXEC) {
        unsigned long former = 0;
        ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former);
        remove_thread(stepper, (pid_t)former);
        remove_thread(stepper, tid);
    }
    struct stepped_thread *thread = find_thread(stepper, tid);
    if (!thread) {
        TRY(ARRAY_PUSH(stepper->threads, (struct stepped_thread){.tid = tid}));
        thread = &stepper->threads.items[stepper->threads.count - 1];
        stepper->generation++;
        TRY(arrive(stepper, thread, address, RUN_ENTRY_OUTSIDE));
    }
    stepper->path.witness->has_threads |= event == PTRACE_EVENT_CLONE;
    if (!event)
        TRY(handle_signal(stepper, thread, address, &signal));
    bool is_job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_SINGLESTEP, tid, NULL, (void *)(long)signal);
    return NULL;
}

static struct error *step_all(struct stepper *stepper)
{
    struct recording *recording = stepper->path.recording;
    for (bool has_started = false;;) {
        int status;
        pid_t tid = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL | __WNOTHREAD));
        if (tid < 0)
            return errno == ECHILD ? NULL : error_errno("cannot wait for the command");
        has_started |= status >> 16 == PTRACE_EVENT_EXEC;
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

struct error *step_into(const struct record_options *options, struct recording *recording,
                        struct witness *witness)
{
    const long events = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                        PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    CLEANUP(launch_free) struct launch launch = {0};
    TRY(launch_fork(&options->launch, &launch));
    TRY(launch_seize(&launch, events));
    TRY(launch_release(&launch));
    TRY(launch_confirm(&launch));

    CLEANUP(stepper_free)
    struct stepper stepper = {
        .path = {.recording = recording, .observer = options->observer, .witness = witness},
        .command = launch.pid};
    TRY(step_all(&stepper));
    witness->is_lossy = !recording_is_complete(recording);
    return path_finish(&stepper.path);
}
