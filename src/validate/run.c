/* The setup command, the replayed input and the captured output of repeated runs. */
#include "validate/run.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/temporary.h"
#include "process/launch.h"
#include "process/pid_namespace.h"
#include "store/load.h"

enum {
    PIECE_SIZE = 1 << 16,
    INPUT_PATIENCE_MILLISECONDS = 2000,
};

struct runner {
    const char *setup;
    const struct launch_user *user;
    const struct observer *observer;
    char *folder;
    int input;
    struct journal *journal; /* or NULL */
    bool is_replay_paused;
};

static struct error *create(struct runner settings, const char *parent, struct runner **result)
{
    const struct launch_user *user = settings.user;
    AUTO(runner) runner = NULL;
    TRY(ALLOCATE(runner, 1));
    *runner = (struct runner){settings.setup, user, settings.observer, .input = -1};
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%s/ucov-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_errno("cannot make a folder in %s, which TMPDIR can change", parent);
    runner->folder = realpath(folder, NULL);
    if (!runner->folder) {
        rmdir(folder);
        return error_no_memory();
    }
    /* Whoever the command is or becomes may pass through, but must not swap the files we trust. */
    if ((user || geteuid() == 0) && chmod(folder, S_IRWXU | S_IXGRP | S_IXOTH) < 0)
        return error_errno("cannot open %s to the command", folder);
    TRY(temporary_file(&runner->input));
    *result = TAKE(runner);
    return NULL;
}

struct error *runner_new(const char *setup, const struct launch_user *user,
                         const struct observer *observer, struct runner **result)
{
    return create((struct runner){setup, user, .observer = observer}, temporary_folder(), result);
}

struct error *runner_new_inside(const struct runner *parent, struct runner **result)
{
    return create(*parent, parent->folder, result);
}

