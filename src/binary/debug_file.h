/* Symbols and DWARF that are not in a binary's own sections: separate files and MiniDebugInfo. */
#pragma once

#include "binary/binary.h"

/* A zeroed one is absent. */
struct debug_file {
    struct Elf *elf;
    int descriptor;
    char *path;
};

/*
 * The separate file is looked for by build id and by .gnu_debuglink: beside the binary, in the
 * folders of UCOV_DEBUG_PATH, in /usr/lib/debug and, only if DEBUGINFOD_URLS is set, through
 * debuginfod. One that is damaged or belongs to another build counts as absent.
 */
struct debug_files {
    struct Elf *separate; /* or NULL; its code sections have no bytes */
    struct Elf *mini;     /* the unpacked .gnu_debugdata, or NULL */
    /* What the two are read from. */
    struct debug_file separate_file;
    uint8_t *mini_bytes;
};

/* Fails only for lack of memory. Symbols have the binary's addresses. */
MUST_CHECK struct error *debug_files_open(const struct binary *binary, struct debug_files **result);

void debug_files_free(struct debug_files *files);
DEFINE_AUTO(debug_files, debug_files_free)

/* Changes when the separate file appears, changes or goes; 0 without one. For cache keys. */
uint64_t debug_files_fingerprint(const struct binary *binary);

/* The separate file alone. */
void debug_file_find(const struct binary *binary, struct debug_file *file);

/* The file that dwz moved shared DWARF to, which the file at `referrer` calls `name`. */
void debug_file_find_shared(const char *referrer, const char *name, const struct identity *identity,
                            struct debug_file *file);

/* The binary's own file, if its path still holds that build. */
void debug_file_reopen(const struct binary *binary, struct debug_file *file);

void debug_file_close(struct debug_file *file);

/* The first section of that name that has bytes in the file, or NULL. */
struct Elf_Scn *debug_section(struct Elf *elf, const char *name);
