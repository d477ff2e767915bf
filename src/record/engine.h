/* What an engine is: a way to plant a plan's probes and to feed the collector. */
#pragma once

#include "record/session.h"

struct engine {
    const char *name;
    /* How it probes in hit mode, if not as it does in the other modes. */
    bool has_breakpoints;
    /*
     * Starts or joins the target, and returns once session_is_over() and the target is left alone.
     * Calls session_collect() while the tallies are still valid. An ERROR_UNSUPPORTED before
     * `has_started` is set lets another engine try.
     */
    struct error *(*run)(struct session *session);
};

extern const struct engine bpf_engine;
extern const struct engine ptrace_engine;
