/* Where the target of `corpus` finds each input. No input is changed, and nothing is left on disk.
 */
#pragma once

#include "fuzz/startup.h"

struct input_place {
    string_array command;
    int streams[3];
    int file;                    /* standard input, unless the command has @@ */
    int folder;                  /* holds the file that @@ names, or is -1 */
    char *temporary;             /* its path, where it could not be one in memory */
    struct shared_memory memory; /* for a harness */
    const struct launch_user *user;
};

/* Changes the target's command, streams and input. Releasing it works even after an error. */
MUST_CHECK struct error *input_place_open(struct input_place *place, struct target_options *target);
void input_place_release(struct input_place *place);

MUST_CHECK struct error *input_place_put(struct input_place *place, const char *path,
                                         uint64_t *size);
