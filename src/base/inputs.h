/* A folder of inputs for a command, in whose words @@ stands for the current one. */
#pragma once

#include "base/array.h"

/*
 * Appends the path of each regular file in and below `folder`, in the order of their names. Follows
 * symbolic links, and leaves out hidden files and folders. Fails if there is none.
 */
MUST_CHECK struct error *inputs_list(const char *folder, string_array *paths);

/* `words` ends with NULL, or is NULL. Without an @@, a command gets its input on standard input. */
bool inputs_are_named(char *const *words);

/* Appends the words and a NULL, with `input` in the place of every @@. A NULL `input` leaves them.
 */
MUST_CHECK struct error *inputs_fill_command(char *const *words, const char *input,
                                             string_array *command);
