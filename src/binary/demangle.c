/* Demangling through libiberty. */
#include "binary/demangle.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

/* The little that ucov needs of libiberty's demangle.h, which each distribution puts elsewhere. */
enum {
    DMGL_NO_OPTS = 0,
    DMGL_PARAMS = 1 << 0,
    DMGL_ANSI = 1 << 1,
    DMGL_RET_DROP = 1 << 6,
};

typedef void demangle_callback(const char *text, size_t size, void *context);
int rust_demangle_callback(const char *symbol, int options, demangle_callback *emit, void *context);
int cplus_demangle_v3_callback(const char *symbol, int options, demangle_callback *emit,
                               void *context);

enum {
    NAME_MAX_SIZE = 1 << 15
};

struct output {
    char text[NAME_MAX_SIZE];
    size_t size;
    jmp_buf when_full;
};

/* Substitutions let a short symbol stand for terabytes, and libiberty has no other way to stop. */
static void append(const char *text, size_t size, void *context)
{
    struct output *output = context;
    if (size >= NAME_MAX_SIZE - output->size)
        longjmp(output->when_full, 1);
    memcpy(output->text + output->size, text, size);
    output->size += size;
}

static bool demangle_into(struct output *output, const char *symbol, int options)
{
    if (setjmp(output->when_full))
        return false;
    /* Rust goes first, because its older scheme is also valid C++. */
    output->size = 0;
    if (rust_demangle_callback(symbol, options, append, output))
        return true;
    output->size = 0;
    return cplus_demangle_v3_callback(symbol, options, append, output);
}

static char *demangle_with(const char *name, int options)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    const char *suffix = strchrnul(name, '@');
    AUTO_FREE char *symbol = strndup(name, (size_t)(suffix - name));
    struct output output;
    char *whole;
    if (!symbol || !demangle_into(&output, symbol, options) ||
        asprintf(&whole, "%.*s%s", (int)output.size, output.text, suffix) < 0)
        return NULL;
    return whole;
}

char *demangle(const char *name)
{
    return demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}

char *demangle_bare(const char *name)
{
    return demangle_with(name, DMGL_NO_OPTS);
}

/* Names such as operator[] are not globs for themselves. */
static bool text_matches(const char *glob, const char *text)
{
    return text && (strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0);
}

bool symbol_matches(const char *glob, const char *name)
{
    if (text_matches(glob, name))
        return true;
    AUTO_FREE char *whole = demangle(name);
    if (!whole || text_matches(glob, whole))
        return whole != NULL;
    AUTO_FREE char *bare = demangle_bare(name);
    return text_matches(glob, bare);
}

bool symbol_matches_any(char *const *globs, const char *name)
{
    for (; globs && *globs; globs++)
        if (symbol_matches(*globs, name))
            return true;
    return false;
}
