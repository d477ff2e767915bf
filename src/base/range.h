/* A run of addresses. */
#pragma once

#include <stdint.h>

struct range {
    uint64_t address, size;
};
