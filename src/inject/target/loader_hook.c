/* An LD_AUDIT library that lets the tracer arm a file before the dynamic loader opens it. */
#include <elf.h>
#include <errno.h>
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "inject/loader_protocol.h"
#include "inject/target/system_call.h"
#include "inject/target/thread_storage.h"

#define EXPORTED __attribute__((visibility("default")))

static volatile struct sockaddr_un tracer = {AF_UNIX, LOADER_SOCKET_PLACEHOLDER};

static struct {
    char **arguments, **environment;
    char path[PATH_MAX];
    uint64_t storage_size; /* thread-local, of the libraries so far */
    bool can_repeat;
} start;

static long retry(long number, long first, long second, long third, long fourth)
{
    long result;
    while ((result = system_call(number, first, second, third, fourth)) == -EINTR)
        continue;
    return result;
}

/* If the tracer is gone, the target simply goes on. */
static enum loader_answer ask(const char *path)
{
    long length = 0;
    while (((const volatile char *)path)[length])
        length++;
    volatile char answer = LOADER_GO_ON;
    long connection = system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, 0);
    if (connection < 0)
        return LOADER_GO_ON;
    if (retry(SYS_connect, connection, (long)&tracer, sizeof(tracer), 0) == 0 &&
        retry(SYS_sendto, connection, (long)path, length, MSG_NOSIGNAL) > 0)
        retry(SYS_read, connection, (long)&answer, 1, 0);
    system_call(SYS_close, connection, 0, 0, 0);
    return answer;
}

static bool identify(const char *path, volatile struct stat *status)
{
    status->st_dev = status->st_ino = 0;
    return path && system_call(SYS_stat, (long)path, (long)status, 0, 0) == 0;
}

static bool is_same_file(const char *left, const char *right)
{
    volatile struct stat one, other;
    return identify(left, &one) && identify(right, &other) && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static uint64_t auxiliary_value(uint64_t type)
{
    char **end = start.environment;
    while (*end)
        end++;
    for (const Elf64_auxv_t *entry = (const void *)(end + 1); entry->a_type; entry++)
        if (entry->a_type == type)
            return entry->a_un.a_val;
    return 0;
}

/*
 * No instruction of the program has run yet, so starting it again changes nothing. The name that
 * was given, such as a symbolic link, becomes the name of the process.
 */
static void exec_again(const char *path, char **environment)
{
    const char *name = (const char *)auxiliary_value(AT_EXECFN);
    system_call(SYS_execve, (long)(is_same_file(name, path) ? name : path), (long)start.arguments,
                (long)environment, 0);
}

__attribute__((constructor)) static void offer_program(int count, char **arguments,
                                                       char **environment)
{
    (void)count;
    start.arguments = arguments;
    start.environment = environment;
    /* A loader that was run as a command has taken its own arguments away. */
    start.can_repeat = auxiliary_value(AT_BASE) != 0;
    if (system_call(SYS_readlink, (long)LOADER_PROGRAM, (long)start.path, PATH_MAX - 1, 0) > 0 &&
        ask(LOADER_PROGRAM) == LOADER_EXEC_AGAIN && !is_same_file(start.path, LOADER_PROGRAM))
        exec_again(start.path, environment);
}

static void make_room_for_storage(const char *library)
{
    start.storage_size += thread_storage_size(library);
    char **environment = thread_storage_reserve(start.environment, start.storage_size);
    if (environment)
        exec_again(is_same_file(start.path, LOADER_PROGRAM) ? start.path : LOADER_PROGRAM,
                   environment);
}

EXPORTED unsigned int la_version(unsigned int version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
    (void)cookie;
    bool is_path = flag != LA_SER_ORIG;
    for (const char *at = name; *at; at++)
        is_path |= *at == '/';
    if (!is_path || system_call(SYS_access, (long)name, F_OK, 0, 0) != 0)
        return (char *)name;
    ask(name);
    if (start.can_repeat)
        make_room_for_storage(name);
    return (char *)name;
}

/* The first consistent state comes before any constructor. */
EXPORTED void la_activity(uintptr_t *cookie, unsigned int flag)
{
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT)
        start.can_repeat = false;
}
