/* The constants and strings that code compares with, for a fuzzer to try. */
#pragma once

#include "record/modules.h"

/* Appends each token once, after a byte with its length. */
MUST_CHECK struct error *dictionary_make(const struct modules *modules, struct buffer *dictionary);
