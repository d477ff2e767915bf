/* Installs the loader hook and answers it. */
#include "record/bpf/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "inject/loader_hook.h"
#include "inject/loader_protocol.h"

#define SOCKET_NAME "ucov-loader.socket"

/* A process that connects and then says nothing must not hold up the rest. */
static const struct timeval patience = {.tv_sec = 5};

/* Mounting over a folder that is empty and seldom used leaves nothing to clean up on disk. */
static const char *choose_folder(void)
{
    static const char *const folders[] = {
        "/sys/fs/pstore",
        "/sys/fs/fuse/connections",
        "/sys/kernel/config",
        "/sys/kernel/security",
        "/sys/kernel/debug",
        "/usr/games",
        "/usr/local/games",
        "/usr/local/src",
        "/media",
        "/srv",
        "/mnt",
    };
    for (size_t index = 0; index < LENGTH_OF(folders); index++)
        if (folder_is_empty(folders[index]))
            return folders[index];
    return NULL;
}

static struct error *write_library(int mount, const char *folder)
{
    char socket_path[64];
    snprintf(socket_path, sizeof(socket_path), "%s/" SOCKET_NAME, folder);
    AUTO_FREE struct buffer image = {0};
    TRY(loader_hook_image(socket_path, &image));
    AUTO_CLOSE int file = openat(mount, LOADER_LIBRARY_NAME, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    if (file < 0 || fchmod(file, 0555) < 0)
        return error_errno("cannot install the loader hook");
    return file_write_all(file, image.bytes, image.size, "the loader hook");
}

struct error *loader_install(struct loader *loader, const struct view *view, pid_t pid)
{
    const char *folder = choose_folder();
    if (!folder)
        return error_new(ERROR_UNSUPPORTED,
                         "a module's glob needs an empty folder such as /mnt to hold "
                         "the loader hook; give the module by its path instead");
    AUTO_CLOSE int mount = -1;
    TRY(view_make_folder(view, &mount));
    TRY(write_library(mount, folder));

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME, mount);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(mount, SOCKET_NAME, 0666, 0) < 0 || listen(listener, SOMAXCONN) < 0)
        return error_errno("cannot install the loader hook");
    TRY(view_place(view, mount, pid, folder));
    loader->listener = take_descriptor(&listener);
    snprintf(loader->library, sizeof(loader->library), "%s/" LOADER_LIBRARY_NAME, folder);
    return NULL;
}

void loader_release(struct loader *loader)
{
    if (loader->library[0])
        close_descriptor(&loader->listener);
    loader->library[0] = 0;
}

/* Finds the file as `pid` would, and its path without symbolic links. */
static int find_file(pid_t pid, const char *name, char path[PATH_MAX])
{
    char source[PATH_MAX + 32];
    if (strcmp(name, LOADER_PROGRAM) == 0)
        snprintf(source, sizeof(source), "/proc/%d/exe", pid);
    else
        snprintf(source, sizeof(source), "/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd",
                 name);
    AUTO_CLOSE int file = open(source, O_PATH | O_CLOEXEC);
    snprintf(source, sizeof(source), "/proc/self/fd/%d", file);
    ssize_t length = readlink(source, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return length < 0 ? -1 : take_descriptor(&file);
}

struct error *loader_serve(struct loader *loader, struct tree *tree)
{
    AUTO_CLOSE int connection = accept4(loader->listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    char name[PATH_MAX] = "", path[PATH_MAX];
    if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        TEMP_FAILURE_RETRY(recv(connection, name, sizeof(name) - 1, 0)) <= 0)
        return NULL;
    AUTO_CLOSE int file = find_file(peer.pid, name, path);
    bool is_covered = false;
    struct error *error =
        file < 0 ? NULL : arming_offer(tree->arming, peer.pid, file, name, path, &is_covered);
    /* The loader also tries files for other architectures. If it keeps one, that shows later. */
    if (error && error->code != ERROR_FORMAT)
        observer_notice(tree->session->options->observer, "warning: %s", error->message);
    error_free(error);

    char answer =
        is_covered && strcmp(name, LOADER_PROGRAM) == 0 ? LOADER_EXEC_AGAIN : LOADER_GO_ON;
    if (answer == LOADER_EXEC_AGAIN)
        TRY(tree_expect_exec(tree, peer.pid));
    send(connection, &answer, sizeof(answer), MSG_NOSIGNAL);
    return NULL;
}
