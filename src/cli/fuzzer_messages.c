/* The stream is opened for each message, so that a pipe still ends with the fuzzer. */
#include "cli/fuzzer_messages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/cli.h"

/* The fuzzer waits ten times its limit for a run, which is seldom under 20 ms. */
#define PATIENCE_SECONDS 0.2

static int parent_folder = -1; /* in /proc, if our messages go there */
static int parent_handle = -1; /* its pidfd */
static double start_time;

static bool is_silenced(void)
{
    struct stat ours, null;
    return fstat(STDERR_FILENO, &ours) == 0 && stat("/dev/null", &null) == 0 &&
           S_ISCHR(ours.st_mode) && ours.st_rdev == null.st_rdev;
}

enum parent_kind fuzzer_find_parent(void)
{
    char path[32], name[32] = "";
    snprintf(path, sizeof(path), "/proc/%d", getppid());
    AUTO_CLOSE int folder = open(path, O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = openat(folder, "comm", O_RDONLY | O_CLOEXEC);
    if (read(file, name, sizeof(name) - 1) < 0 || strncmp(name, "afl-", 4) != 0)
        return PARENT_OTHER;
    start_time = clock_seconds();
    if (is_silenced()) {
        parent_folder = take_descriptor(&folder);
        parent_handle = (int)syscall(SYS_pidfd_open, getppid(), 0);
    }
    return strncmp(name, "afl-fuzz", 8) == 0 ? PARENT_FUZZER : PARENT_TOOL;
}

/* Closes `stream`. Returns false if that is -1. */
static bool say_to(int stream, const char *text)
{
    AUTO_CLOSE int theirs = stream, ours = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (theirs < 0 || ours < 0 || dup2(theirs, STDERR_FILENO) < 0)
        return false;
    cli_message("%s", text);
    dup2(ours, STDERR_FILENO);
    return true;
}

/*
 * Only the fuzzer's own open file moves its offset past our message. Yama or a container may refuse
 * us that. The file is then opened anew, which may fail or be written over, so a copy goes to the
 * fuzzer's output folder.
 */
void fuzzer_message(const char *text)
{
    if (parent_folder < 0) {
        cli_message("%s", text);
        return;
    }
    if (say_to((int)syscall(SYS_pidfd_getfd, parent_handle, STDERR_FILENO, 0), text))
        return;
    int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    say_to(openat(parent_folder, "fd/2", flags), text);
    AUTO_CLOSE int folder = open(getenv("__AFL_OUT_DIR") ?: "", O_DIRECTORY | O_CLOEXEC);
    say_to(openat(folder, "ucov.log", flags | O_CREAT | O_NOFOLLOW, 0600), text);
}

static void show_notice(void *context, const char *message)
{
    (void)context;
    fuzzer_message(message);
}

static void show_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    cli_observer.progress(context, step, done, total);
    if (!start_time || clock_seconds() < start_time + PATIENCE_SECONDS)
        return;
    start_time = 0;
    fuzzer_message(
        "analysing the target, which is done only once. If the fuzzer gives up on it, set "
        "AFL_FORKSRV_INIT_TMOUT=600000, or first run the 'ucov afl' command by itself");
}

const struct observer fuzzer_observer = {.notice = show_notice, .progress = show_progress};
