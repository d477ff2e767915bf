/* The environment of a target that is fuzzed. */
#pragma once

#include "base/array.h"

/*
 * Appends ours and a NULL, with three changes: AFL_PRELOAD is preloaded, sanitizers abort when they
 * report unless told otherwise, and the names of the fuzzer's shared memory are left out.
 */
MUST_CHECK struct error *environment_for_target(string_array *environment);
