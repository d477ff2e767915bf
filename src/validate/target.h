/* Starting the same command with either file in it. */
#pragma once

#include "binary/binary.h"
#include "validate/validate.h"

/* A zeroed target is empty. */
struct target {
    const struct validate_options *options;
    struct binary *binaries[SIDES];
    char *real_paths[SIDES];
    bool is_library;
    /* In the runner's folder: a link to the program, or the library that substitutes. */
    char *stand_in;
    char *audit_setting;
    ARRAY(char *) environment;
    string_array command; /* ends with NULL */
    char *modules[2];
};

MUST_CHECK struct error *target_open(const struct validate_options *options,
                                     const struct runner *runner, struct target *target);
void target_release(struct target *target);

/* Puts `input`, unless NULL, in the place of each @@, and tells whether there was one. */
MUST_CHECK struct error *target_set_input(struct target *target, const char *input, bool *is_named);

/* Gives the options that run one side, valid until the next call. */
MUST_CHECK struct error *target_select(struct target *target, enum side side,
                                       struct record_options *options);

/* After target_select(): has a copy of the program run instead, named `name`, beside the link. */
MUST_CHECK struct error *target_copy(const struct target *target, enum side side, const char *name);

/* Whether the original program holds the name of /proc/self/exe. */
bool target_names_own_path(const struct target *target);
