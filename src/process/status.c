/* Parses /proc/PID/status. */
#include "process/status.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

/* What follows the label, or "". */
static const char *field(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? line + strlen(label) : "";
}

static uint64_t number(const char *text, const char *label, int base)
{
    return strtoull(field(text, label), NULL, base);
}

/* Reads up to `limit` numbers of one line, and says how many there were. */
static unsigned read_numbers(const char *text, const char *label, unsigned *values, unsigned limit)
{
    unsigned count = 0;
    for (char *at = (char *)field(text, label); *at == '\t' && count < limit; count++)
        values[count] = (unsigned)strtoul(at, &at, 10);
    return count;
}

struct error *thread_status_read(pid_t tid, struct thread_status *status)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/status", tid);
    AUTO_FREE struct buffer contents = {0};
    *status = (struct thread_status){0};
    TRY(file_read(path, &contents));
    put_string(&contents, "");
    TRY(buffer_check(&contents));

    const char *text = (const char *)contents.bytes;
    char state = *field(text, "\nState:\t");
    *status = (struct thread_status){
        .process = (pid_t)number(text, "\nTgid:", 10),
        .parent = (pid_t)number(text, "\nPPid:", 10),
        .tracer = (pid_t)number(text, "\nTracerPid:", 10),
        .threads = (unsigned)number(text, "\nThreads:", 10),
        .capabilities = number(text, "\nCapEff:", 16),
        .blocked = number(text, "\nSigBlk:", 16),
        .ignored = number(text, "\nSigIgn:", 16),
        .caught = number(text, "\nSigCgt:", 16),
        .seccomp_mode = (unsigned)number(text, "\nSeccomp:", 10),
        .seccomp_filters = (unsigned)number(text, "\nSeccomp_filters:", 10),
        .is_zombie = state == 'Z' || state == 'X',
        .is_helper = strncmp(field(text, "Name:\t"), HELPER_PREFIX, strlen(HELPER_PREFIX)) == 0,
        .is_asleep = state == 'S',
        .is_running = state == 'R',
        .gains_no_privileges = number(text, "\nNoNewPrivs:", 10),
        .has_shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk"),
    };
    read_numbers(text, "\nUid:", status->users, CREDENTIAL_IDS);
    read_numbers(text, "\nGid:", status->groups, CREDENTIAL_IDS);
    status->ids[0] = tid;
    status->depth =
        read_numbers(text, "\nNSpid:", (unsigned *)status->ids, PID_NAMESPACE_DEPTH_MAX) ?: 1;
    return NULL;
}

/* A first thread that has ended before the others is a zombie too. */
bool process_has_ended(pid_t pid)
{
    struct thread_status status;
    return error_discard(thread_status_read(pid, &status)) ||
           (status.is_zombie && status.threads <= 1);
}

struct error *error_unless_ended(struct error *error, pid_t pid)
{
    if (error && process_has_ended(pid))
        error_free(TAKE(error));
    return error;
}

struct error *proc_list_numbers(const char *path, id_array *numbers)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? NULL : error_errno("cannot list %s", path);
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            error = ARRAY_PUSH(*numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    return error;
}

static ino_t namespace_of(pid_t tid, const char *kind)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool threads_share_namespace(pid_t first, pid_t second, const char *kind)
{
    return namespace_of(first, kind) == namespace_of(second, kind);
}
