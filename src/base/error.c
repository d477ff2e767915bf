/* Building and freeing errors. */
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"

static struct error no_memory = {ERROR_NO_MEMORY, ENOMEM, "out of memory"};

struct error *error_no_memory(void)
{
    return &no_memory;
}

/* Takes `text`, which is NULL if memory ran out. */
static struct error *compose(enum error_code code, int number, const char *cause, char *text)
{
    if (!text)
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
    return compose(code, 0, NULL, FORMAT_ARGUMENTS(format));
}

struct error *error_errno(const char *format, ...)
{
    int number = errno;
    char cause[128];
    char *text = FORMAT_ARGUMENTS(format);
    return compose(ERROR_SYSTEM, number, strerror_r(number, cause, sizeof(cause)), text);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    char *text = FORMAT_ARGUMENTS(format);
    struct error *error = compose(cause->code, cause->number, cause->message, text);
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

struct error *error_first(struct error *first, struct error *second)
{
    if (first)
        error_free(second);
    return first ?: second;
}
