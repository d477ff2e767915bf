/* Both ends of the keeper's socket. */
#include "record/bpf/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "record/bpf/link.h"

enum order_kind {
    ORDER_ATTACH,
    ORDER_DETACH,
    ORDER_HOLD,
    ORDER_TRY,
    ORDER_SYNCHRONISE,
};

enum {
    ORDER_DESCRIPTORS = 2,
    CLOSER_STACK_BYTES = 1 << 17,
    MICROSECONDS_TO_REMOVE_PROBE = 3,
    /* The keeper's own descriptors. All above them are links, or held. */
    KEPT_SOCKET = 3,
    KEPT_STOPPED_MAP = 4,
};

/* An attach order is followed by `count` offsets and `count` cookies. */
struct order {
    enum order_kind kind;
    int argument; /* the pid to filter by, or the link */
    uint32_t count, padding;
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(ORDER_DESCRIPTORS * sizeof(int))];
};

struct answer {
    int result; /* a link, or minus an error number */
    bool is_armed[LINK_MAX_PROBES];
};

struct kept {
    int descriptor;
    uint32_t probe_count;
};

struct service {
    struct answer answer;
    sem_t closed;
    unsigned closing;
    struct {
        struct order order;
        uint64_t numbers[2 * LINK_MAX_PROBES];
    } message;
    ARRAY(struct kept) kept;
};

static struct service *service;

static void *close_link(void *link)
{
    close((int)(intptr_t)link);
    sem_post(&service->closed);
    return NULL;
}

/* Closing a link waits for a grace period, and links that close together share one. */
static void close_in_background(int link)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    service->closing++;
    if (pthread_create(&thread, &attributes, close_link, (void *)(intptr_t)link) != 0)
        close_link((void *)(intptr_t)link);
    pthread_attr_destroy(&attributes);
}

/* Returns the descriptor, or minus the error number. */
static int keep(int descriptor, uint32_t probe_count)
{
    if (descriptor < 0)
        return -errno;
    if (!error_discard(ARRAY_PUSH(service->kept, (struct kept){descriptor, probe_count})))
        return descriptor;
    close(descriptor);
    return -ENOMEM;
}

static void let_go(int link)
{
    ARRAY_FOR(kept, service->kept) {
        if (kept->descriptor == link) {
            *kept = service->kept.items[--service->kept.count];
            close_in_background(link);
            return;
        }
    }
}

/* The kernel plants the probes in any private mapping, and skips those that it refuses. */
static int read_back(int file, uint32_t count)
{
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    const uint64_t *offsets = service->message.numbers;
    for (uint32_t index = 0; index < count; index++)
        service->answer.is_armed[index] = offsets[index] < size && bytes[offsets[index]] == INT3;
    return munmap(bytes, size);
}

static int attach(const struct order *order, const int descriptors[ORDER_DESCRIPTORS])
{
    if (descriptors[1] < 0)
        return -EMFILE;
    const uint64_t *numbers = service->message.numbers;
    int link =
        keep(link_create(descriptors[0], descriptors[1], numbers, numbers + order->count,
                         order->count, order->kind == ORDER_TRY ? getpid() : order->argument),
             order->count);
    if (link < 0 || order->kind != ORDER_TRY)
        return link;
    return read_back(descriptors[1], order->count);
}

static void carry_out(const struct order *order, const int descriptors[ORDER_DESCRIPTORS])
{
    if (order->kind == ORDER_DETACH) {
        let_go(order->argument);
    } else if (order->kind == ORDER_HOLD) {
        keep(dup(descriptors[0]), 0);
    } else {
        service->answer.result = order->kind == ORDER_SYNCHRONISE ? 0 : attach(order, descriptors);
        send(KEPT_SOCKET, &service->answer,
             sizeof(int) + (order->kind == ORDER_TRY ? order->count : 0), MSG_NOSIGNAL);
    }
}

static bool serve_one(void)
{
    union descriptor_space space;
    struct iovec part = {&service->message, sizeof(service->message)};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof(space)};
    if (TEMP_FAILURE_RETRY(recvmsg(KEPT_SOCKET, &message, 0)) <= 0)
        return false;
    int descriptors[ORDER_DESCRIPTORS] = {-1, -1};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header)
        memcpy(descriptors, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    carry_out(&service->message.order, descriptors);
    for (int index = 0; index < ORDER_DESCRIPTORS; index++)
        close_descriptor(&descriptors[index]);
    return true;
}

/* It holds no stream, so that nobody who waits for the end of one waits for the keeper. */
static bool detach_from_caller(int socket, int stopped_map)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "ucov-keeper");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    socket = fcntl(socket, F_DUPFD, KEPT_STOPPED_MAP + 1);
    stopped_map = fcntl(stopped_map, F_DUPFD, KEPT_STOPPED_MAP + 1);
    return dup2(socket, KEPT_SOCKET) >= 0 && dup2(stopped_map, KEPT_STOPPED_MAP) >= 0 &&
           close_range(0, KEPT_SOCKET - 1, 0) == 0 &&
           close_range(KEPT_STOPPED_MAP + 1, ~0U, 0) == 0 && chdir("/") == 0;
}

