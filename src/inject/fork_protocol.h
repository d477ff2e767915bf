/* What ucov and the fork server in a target agree on. */
#pragma once

#include <stdint.h>

/* Marks the place of the settings in the server's image. */
#define FORK_PLACEHOLDER 0x766f63756b726f66

enum fork_request {
    FORK_RUN,
    FORK_SERVE,
};

struct fork_settings {
    uint64_t resume;
    struct {
        int32_t request, reply;
    } pipes[2];
};
