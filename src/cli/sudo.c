/* Reads sudo's environment variables and the group database. */
#include "cli/sudo.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

static bool read_id(const char *variable, unsigned *id)
{
    const char *text = secure_getenv(variable);
    char *end;
    unsigned long value = text ? strtoul(text, &end, 10) : 0;
    *id = (unsigned)value;
    return text && *text && !*end && value < UINT_MAX;
}

const struct launch_user *sudo_user(void)
{
    static gid_t groups[NGROUPS_MAX];
    static struct launch_user user = {.groups = groups};
    if (geteuid() != 0 || !read_id("SUDO_UID", &user.uid) || !read_id("SUDO_GID", &user.gid) ||
        user.uid == 0)
        return NULL;
    const struct passwd *account = getpwuid(user.uid);
    int count = NGROUPS_MAX;
    if (account && getgrouplist(account->pw_name, user.gid, groups, &count) >= 0)
        user.group_count = (size_t)count;
    return &user;
}
