/* What the kernel told a process at its exec, from /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* All are addresses. `name` is that of the path that exec was given. */
struct auxiliary {
    uint64_t entry, loader_base, name;
};

MUST_CHECK struct error *auxiliary_read(pid_t pid, struct auxiliary *auxiliary);
