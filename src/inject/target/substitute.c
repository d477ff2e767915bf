/* An LD_AUDIT library that has the dynamic loader open another file for one library. */
#include <link.h>
#include <stdbool.h>

#include "inject/substitute_protocol.h"

#define EXPORTED __attribute__((visibility("default")))

static volatile struct substitution substitution = {.path = SUBSTITUTE_PLACEHOLDER};

static bool are_equal(const char *left, const volatile char *right)
{
    for (; *left == *right; left++, right++)
        if (!*left)
            return true;
    return false;
}

EXPORTED unsigned int la_version(unsigned int version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
    (void)cookie;
    const char *file_name = name;
    for (const char *at = name; *at; at++)
        if (*at == '/')
            file_name = at + 1;
    bool is_wanted =
        are_equal(file_name, substitution.names[0]) || are_equal(file_name, substitution.names[1]);
    return flag == LA_SER_ORIG && is_wanted ? (char *)substitution.path : (char *)name;
}
