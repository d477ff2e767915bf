/* A sanitizer takes the last of its settings, so ours come first. */
#include "fuzz/environment.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define ABORTS "abort_on_error=1"
#define HALTS ABORTS ":halt_on_error=1"

static const struct {
    const char *name, *settings;
} sanitizers[] = {
    {"ASAN_OPTIONS", ABORTS}, {"LSAN_OPTIONS", ABORTS}, {"MSAN_OPTIONS", ABORTS},
    {"TSAN_OPTIONS", HALTS},  {"UBSAN_OPTIONS", HALTS},
};

static struct error *add(string_array *environment, const char *name, const char *first,
                         const char *second)
{
    return string_array_format(environment, "%s=%s%s%s", name, first, second ? ":" : "",
                               second ?: "");
}

static bool is_replaced(const char *entry)
{
    for (size_t index = 0; index < LENGTH_OF(sanitizers); index++) {
        size_t length = strlen(sanitizers[index].name);
        if (strncmp(entry, sanitizers[index].name, length) == 0 && entry[length] == '=')
            return true;
    }
    return fnmatch("__AFL_*SHM_*", entry, 0) == 0 ||
           (getenv("AFL_PRELOAD") && fnmatch("LD_PRELOAD=*", entry, 0) == 0);
}

struct error *environment_for_target(string_array *environment)
{
    for (char **entry = environ; *entry; entry++)
        if (!is_replaced(*entry))
            TRY(string_array_add(environment, *entry));
    for (size_t index = 0; index < LENGTH_OF(sanitizers); index++)
        TRY(add(environment, sanitizers[index].name, sanitizers[index].settings,
                getenv(sanitizers[index].name)));
    if (getenv("AFL_PRELOAD"))
        TRY(add(environment, "LD_PRELOAD", getenv("AFL_PRELOAD"), NULL));
    return ARRAY_PUSH(*environment, NULL);
}
