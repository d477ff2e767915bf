/* Checks that fail by aborting. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <ucov.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline _Noreturn void fail(int line, const char *what)
{
    fprintf(stderr, "line %d: %s\n", line, what);
    abort();
}

static inline void must(struct ucov_error *error)
{
    if (error)
        fail(0, ucov_error_message(error));
}
