/* What /proc says of a thread, which need not be stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

/* Of the names of our helper processes. It lacks "ucov", so that `pkill ucov` spares them. */
#define HELPER_PREFIX "cov-"

/* The inodes of the namespaces that the machine starts with. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

enum {
    CREDENTIAL_IDS = 4, /* real, effective, saved and file system */
    PID_NAMESPACE_DEPTH_MAX = 33,
};

struct thread_status {
    pid_t process, parent, tracer;
    pid_t ids[PID_NAMESPACE_DEPTH_MAX]; /* in our pid namespace, and in each below it */
    unsigned depth;                     /* how many of them there are */
    unsigned threads;
    uid_t users[CREDENTIAL_IDS];
    gid_t groups[CREDENTIAL_IDS];
    uint64_t capabilities;             /* the effective ones */
    uint64_t blocked, ignored, caught; /* sets of signal_bit() */
    unsigned seccomp_mode, seccomp_filters;
    bool is_zombie, is_asleep, is_running, gains_no_privileges, has_shadow_stack;
    bool is_helper; /* its name starts with HELPER_PREFIX */
};

MUST_CHECK struct error *thread_status_read(pid_t tid, struct thread_status *status);

bool process_has_ended(pid_t pid);

/* Drops the error if the end of the process explains it. */
MUST_CHECK struct error *error_unless_ended(struct error *error, pid_t pid);

/* The numbered entries of a folder of /proc. One that is gone has none. */
MUST_CHECK struct error *proc_list_numbers(const char *path, id_array *numbers);

/* Whether two threads are in one namespace of this kind, such as "pid". */
bool threads_share_namespace(pid_t first, pid_t second, const char *kind);

static inline uint64_t signal_bit(int signal)
{
    return 1ULL << (signal - 1);
}

static inline bool thread_status_can(const struct thread_status *status, int capability)
{
    return status->capabilities >> capability & 1;
}
