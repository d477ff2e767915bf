/* The files that are traced: choosing them, and their analyses, plans and tallies. */
#pragma once

#include <sys/stat.h>

#include "binary/binary.h"
#include "plan/tally.h"
#include "record/record.h"

struct probed_module {
    uint32_t id;        /* here and in the recording */
    const char *path;   /* as the target sees it, without symbolic links */
    int descriptor;     /* of the file itself */
    struct stat status; /* when it was opened */
    struct binary *binary;
    struct plan *plan;
    struct tally tally;
};

/* A -m argument without a slash. */
struct module_pattern {
    const char *glob;
    bool has_matched;
    bool is_settled; /* it names one file that was known before the target started */
};

struct modules {
    const struct record_options *options;
    struct recording *recording;
    enum plan_style style;
    ARRAY(struct probed_module *) list;
    ARRAY(struct module_pattern) patterns;
};

void modules_release(struct modules *modules);

/* Adds the modules that are known before `program` runs. */
MUST_CHECK struct error *modules_select_for_command(struct modules *modules, const char *program);

/* Adds the modules that the process of the options has mapped, and those given by path. */
MUST_CHECK struct error *modules_select_for_process(struct modules *modules);

/* Adds the files that `pid` has mapped and that a glob asks for. */
MUST_CHECK struct error *modules_select_mapped(struct modules *modules, pid_t pid);

/* Whether a -m glob asks for a file of this name. libz.so also stands for libz.so.1.2. */
bool modules_want_name(struct modules *modules, const char *path);

/* Whether files that the target loads later may still be asked for. */
bool modules_expect_more(const struct modules *modules);

/* The module that is this file, or NULL. */
struct probed_module *modules_find_file(const struct modules *modules, const struct stat *status);

/* The newest module that was found at `path`, or NULL. The file there may be another by now. */
struct probed_module *modules_find_path(const struct modules *modules, const char *path);

/*
 * Opens `source`, which the target knows as `path`, and gives its module. A file that is none yet
 * is analysed and added.
 */
MUST_CHECK struct error *modules_add(struct modules *modules, const char *source, const char *path,
                                     struct probed_module **module);
