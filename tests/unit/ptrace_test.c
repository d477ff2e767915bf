/* The ptrace engine as a guest in another program. */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/record.h"
#include "unit.h"

static void note_thread(void *context, const char *message)
{
    if (strstr(message, "libnone"))
        *(pthread_t *)context = pthread_self();
}

TEST(ptrace_leaves_other_children_and_threads_alone)
{
    unsetenv("HOME");
    unsetenv("XDG_CACHE_HOME");
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    siginfo_t ended;
    CHECK(waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT) == 0);

    pthread_t noticed_on = 0;
    char program[] = "/bin/false", glob[] = "libnone*";
    struct record_options options = {
        .launch.command = (char *[]){program, NULL},
        .modules = (char *[]){program, glob, NULL},
        .engine = ENGINE_PTRACE,
        .seconds = 100,
        .observer = &(struct observer){.notice = note_thread, .context = &noticed_on},
    };
    struct record_result result;
    CHECK_OK(record_run(&options, &result));
    CHECK_EQUAL(result.recording->wait_status, W_EXITCODE(1, 0));
    CHECK(pthread_equal(noticed_on, pthread_self()));
    recording_free(result.recording);

    int status;
    CHECK_EQUAL(waitpid(-1, &status, __WALL), child);
    CHECK_EQUAL(status, W_EXITCODE(7, 0));
    CHECK_EQUAL(waitpid(-1, &status, __WALL | WNOHANG), -1);
}
