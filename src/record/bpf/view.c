/* Makes namespaces, copies and mounts. */
#include "record/bpf/view.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define COPY_NAME "module"
#define ACCESS_LIST "system.posix_acl_access"

static int write_setting(const char *path, const char *text)
{
    AUTO_CLOSE int setting = open(path, O_WRONLY | O_CLOEXEC);
    return setting < 0 || write(setting, text, strlen(text)) < 0 ? errno : 0;
}

static int enter_user_namespace(void)
{
    char users[32], groups[32];
    snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
    /* With file capabilities, our own entries in /proc would belong to root. */
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
        return errno;
    return write_setting("/proc/self/setgroups", "deny")
               ?: write_setting("/proc/self/uid_map", users)
                      ?: write_setting("/proc/self/gid_map", groups);
}

int view_enter(void)
{
    int number = unshare(CLONE_NEWNS) == 0 ? 0 : enter_user_namespace();
    /* Mounts from outside still arrive, and none of ours gets out. */
    return number ?: mount("", "/", "", MS_REC | MS_SLAVE, NULL) < 0 ? errno : 0;
}

static int open_namespace(pid_t pid, const char *kind)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool is_our_namespace(int namespace, const char *our_path)
{
    struct stat theirs, ours;
    return fstat(namespace, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

struct error *view_open(struct view *view, pid_t pid)
{
    *view = (struct view){open_namespace(pid, "mnt"), open_namespace(pid, "user"), true};
    if (view->mounts < 0 || (view->users < 0 && errno != ENOENT))
        return error_errno("cannot open the target's namespaces");
    if (is_our_namespace(view->users, "/proc/self/ns/user"))
        close_descriptor(&view->users);
    return NULL;
}

void view_close(struct view *view)
{
    if (!view->is_open)
        return;
    close_descriptor(&view->mounts);
    close_descriptor(&view->users);
    view->is_open = false;
}

/* What a helper process is given and gives back. It shares our descriptors. */
struct errand {
    int mount, file, destination;
    int number; /* errno */
    bool inherits_noexec;
    const struct binary *contents;
};

/* Only a process with one thread can join a user namespace, and we must not leave our own. */
static struct error *run_errand(const struct view *view, int (*task)(struct errand *),
                                struct errand *errand)
{
    struct errand *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_no_memory();
    *shared = *errand;
    shared->number = ECHILD;
    pid_t helper = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (helper == 0) {
        bool has_failed = (view->users >= 0 && setns(view->users, CLONE_NEWUSER) < 0) ||
                          setns(view->mounts, CLONE_NEWNS) < 0 || task(shared) < 0;
        shared->number = has_failed ? errno : 0;
        _exit(0);
    }
    if (helper < 0)
        shared->number = errno;
    else
        TEMP_FAILURE_RETRY(waitpid(helper, NULL, __WALL));
    *errand = *shared;
    munmap(shared, sizeof(*shared));
    if (!errand->number)
        return NULL;
    return error_new(errand->number == EMFILE ? ERROR_SYSTEM : ERROR_UNSUPPORTED,
                     "cannot mount a private copy: %s", strerror(errand->number));
}

static int make_folder(struct errand *errand)
{
    int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    if (fsconfig(context, FSCONFIG_SET_STRING, "mode", "0755", 0) == 0 &&
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        errand->mount = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    close(context);
    return errand->mount;
}

/*
 * A file that is open for writing cannot be run. So no such descriptor may enter the table that we
 * share with the caller, where a fork by another of its threads would keep it open.
 */
static int write_contents(const struct errand *errand)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", errand->file);
    int writable = unshare(CLONE_FILES) < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    if (writable < 0)
        return -1;
    for (size_t done = 0; done < errand->contents->size;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            write(writable, errand->contents->bytes + done, errand->contents->size - done));
        if (size < 0)
            return -1;
        done += (size_t)size;
    }
    return close(writable);
}

/*
 * Before Linux 6.15 a file can be bound only out of a mount that is attached. It is then attached
 * in a namespace that ends with the helper.
 */
static int make_file(struct errand *errand)
{
    if (make_folder(errand) < 0)
        return -1;
    int folder = take_descriptor(&errand->mount);
    errand->file = openat(folder, COPY_NAME, O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
    if (errand->file >= 0)
        errand->mount = open_tree(folder, COPY_NAME, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (errand->mount < 0 && errno == EINVAL && unshare(CLONE_NEWNS) == 0 &&
        mount("", "/", "", MS_PRIVATE, NULL) == 0 &&
        move_mount(folder, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) == 0)
        errand->mount = open_tree(folder, COPY_NAME, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    close(folder);
    return errand->mount < 0 ? -1 : write_contents(errand);
}

static int place(struct errand *errand)
{
    /* Cloning fails for a mount that is attached nowhere yet, which can be moved as it is. */
    int clone = open_tree(errand->mount, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    int mount = clone >= 0 ? clone : errand->mount;
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    struct statvfs covered;
    if (fstatvfs(errand->destination, &covered) == 0 && covered.f_flag & ST_NOEXEC &&
        errand->inherits_noexec)
        attributes.attr_set |= MOUNT_ATTR_NOEXEC;
    int result = mount_setattr(mount, "", AT_EMPTY_PATH, &attributes, sizeof(attributes));
    if (result == 0)
        result = move_mount(mount, "", errand->destination, "",
                            MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
    close_descriptor(&clone);
    return result;
}

/* A copy never lends privilege, so a program that relies on it would behave differently. */
static bool gains_privilege(const struct probed_module *module, const struct launch_user *user)
{
    const struct stat *status = &module->status;
    uid_t uid = user ? user->uid : geteuid();
    gid_t gid = user ? user->gid : getegid();
    return (status->st_mode & S_ISUID && status->st_uid != uid) ||
           (status->st_mode & S_ISGID && status->st_gid != gid) ||
           (uid != 0 && fgetxattr(module->descriptor, "security.capability", NULL, 0) > 0);
}

/* The copy is open to no one to whom the original is not, and make finds it just as old. */
static struct error *copy_attributes(int copy, const struct probed_module *module)
{
    const struct stat *status = &module->status;
    mode_t mode = status->st_mode & ACCESSPERMS;
    /* If it stays ours, the owner's rights must be those by which we read and run the original. */
    if (fchown(copy, status->st_uid, status->st_gid) < 0 && status->st_uid != geteuid())
        mode |= S_IRUSR | (mode & (S_IXGRP | S_IXOTH) ? S_IXUSR : 0);
    char list[4096];
    ssize_t size = fgetxattr(module->descriptor, ACCESS_LIST, list, sizeof(list));
    if (size > 0 ? fsetxattr(copy, ACCESS_LIST, list, (size_t)size, 0) < 0 : errno == ERANGE)
        mode &= S_IRWXU;
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    if (fchmod(copy, mode) < 0 || futimens(copy, times) < 0)
        return error_errno("cannot make a private copy of %s", module->path);
    return NULL;
}

struct error *view_copy(const struct view *view, const struct probed_module *module,
                        const struct record_options *options, int *mount, int *file)
{
    if (gains_privilege(module, options->launch.user))
        return error_new(ERROR_INVALID,
                         "%s gains privileges when it runs, which a private copy would not. Run "
                         "ucov as its owner, or use %s",
                         module->path, option_names(options)->in_place);
    struct errand errand = {.mount = -1, .file = -1, .contents = module->binary};
    struct error *error = run_errand(view, make_file, &errand);
    AUTO_CLOSE int made = errand.mount;
    AUTO_CLOSE int copy = errand.file;
    TRY(error);
    TRY(copy_attributes(copy, module));
    *file = take_descriptor(&copy);
    *mount = take_descriptor(&made);
    return NULL;
}

struct error *view_make_folder(const struct view *view, int *mount)
{
    struct errand errand = {.mount = -1, .file = -1};
    TRY(run_errand(view, make_folder, &errand));
    *mount = errand.mount;
    return NULL;
}

struct error *view_place(const struct view *view, int mount, pid_t pid, const char *path)
{
    char seen[PATH_MAX + 32];
    snprintf(seen, sizeof(seen), "/proc/%d/root%s", pid, path);
    AUTO_CLOSE int destination = open(seen, O_PATH | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;
    if (destination < 0 || fstat(destination, &status) < 0)
        return error_errno("cannot mount over %s", path);
    struct errand errand = {mount, -1, destination, 0, S_ISREG(status.st_mode), NULL};
    return run_errand(view, place, &errand);
}
