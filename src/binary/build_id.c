/* Paths by build id, and the debuginfod client. */
#include "binary/build_id.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

bool debug_folder(unsigned index, char folder[PATH_MAX])
{
    const char *list = getenv("UCOV_DEBUG_PATH") ?: "";
    for (list += strspn(list, ":"); *list; list += strspn(list, ":")) {
        int length = (int)strcspn(list, ":");
        if (index-- == 0) {
            snprintf(folder, PATH_MAX, "%.*s", length, list);
            return true;
        }
        list += length;
    }
    snprintf(folder, PATH_MAX, SYSTEM_DEBUG_FOLDER);
    return index == 0;
}

bool build_id_path(char path[PATH_MAX], const char *folder, const struct identity *identity,
                   const char *suffix)
{
    if (identity->build_id_size < 2)
        return false;
    char hex[2 * BUILD_ID_MAX_SIZE + 1];
    format_hex(hex, identity->build_id, identity->build_id_size);
    return snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s%s", folder, hex, hex + 2, suffix) <
           PATH_MAX;
}

char *build_id_download(const struct identity *identity, enum download_kind kind)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !identity->build_id_size)
        return NULL;
    /* Loaded on demand: it brings libcurl and some thirty libraries that would slow every start. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    int (*find)(void *, const unsigned char *, int, char **) =
        dlsym(library, kind == DOWNLOAD_EXECUTABLE ? "debuginfod_find_executable"
                                                   : "debuginfod_find_debuginfo");
    void *client = begin && end && find ? begin() : NULL;
    char *path = NULL;
    if (client) {
        AUTO_CLOSE int descriptor =
            find(client, identity->build_id, identity->build_id_size, &path);
        if (descriptor < 0)
            path = NULL;
        end(client);
    }
    dlclose(library);
    return path;
}
