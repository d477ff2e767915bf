/* The files that the target maps as code: which are modules, and where their hooks are. */
#pragma once

#include "process/mappings.h"
#include "record/session.h"

struct start_rate {
    double last;    /* when */
    unsigned rapid; /* how many in a row have come soon after the one before */
};

struct code_file {
    struct stat status;
    char *path; /* by which it was last judged */
    struct probed_module *module;
    char *failure;            /* why it is no module, if it was wanted */
    hook_array hooks;         /* unless it is a module */
    struct start_rate starts; /* of it as a program */
    bool was_searched, was_searched_as_loader, was_searched_as_program, was_searched_for_imports;
    bool names_mprotect;   /* if changes to code matter: it may call that through libc */
    bool rivals_detours;   /* unless it is a module */
    bool is_program;       /* if it was searched as one */
    bool is_plain_program; /* see hooks_are_needless() */
};

struct code_files {
    ARRAY(struct code_file *) list;
    struct map newest_of_inode;
};

void code_files_release(struct code_files *files);

/* A mapping of a thread, and what else is known of it. */
struct code_mapping {
    pid_t tid;
    const struct mapping *mapping;
    int descriptor;    /* the thread's own for the file, or -1 */
    bool is_program;   /* exec mapped it as the program */
    bool may_be_guest; /* see guests.h */
    bool is_start;     /* the thread started in it, so it may be a dynamic loader */
};

/* Analyses the file if it is a new module. What goes wrong with that is left in `failure`. */
MUST_CHECK struct error *code_files_identify(struct code_files *files, struct session *session,
                                             const struct code_mapping *code,
                                             struct code_file **file);

static inline const hook_array *code_file_hooks(const struct code_file *file)
{
    return file->module ? &file->module->hooks : &file->hooks;
}
