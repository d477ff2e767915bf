/* Errors that carry a code and a full message. A function that can fail returns one, or NULL. */
#pragma once

#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index)                                                                  \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

enum error_code {
    ERROR_NO_MEMORY = 1,
    ERROR_SYSTEM,      /* a system call failed; `number` holds errno */
    ERROR_INVALID,     /* a bad argument or option */
    ERROR_FORMAT,      /* a damaged or foreign file */
    ERROR_LIMIT,       /* input beyond a stated limit */
    ERROR_UNSUPPORTED, /* this kernel, machine or privilege level cannot do it */
    ERROR_NOT_FOUND,
};

struct error {
    enum error_code code;
    int number;
    const char *message; /* may hold users' text: escape it before showing it */
};

#define ERROR_RESULT MUST_CHECK __attribute__((returns_nonnull))

ERROR_RESULT struct error *error_new(enum error_code code, const char *format, ...) PRINTF_LIKE(2);

/* The message, a colon and the text of the current errno. */
ERROR_RESULT struct error *error_errno(const char *format, ...) PRINTF_LIKE(1);

/* Consumes `cause` and puts the message and a colon before its own. */
ERROR_RESULT struct error *error_wrap(struct error *cause, const char *format, ...) PRINTF_LIKE(2);

ERROR_RESULT struct error *error_no_memory(void);

void error_free(struct error *error);

/* Frees the error of a step whose failure needs no message. Returns whether there was one. */
bool error_discard(struct error *error);

/* For two steps that were both taken: gives the first's error, or else the second's. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

/* Returns from the calling function if `call` failed. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (try_error_)                                                                            \
            return try_error_;                                                                     \
    } while (0)
