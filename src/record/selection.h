/* Which files are wanted as modules: what -m says, and what its absence means. */
#pragma once

#include "base/name_set.h"
#include "record/modules.h"

enum rule_kind {
    RULE_GLOB,     /* on file names */
    RULE_PATH,     /* a file, or all in and below a folder. It need not exist yet */
    RULE_PROGRAMS, /* the programs in and below a folder */
};

struct rule {
    enum rule_kind kind;
    const char *given; /* as the user wrote it, or NULL */
    char *path;        /* absolute */
    bool is_file;      /* it named one file at the start */
    bool has_matched;
};

struct file_selection {
    const struct record_options *options;
    ARRAY(struct rule) rules;
    bool wants_libraries;
    const char *script;             /* the command, if it stands for the programs that it runs */
    bool notes_programs;            /* the command may be one that only runs others */
    struct name_set other_programs; /* that were not wanted, and are not the system's */
};

void selection_release(struct file_selection *selection);

/* Both load the files that are named and exist, so that a bad one is refused at once. */
MUST_CHECK struct error *selection_for_command(struct file_selection *selection,
                                               struct modules *modules, const char *program);
MUST_CHECK struct error *selection_for_processes(struct file_selection *selection,
                                                 struct modules *modules);

/* `path` has no symbolic links. `status` is NULL if the file cannot be reached. */
bool selection_wants_file(struct file_selection *selection, const char *path,
                          const struct stat *status, bool is_program);

/* Whether a glob asks for a file of this name. libz.so also stands for libz.so.1.2. */
bool selection_wants_name(struct file_selection *selection, const char *path);

/* Whether every wanted file was known at the start. */
bool selection_is_closed(const struct file_selection *selection);

/* The tree ran a program that is no module. */
MUST_CHECK struct error *selection_note_program(struct file_selection *selection, const char *path);

/* Enrols the files that are named but were never mapped, so that the recording shows that. */
MUST_CHECK struct error *selection_enrol_named(struct file_selection *selection,
                                               struct modules *modules);

/* Tells of the rules that matched nothing, and of programs that the user may have meant. */
void selection_advise(const struct file_selection *selection);
