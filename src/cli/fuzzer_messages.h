/* afl-fuzz sends its target's messages to /dev/null. Ours go to its own standard error instead. */
#pragma once

#include "base/observer.h"

enum parent_kind {
    PARENT_OTHER,
    PARENT_FUZZER, /* afl-fuzz */
    PARENT_TOOL,   /* afl-showmap, afl-tmin and the like */
};

/* Call it in the process that was started, before the rest. */
enum parent_kind fuzzer_find_parent(void);

void fuzzer_message(const char *text);

/* Also says what to set when an analysis may outlast the fuzzer's patience. */
extern const struct observer fuzzer_observer;
