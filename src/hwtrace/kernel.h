/* The kernel's code: a vmlinux, or the copy of live memory that `perf record --kcore` saves. */
#pragma once

#include "hwtrace/code.h"

/*
 * Sets the image's bias from the run-time address of `symbol`. Without live bytes, also lists the
 * sites that the kernel rewrites when it boots or later.
 */
MUST_CHECK struct error *kernel_prepare(struct image *image, const char *symbol, uint64_t address);

/* Opens a saved kcore as a program, named by the kallsyms file beside it if there is one. */
MUST_CHECK struct error *kernel_open_kcore(const char *path, struct binary **result);
