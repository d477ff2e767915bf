/* The two files under test, and starting the same command with either in it. */
#pragma once

#include "validate/e9patch.h"
#include "validate/validate.h"

/* A zeroed target is empty. */
struct target {
    const struct validate_options *options;
    struct binary *binaries[SIDES];
    char *real_paths[SIDES];
    struct real_mapping real_mappings[SIDES]; /* empty unless the rewritten file is e9patch's */
    bool is_library;
    bool are_identical;
    bool uses_random_device; /* the original holds the name of that class of C++ */
    bool asks_own_path;  /* the original holds the name of /proc/self/exe, and the paths differ */
    char *copies[SIDES]; /* or NULL */
    /* Whether the files, and their copies, have their segments and functions at equal addresses. */
    bool lie_alike, copies_lie_alike;
};

MUST_CHECK struct error *target_open(const struct validate_options *options, struct target *target);
void target_release(struct target *target);

/* By how much the two programs' heaps would start apart, at most. */
uint64_t target_heap_slack(const struct target *target);

/* Puts a copy of the rewritten file, and `original` as the other's, into the runner's folder. */
MUST_CHECK struct error *target_write_copies(struct target *target, const struct runner *runner,
                                             const struct buffer *original);

/* A zeroed command is empty. */
struct command {
    const struct target *target;
    /* In the runner's folder: the link to a side, and the library that substitutes that. */
    char *stand_in, *substitute;
    char *audit_setting;
    ARRAY(char *) environment;
    string_array words; /* ends with NULL */
    char *modules[2];
};

/* Puts `input`, unless NULL, in the place of each @@. */
MUST_CHECK struct error *command_open(const struct target *target, struct runner *runner,
                                      const char *input, struct command *command);
void command_release(struct command *command);

/* Gives the options that run one side or its copy, valid until the next call. */
MUST_CHECK struct error *command_select(struct command *command, enum side side, bool uses_copy,
                                        struct record_options *options);
