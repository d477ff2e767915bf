/* Building and freeing errors. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct error no_memory = {ERROR_NO_MEMORY, ENOMEM, "out of memory"};

struct error *error_no_memory(void)
{
    return &no_memory;
}

__attribute__((format(printf, 4, 0))) static struct error *
compose(enum error_code code, int number, const char *cause, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return &no_memory;
    size_t size = strlen(text) + (cause ? strlen(cause) : 0) + sizeof(": ");
    struct error *error = malloc(sizeof(*error) + size);
    if (error) {
        char *message = (char *)(error + 1);
        snprintf(message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
        *error = (struct error){code, number, message};
    }
    free(text);
    return error ? error : &no_memory;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(code, 0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_errno(const char *format, ...)
{
    int number = errno;
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    struct error *error =
        compose(ERROR_SYSTEM, number, strerror_r(number, text, sizeof(text)), format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(cause->code, cause->number, cause->message, format, arguments);
    va_end(arguments);
    error_free(cause);
    return error;
}

void error_free(struct error *error)
{
    if (error != &no_memory)
        free(error);
}

bool error_discard(struct error *error)
{
    bool failed = error != NULL;
    error_free(error);
    return failed;
}
