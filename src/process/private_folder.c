/* Makes a detached tmpfs. Only a short-lived child enters namespaces for that. */
#include "process/private_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "process/helper.h"

static int make_mount(void)
{
    AUTO_CLOSE int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "mode", "0755", 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

static bool write_setting(const char *path, const char *text)
{
    AUTO_CLOSE int setting = open(path, O_WRONLY | O_CLOEXEC);
    return setting >= 0 && write(setting, text, strlen(text)) > 0;
}

/* Answers with an error number, and after 0 with the mount. */
static void mount_in_namespace(int socket, void *unused)
{
    (void)unused;
    helper_keep_only(socket);
    char users[32], groups[32];
    snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
    /* With file capabilities, our own entries in /proc would belong to root. */
    bool has_entered =
        unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
        write_setting("/proc/self/setgroups", "deny") &&
        write_setting("/proc/self/uid_map", users) && write_setting("/proc/self/gid_map", groups);
    int mount = has_entered ? make_mount() : -1, number = mount < 0 ? errno : 0;
    if (send(socket, &number, sizeof(number), MSG_NOSIGNAL) > 0 && !number)
        descriptor_send(socket, mount);
}

static bool is_set(const char *setting)
{
    char value = '0';
    AUTO_CLOSE int file = open(setting, O_RDONLY | O_CLOEXEC);
    return file >= 0 && read(file, &value, 1) == 1 && value != '0';
}

struct error *private_folder_open(int *folder)
{
    *folder = make_mount();
    if (*folder >= 0)
        return NULL;
    if (errno == EMFILE)
        return error_errno("cannot make a folder in memory");
    int refusal = errno, number = ECHILD;
    AUTO_CLOSE int helper = -1;
    TRY(helper_start(HELPER_PREFIX "mount", mount_in_namespace, NULL, &helper));
    if (TEMP_FAILURE_RETRY(recv(helper, &number, sizeof(number), 0)) > 0 && !number &&
        descriptor_receive(helper, folder) && *folder >= 0)
        return NULL;
    const char *cause = is_set("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
                            ? "AppArmor forbids that (kernel.apparmor_restrict_unprivileged_userns)"
                        : number == ENOSPC
                            ? "the limit on them is reached (user.max_user_namespaces)"
                            : strerror(number ?: EMFILE);
    return error_new(ERROR_UNSUPPORTED,
                     "cannot make a folder in memory, neither with CAP_SYS_ADMIN (%s) nor in a "
                     "user namespace: %s",
                     strerror(refusal), cause);
}