static _Noreturn void serve(int socket, const struct channel *channel)
{
    service = calloc(1, sizeof(*service));
    if (!service || !detach_from_caller(socket, channel->stopped_map))
        _exit(1);
    sem_init(&service->closed, 0, 0);
    while (serve_one())
        continue;

    channel->state->is_enabled = false;
    channel_resume(KEPT_STOPPED_MAP, false);
    /* Links that take their probes out at the very same time would only fight over one lock. */
    ARRAY_FOR(kept, service->kept) {
        close_in_background(kept->descriptor);
        usleep(kept->probe_count * MICROSECONDS_TO_REMOVE_PROBE);
    }
    for (; service->closing; service->closing--)
        TEMP_FAILURE_RETRY(sem_wait(&service->closed));
    /* No probe runs any more, so no stop can follow this. */
    channel_resume(KEPT_STOPPED_MAP, false);
    _exit(0);
}

struct error *keeper_start(struct keeper *keeper, const struct channel *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot start the process that keeps the probes");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t parent = fork();
    if (parent < 0)
        return error_errno("cannot start the process that keeps the probes");
    if (parent == 0) {
        if (fork() == 0)
            serve(theirs, channel);
        _exit(0);
    }
    TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
    *keeper = (struct keeper){take_descriptor(&ours), true};
    return NULL;
}

void keeper_stop(struct keeper *keeper, bool waits)
{
    if (!keeper->is_running)
        return;
    shutdown(keeper->socket, SHUT_WR);
    int answer;
    while (waits && TEMP_FAILURE_RETRY(recv(keeper->socket, &answer, sizeof(answer), 0)) > 0)
        continue;
    close_descriptor(&keeper->socket);
    keeper->is_running = false;
}

static struct error *keeper_is_gone(void)
{
    return error_new(ERROR_SYSTEM, "the process that keeps the probes has ended");
}

/* `first` and `second` are descriptors to pass, or -1. */
static struct error *give_order(struct keeper *keeper, struct order order, int first, int second,
                                const struct link_probes *probes)
{
    size_t bytes = order.count * sizeof(uint64_t);
    struct iovec parts[] = {
        {&order, sizeof(order)},
        {probes ? (void *)probes->offsets : NULL, bytes},
        {probes ? (void *)probes->cookies : NULL, bytes},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH_OF(parts)};
    union descriptor_space space = {.bytes = {0}};
    int descriptors[] = {first, second};
    size_t size = ((first >= 0) + (second >= 0)) * sizeof(int);
    if (size) {
        space.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), descriptors, size);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(size);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(keeper->socket, &message, MSG_NOSIGNAL)) >= 0)
        return NULL;
    return errno == EPIPE || errno == ECONNRESET ? keeper_is_gone()
                                                 : error_errno("cannot pass on the probes");
}

static struct error *ask(struct keeper *keeper, struct order order, int program, int file,
                         const struct link_probes *probes, struct answer *answer)
{
    TRY(give_order(keeper, order, program, file, probes));
    if (TEMP_FAILURE_RETRY(recv(keeper->socket, answer, sizeof(*answer), 0)) <= 0)
        return keeper_is_gone();
    errno = -answer->result;
    return answer->result < 0 ? bpf_failure("attach the probes") : NULL;
}

struct error *keeper_attach(struct keeper *keeper, int program, int file, pid_t pid,
                            const struct link_probes *probes, int *link)
{
    struct order order = {.kind = ORDER_ATTACH, .argument = pid, .count = probes->count};
    struct answer answer;
    TRY(ask(keeper, order, program, file, probes, &answer));
    *link = answer.result;
    return NULL;
}

struct error *keeper_try(struct keeper *keeper, int program, int file,
                         const struct link_probes *probes, bool *is_armed)
{
    struct answer answer;
    TRY(ask(keeper, (struct order){.kind = ORDER_TRY, .count = probes->count}, program, file,
            probes, &answer));
    memcpy(is_armed, answer.is_armed, probes->count);
    return NULL;
}

struct error *keeper_detach(struct keeper *keeper, int link)
{
    return give_order(keeper, (struct order){.kind = ORDER_DETACH, .argument = link}, -1, -1, NULL);
}

struct error *keeper_hold(struct keeper *keeper, int descriptor)
{
    return give_order(keeper, (struct order){.kind = ORDER_HOLD}, descriptor, -1, NULL);
}

struct error *keeper_synchronise(struct keeper *keeper)
{
    struct answer answer;
    return ask(keeper, (struct order){.kind = ORDER_SYNCHRONISE}, -1, -1, NULL, &answer);
}
