/* What the kernel told a process at its exec, from /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* All are addresses but `header_count`. Together they tell one exec from the next. */
struct auxiliary {
    uint64_t headers, header_count, entry, loader_base, random, name;
};

MUST_CHECK struct error *auxiliary_read(pid_t pid, struct auxiliary *auxiliary);
