/* Reading and writing the memory of a process, also where it is read-only. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * The descriptor works while the process runs. It stays with the address space that it was opened
 * on, so no write lands in a program that was exec'd since. Where it is missing, or the kernel
 * forbids writes to code through it, the thread is used, which must then be in a ptrace stop.
 */
struct memory {
    int descriptor; /* or -1 */
    pid_t tid;      /* 0 for the calling process */
};

/* The descriptor for a thread's present address space, or -1. */
int memory_open(pid_t tid);

MUST_CHECK struct error *memory_read(struct memory memory, uint64_t address, void *bytes,
                                     size_t size);

/* Cuts a longer string to `size` bytes with its terminator. */
MUST_CHECK struct error *memory_read_string(struct memory memory, uint64_t address, char *text,
                                            size_t size);

MUST_CHECK struct error *memory_write(struct memory memory, uint64_t address, const void *bytes,
                                      size_t size);

/* Writes the pages in which `wanted` differs from `present`. The others stay shared. */
MUST_CHECK struct error *memory_update(struct memory memory, uint64_t address,
                                       const uint8_t *present, const uint8_t *wanted, size_t size);
