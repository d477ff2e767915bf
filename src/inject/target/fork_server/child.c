/* Forks behind the back of the C library. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inject/target/fork_server/server.h"

enum {
    THREAD_SIZE_MAX = 2304
};

static uint64_t program_mask;
static struct action child_action;
static int32_t *thread_id, *cleared_id;
static long robust_list, robust_list_size;

/*
 * Older glibc gives the kernel the address of its thread's id to clear. Newer glibc and musl give
 * another, so their structure is searched. The kernel says whether an address can be read.
 */
static int32_t *find_thread_id(void)
{
    int32_t id = (int32_t)CALL(gettid, 0);
    if (cleared_id && *cleared_id == id)
        return cleared_id;
    int direction;
    uint64_t *word = (uint64_t *)machine_thread(&direction);
    for (unsigned count = 0; word && count < THREAD_SIZE_MAX / sizeof(*word); count++) {
        word += direction;
        if (CALL(rt_sigprocmask, SIG_BLOCK, word, 0, sizeof(*word)) < 0)
            break;
        if (*(int32_t *)word == id)
            return (int32_t *)word;
    }
    return NULL;
}

void child_prepare(void)
{
    CALL(rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &program_mask, sizeof(uint64_t));
    /* If the program ignores SIGCHLD, nobody could wait for a run. */
    CALL(rt_sigaction, SIGCHLD, &(struct action){0}, &child_action, sizeof(uint64_t));
    CALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    CALL(prctl, PR_GET_TID_ADDRESS, &cleared_id);
    CALL(get_robust_list, 0, &robust_list, &robust_list_size);
    thread_id = find_thread_id();
}

int32_t child_fork(void)
{
    int32_t pid = (int32_t)CALL(clone, SIGCHLD);
    if (pid)
        return pid;
    CALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    child_renew_thread();
    if (robust_list)
        CALL(set_robust_list, robust_list, robust_list_size);
    if (child_action.handler)
        CALL(rt_sigaction, SIGCHLD, &child_action, 0, sizeof(uint64_t));
    return 0;
}

void child_renew_thread(void)
{
    int32_t id = (int32_t)CALL(set_tid_address, cleared_id);
    if (thread_id)
        *thread_id = id;
}

int32_t child_wait(int32_t pid)
{
    int32_t status = 0;
    long result;
    do
        result = CALL(wait4, pid, &status, __WALL);
    while (result == -EINTR);
    if (result < 0)
        leave(1);
    return status;
}

void child_restore_mask(void)
{
    CALL(rt_sigprocmask, SIG_SETMASK, &program_mask, 0, sizeof(uint64_t));
}

/* The file is opened anew, since the program may have removed it. */
static void write_input(const struct fork_input *input)
{
    bool is_named = settings.input_path[0];
    long file = is_named ? CALL(openat, AT_FDCWD, settings.input_path, O_WRONLY | O_CREAT, 0600)
                         : STDIN_FILENO;
    CALL(pwrite64, file, input->bytes, input->size);
    CALL(ftruncate, file, input->size);
    if (is_named)
        CALL(close, file);
    else
        CALL(lseek, file, 0, SEEK_SET);
}

void child_run(void)
{
    const struct fork_input *input = (const struct fork_input *)settings.input;
    if (input && settings.style == FORK_HARNESS)
        machine_set_arguments((uint64_t)input->bytes, input->size);
    else if (input)
        write_input(input);
    if (settings.ends_at_return)
        machine_catch_return();
    machine_resume();
}
