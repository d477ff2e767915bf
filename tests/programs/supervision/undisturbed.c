/*
 * Sits in one system call while a child sends it signals that it ignores. Untraced, they do not
 * even wake it. The first argument names the call. With a second, it prints its id, and nobody
 * sends any.
 */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

#include "../work.h"

enum {
    SIZE = 3 << 20,
    PERIOD = 251, /* of the data. libc does the long loops, so that counting them is cheap */
    LIMIT_MILLISECONDS = 150,
};

static unsigned char data[SIZE];
static struct iovec parts[] = {
    {data, 1000}, {data, 0}, {data + 1000, SIZE / 2}, {data + 1000 + SIZE / 2, SIZE / 2 - 1000}};
static int ends[2];
static const char *call;

static int is(const char *name)
{
    return strcmp(call, name) == 0;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void fill(void)
{
    for (long index = 0; index < PERIOD; index++)
        data[index] = (unsigned char)index;
    for (long done = PERIOD; done < SIZE; done *= 2)
        memcpy(data + done, data, done < SIZE - done ? done : SIZE - done);
}

static void check_data(void)
{
    for (long index = 0; index < PERIOD; index++)
        REQUIRE(data[index] == index);
    REQUIRE(!memcmp(data, data + PERIOD, SIZE - PERIOD));
}

/* The other end moves the bytes in pieces, with pauses. */
static pid_t start_peer(int reads, int waits_for_input)
{
    pid_t peer = fork();
    if (peer)
        return peer;
    char line;
    REQUIRE(!waits_for_input || read(0, &line, 1) == 1);
    for (long done = 0, size; done < SIZE; done += size, usleep(500)) {
        long wanted = SIZE - done < 65536 ? SIZE - done : 65536;
        size = reads ? read(ends[0], data + done, wanted) : write(ends[0], data + done, wanted);
        REQUIRE(size > 0);
    }
    check_data();
    _exit(0);
}

static long send_file(void)
{
    int file = memfd_create("data", 0);
    REQUIRE(write(file, data, SIZE) == SIZE);
    return sendfile(ends[1], file, &(off_t){0}, SIZE);
}

static void transfer(int waits_for_input)
{
    int receives = is("recv") || is("recvmsg");
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    REQUIRE(
        !(is("write") || is("writev") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
    if (receives)
        fill();
    pid_t peer = start_peer(!receives, waits_for_input);
    if (receives)
        memset(data, 0, SIZE);
    else
        fill();
    REQUIRE(SIZE == (is("write")     ? write(ends[1], data, SIZE)
                     : is("writev")  ? writev(ends[1], parts, 4)
                     : is("send")    ? send(ends[1], data, SIZE, 0)
                     : is("sendmsg") ? sendmsg(ends[1], &message, 0)
                     : is("recv")    ? recv(ends[1], data, SIZE, MSG_WAITALL)
                     : is("recvmsg") ? recvmsg(ends[1], &message, MSG_WAITALL)
                                     : send_file()));
    check_data();
    REQUIRE(!wait_status(peer));
}

/* The signals never stop, so a wait whose time began anew with each would never end. */
static void wait_out(void)
{
    struct timespec limit = {.tv_nsec = LIMIT_MILLISECONDS * 1000000L};
    struct timeval option = {.tv_usec = LIMIT_MILLISECONDS * 1000L};
    sigset_t none;
    sigemptyset(&none);
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
            !setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &option, sizeof(option)));
    double start = now();
    if (is("epoll_wait"))
        REQUIRE(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, LIMIT_MILLISECONDS) == 0);
    else if (is("sigtimedwait"))
        REQUIRE(sigtimedwait(&none, NULL, &limit) == -1 && errno == EAGAIN);
    else
        REQUIRE(read(ends[0], data, 1) == -1 && errno == EAGAIN);
    REQUIRE(now() - start >= LIMIT_MILLISECONDS - 10);
}

HANDLER(handler)
{
}

/* A signal with a handler must still end the call. */
static void be_interrupted(void)
{
    handle(SIGALRM, handler, 0);
    REQUIRE(!pipe(ends));
    ualarm(50000, 50000);
    long size = write(ends[1], data, SIZE);
    REQUIRE(size > 0 && size < SIZE);
    REQUIRE(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) == -1 && errno == EINTR);
    ualarm(0, 0);
}

/*
 * Writes to a full pipe under a storm of signals. Some come just after the kernel has set the call
 * up to restart, when the register of its result holds its number.
 */
static void be_restarted(void)
{
    REQUIRE(!pipe(ends));
    long room = fcntl(ends[1], F_GETPIPE_SZ);
    REQUIRE(write(ends[1], data, room) == room);
    pid_t parent = getpid(), peer = fork();
    if (peer) {
        REQUIRE(write(ends[1], data, 100) == 100 && !wait_status(peer));
        return;
    }
    for (int turn = 0; turn < 20000; turn++) {
        REQUIRE(!kill(parent, SIGURG));
        for (double end = now() + turn % 997 / 1e4; now() < end;)
            continue;
    }
    _exit(read(ends[0], data, room) != room);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    call = arguments[1];
    pid_t parent = getpid(), sender = count > 2 ? -1 : fork();
    while (!sender)
        REQUIRE(!kill(parent, SIGWINCH) && !usleep(X86_OR_ARM(1000, 20000))); /* emulated */
    if (sender < 0)
        dprintf(1, "%d\n", parent);

    if (is("epoll_wait") || is("sigtimedwait") || is("socket_timeout"))
        wait_out();
    else if (is("handled"))
        be_interrupted();
    else if (is("restarted"))
        be_restarted();
    else if (is("random"))
        for (int round = 0, zero = open("/dev/zero", O_RDONLY); round < 5; round++)
            REQUIRE(getrandom(data, SIZE, 0) == SIZE && read(zero, data, SIZE) == SIZE);
    else
        transfer(sender < 0);
    work(9);
    return sender > 0 && kill(sender, SIGKILL);
}
