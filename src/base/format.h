/* The text that a function like printf was asked for. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"

/* Gives what printf would write, which the caller frees. On failure `*text` is NULL. */
MUST_CHECK struct error *format_text(char **text, const char *format, ...) PRINTF_LIKE(2);

/*
 * For a variadic function whose last named parameter is `format`: the formatted text, which the
 * caller frees, or NULL if memory ran out.
 */
#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        char *formatted_;                                                                          \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        if (vasprintf(&formatted_, format, arguments_) < 0)                                        \
            formatted_ = NULL;                                                                     \
        va_end(arguments_);                                                                        \
        formatted_;                                                                                \
    })
