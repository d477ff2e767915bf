/* The texts in the substituting library that are filled in when it is installed. */
#pragma once

#include <linux/limits.h>

#define SUBSTITUTE_PLACEHOLDER "@ucov substitute@"

struct substitution {
    char path[PATH_MAX];
    char names[2][NAME_MAX + 1];
};
