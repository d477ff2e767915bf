/* Demangling through libiberty. */
#include "binary/demangle.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Keeps libiberty from declaring basename() against glibc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/cleanup.h"

static char *demangle_with(const char *name, int options)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    const char *suffix = strchrnul(name, '@');
    AUTO_FREE char *symbol = strndup(name, (size_t)(suffix - name));
    if (!symbol)
        return NULL;
    /* Rust goes first, because its older scheme is also valid C++. */
    AUTO_FREE char *plain = rust_demangle(symbol, options) ?: cplus_demangle_v3(symbol, options);
    if (!plain || !*suffix)
        return TAKE(plain);
    char *whole;
    return asprintf(&whole, "%s%s", plain, suffix) < 0 ? NULL : whole;
}

char *demangle(const char *name)
{
    return demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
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
    AUTO_FREE char *bare = demangle_with(name, DMGL_NO_OPTS);
    return text_matches(glob, bare);
}
