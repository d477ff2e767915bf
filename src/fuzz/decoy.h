/*
 * The process whose id the fuzzer is told. It ends at any signal, which the run itself may ignore,
 * and it stands for all attempts at one input.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct decoy {
    pid_t pid; /* or 0 */
    int pipe;  /* hangs up when it has ended */
};

/* Replaces the decoy, if there is one. */
MUST_CHECK struct error *decoy_renew(struct decoy *decoy);
void decoy_release(struct decoy *decoy);
