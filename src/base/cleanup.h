/* Clean-up tied to scope. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

/* Calls `function` with the variable's address when it leaves scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

/* Declares `AUTO(type) name` for a `struct type *` that `destroy` frees. */
#define DEFINE_AUTO(type, destroy)                                                                 \
    static inline void auto_##type(struct type **pointer)                                          \
    {                                                                                              \
        if (*pointer)                                                                              \
            destroy(*pointer);                                                                     \
    }
#define AUTO(type) CLEANUP(auto_##type) struct type *

/* Moves a pointer out of a variable, so that its clean-up does nothing. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}
