/* SCM_RIGHTS, and a double fork. */
#include "process/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"

struct envelope {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void envelope_init(struct envelope *envelope)
{
    *envelope = (struct envelope){
        .message = {.msg_iov = &envelope->part,
                    .msg_iovlen = 1,
                    .msg_control = envelope->control,
                    .msg_controllen = sizeof(envelope->control)},
        .part = {&envelope->byte, 1},
    };
}

bool descriptor_send(int socket, int descriptor)
{
    struct envelope envelope;
    envelope_init(&envelope);
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(envelope.control, &header, sizeof(header));
    memcpy(envelope.control + CMSG_LEN(0), &descriptor, sizeof(int));
    return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.message, MSG_NOSIGNAL)) > 0;
}

bool descriptor_receive(int socket, int *descriptor)
{
    struct envelope envelope;
    envelope_init(&envelope);
    *descriptor = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    if (envelope.message.msg_controllen)
        memcpy(descriptor, envelope.control + CMSG_LEN(0), sizeof(int));
    return true;
}

struct error *helper_start(const char *name, void (*serve)(int socket, void *context),
                           void *context, int *socket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot start a helper process");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t parent = fork();
    if (parent == 0) {
        close(ours);
        prctl(PR_SET_NAME, name);
        if (fork() == 0)
            serve(theirs, context);
        _exit(0);
    }
    struct error *error = parent < 0 ? error_errno("cannot start a helper process") : NULL;
    if (!error) {
        TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
        *socket = take_descriptor(&ours);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

void helper_keep_only(int descriptor)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    for (int other = 0; other < descriptor; other++)
        close(other);
    /* Linux has close_range() since 5.9. */
    if (close_range((unsigned)descriptor + 1, ~0U, 0) < 0)
        for (rlim_t other = (rlim_t)descriptor + 1; other < files.rlim_cur; other++)
            close((int)other);
}

void descriptors_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
