/* Symbols and DWARF that are not in a binary's own sections: separate files and MiniDebugInfo. */
#pragma once

#include "binary/binary.h"

/*
 * The separate file is looked for by build id and by .gnu_debuglink: beside the binary, in the
 * folders of UCOV_DEBUG_PATH, in /usr/lib/debug and, only if DEBUGINFOD_URLS is set, through
 * debuginfod. One that is damaged or belongs to another build counts as absent.
 */
struct debug_files {
    struct Elf *separate; /* or NULL; its code sections have no bytes */
    struct Elf *mini;     /* the unpacked .gnu_debugdata, or NULL */
    /* Private. */
    int descriptor;
    char *path;
    uint8_t *mini_bytes;
};

/* Fails only for lack of memory. Symbols have the binary's addresses. */
MUST_CHECK struct error *debug_files_open(const struct binary *binary, struct debug_files **result);

void debug_files_free(struct debug_files *files);
DEFINE_AUTO(debug_files, debug_files_free)

/* Changes when the separate file appears, changes or goes; 0 without one. For cache keys. */
uint64_t debug_files_fingerprint(const struct binary *binary);