static void remove_folder(int parent, const char *name)
{
    /* opendir() allocates, which a signal handler must not. */
    _Alignas(struct dirent64) char entries[4096];
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (ssize_t size; (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            if (unlinkat(folder, entry->d_name, 0) < 0 && errno == EISDIR &&
                strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_folder(folder, entry->d_name);
            offset += entry->d_reclen;
        }
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

void runner_remove_folder(const struct runner *runner)
{
    remove_folder(AT_FDCWD, runner->folder);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    if (runner->folder)
        runner_remove_folder(runner);
    close_descriptor(&runner->input);
    journal_free(runner->journal);
    free(runner->folder);
    free(runner);
}

const char *runner_folder(const struct runner *runner)
{
    return runner->folder;
}

struct error *runner_start_replay(struct runner *runner, uint64_t heap_slack)
{
    journal_free(TAKE(runner->journal));
    return journal_new(heap_slack, &runner->journal);
}

struct error *runner_redirect_exec(struct runner *runner, const char *program, const char *stand_in)
{
    struct stat status;
    if (stat(program, &status) < 0)
        return error_errno("cannot open %s", program);
    bool is_live = !runner->journal;
    if (is_live)
        TRY(journal_new(0, &runner->journal));
    struct journal_rules *rules = journal_rules(runner->journal);
    *rules = (struct journal_rules){is_live, status.st_dev, .inode = status.st_ino};
    snprintf(rules->stand_in, sizeof(rules->stand_in), "%s", stand_in);
    return NULL;
}

static bool is_replaying(const struct runner *runner)
{
    return runner->journal && !journal_rules(runner->journal)->is_live;
}

bool runner_lacks_equal_ids(const struct runner *runner)
{
    return is_replaying(runner) && !pid_namespace_is_allowed();
}

bool runner_has_seen_tracing(const struct runner *runner)
{
    return runner->journal && journal_rules(runner->journal)->has_seen_tracing;
}

void runner_pause_replay(struct runner *runner, bool is_paused)
{
    runner->is_replay_paused = is_paused;
}

static struct error *run_plainly(const struct launch_options *options, int *wait_status)
{
    CLEANUP(launch_free) struct launch launch = {0};
    TRY(launch_fork(options, &launch));
    TRY(launch_release(&launch));
    TRY(launch_confirm(&launch));
    if (TEMP_FAILURE_RETRY(waitpid(launch.pid, wait_status, 0)) < 0)
        return error_errno("cannot wait for %s", launch.program);
    return NULL;
}

struct error *runner_take_input(struct runner *runner, int descriptor)
{
    close_descriptor(&runner->input);
    TRY(temporary_file(&runner->input));
    /* In the place of a closed standard input, there is a descriptor that cannot be read. */
    int flags = fcntl(descriptor, F_GETFL);
    if (isatty(descriptor) || flags < 0 || flags & O_PATH || (flags & O_ACCMODE) == O_WRONLY)
        return NULL;
    struct pollfd input = {.fd = descriptor, .events = POLLIN};
    if (poll(&input, 1, INPUT_PATIENCE_MILLISECONDS) == 0)
        observer_notice(runner->observer, "waiting for standard input, which every run will get. "
                                          "If there is none, add </dev/null");
    return file_copy_stream(descriptor, runner->input, "", "the input");
}

/* What the command prints goes to standard error, because standard output holds the result. */
static struct error *run_setup(const struct runner *runner)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0)
        return error_errno("cannot run the setup command");
    const char *words[] = {"/bin/sh", "-c", runner->setup, NULL};
    int status;
    TRY(run_plainly(
        &(struct launch_options){.command = (char *const *)words,
                                 .streams = (int[]){nothing, STDERR_FILENO, STDERR_FILENO},
                                 .user = runner->user},
        &status));
    if (!status)
        return NULL;
    return error_new(ERROR_INVALID, "the setup command '%s' failed with status %d", runner->setup,
                     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

struct error *run_prepare(const struct runner *runner, struct run *run)
{
    *run = (struct run){.has_streams = true, .streams = {-1, -1, -1}};
    if (runner->setup)
        TRY(run_setup(runner));
    /* Opened anew, so that it has its own position and cannot be written. */
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(path, runner->input);
    run->streams[STDIN_FILENO] = open(path, O_RDONLY | O_CLOEXEC);
    if (run->streams[STDIN_FILENO] < 0)
        return error_errno("cannot replay standard input");
    TRY(temporary_file(&run->streams[STDOUT_FILENO]));
    TRY(temporary_file(&run->streams[STDERR_FILENO]));
    /* The command may open them again, as /dev/stdin and the like. */
    for (unsigned stream = 0; stream < LENGTH_OF(run->streams); stream++)
        TRY(launch_user_give(run->streams[stream], runner->user, "a temporary file"));
    return NULL;
}

struct record_options run_options(const struct runner *runner, const struct run *run,
                                  const struct record_options *options)
{
    struct record_options result = *options;
    result.launch.streams = run->streams;
    result.journal = runner->is_replay_paused ? NULL : runner->journal;
    /* No other command has this id at the same time, so a file that is named by it is its own. */
    result.launch.fixed_id = is_replaying(runner) ? gettid() : 0;
    return result;
}

struct error *run_record_prepared(const struct runner *runner, const struct record_options *given,
                                  struct run *run)
{
    struct record_options options = run_options(runner, run, given);
    /* A file without a name is closed to others, and is not left behind if we are killed. */
    AUTO_CLOSE int file = -1;
    TRY(temporary_file(&file));
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(path, file);
    options.output = path;
    options.omits_modules = options.expects_silence = true;

    struct record_result result;
    double start = clock_seconds();
    struct error *error = record_run(&options, &result);
    if (error && (error->number == ENOSPC || error->number == EDQUOT))
        return error_wrap(error, "no room for a recording in the folder that TMPDIR chooses");
    TRY(error);
    run->seconds = clock_seconds() - start;
    run->timed_out = result.timed_out;
    recording_free(result.recording);
    TRY(recording_load(path, &run->recording));
    if (!options.journal || !journal_rules(options.journal)->was_out_of_reach)
        return NULL;
    journal_rules(options.journal)->was_out_of_reach = false;
    return recording_add_gap(
        run->recording,
        "the original" GAP_UNTRACED
        "a process started it where the file under test cannot be reached, as after a chroot");
}

struct error *run_record(const struct runner *runner, const struct record_options *options,
                         struct run *run)
{
    TRY(run_prepare(runner, run));
    return run_record_prepared(runner, options, run);
}

void run_release(struct run *run)
{
    for (unsigned stream = 0; run->has_streams && stream < LENGTH_OF(run->streams); stream++)
        close_descriptor(&run->streams[stream]);
    if (run->recording)
        recording_free(run->recording);
    *run = (struct run){0};
}

struct error *files_compare(int left, int right, uint64_t *offset)
{
    char left_piece[PIECE_SIZE], right_piece[PIECE_SIZE];
    for (*offset = 0;;) {
        ssize_t left_size = pread(left, left_piece, PIECE_SIZE, (off_t)*offset);
        ssize_t right_size = pread(right, right_piece, PIECE_SIZE, (off_t)*offset);
        if (left_size < 0 || right_size < 0)
            return error_errno("cannot read the captured output");
        ssize_t common = left_size < right_size ? left_size : right_size, equal = 0;
        if (memcmp(left_piece, right_piece, (size_t)common) == 0)
            equal = common;
        while (equal < common && left_piece[equal] == right_piece[equal])
            equal++;
        *offset += (uint64_t)equal;
        if (equal < common || left_size != right_size)
            return NULL;
        if (!common) {
            *offset = FILES_ARE_EQUAL;
            return NULL;
        }
    }
}
