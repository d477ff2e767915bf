/*
 * container ROOT COMMAND... runs the command in new pid and mount namespaces, with its own /proc.
 * A ROOT other than "/" is a folder that becomes the root of an overlay file system.
 */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "../work.h"

static void enter_overlay(const char *lower)
{
    char options[4096];
    snprintf(options, sizeof options, "lowerdir=%s,upperdir=layers/upper,workdir=layers/work",
             lower);
    mkdir("layers", 0700);
    REQUIRE(!mount("tmpfs", "layers", "tmpfs", 0, NULL));
    REQUIRE(!mkdir("layers/upper", 0755) && !mkdir("layers/work", 0755));
    REQUIRE(!mkdir("layers/root", 0755) && !mount("overlay", "layers/root", "overlay", 0, options));
    REQUIRE(!chdir("layers/root") && !mkdir("proc", 0755) && !mkdir("old", 0755));
    /* An initial RAM disk cannot be pivoted away from. */
    REQUIRE(syscall(SYS_pivot_root, ".", "old") ? !chroot(".") : !umount2("old", MNT_DETACH));
}

int main(int count, char **arguments)
{
    REQUIRE(count > 2);
    REQUIRE(!unshare(CLONE_NEWPID));
    pid_t child = fork();
    if (child) {
        int status = wait_status(child);
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    REQUIRE(!unshare(CLONE_NEWNS) && !mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL));
    if (strcmp(arguments[1], "/") != 0)
        enter_overlay(arguments[1]);
    REQUIRE(!mount("proc", "/proc", "proc", 0, NULL));
    REQUIRE(!execv(arguments[2], arguments + 2));
}
