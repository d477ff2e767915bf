/* Picks an engine and runs a session on it. */
#include "record/record.h"

#include "record/engine.h"

const struct option_names *option_names(const struct record_options *options)
{
    static const struct option_names command_line = {
        .modules = "-m",
        .functions = "--function",
        .output = "-o",
        .ptrace = "--engine ptrace",
        .in_place = "--in-place",
        .buffer_size = "--buffer-size",
    };
    return options->names ?: &command_line;
}

static enum plan_style choose_style(const struct record_options *options, bool has_breakpoints)
{
    if (has_breakpoints && options->mode == MODE_HIT)
        return PLAN_FIRST;
    if (options->probes_every_block)
        return PLAN_FIRST_SAFE;
    return options->pid ? PLAN_DENSE : PLAN_SPARSE;
}

/* Sets `may_retry` if the engine gave up before anything happened to the target. */
static struct error *run_on(const struct engine *engine, const struct record_options *options,
                            struct record_result *result, bool *may_retry)
{
    CLEANUP(session_release) struct session session = {0};
    struct error *error = session_init(&session, options, engine->name,
                                       choose_style(options, engine->has_breakpoints));
    if (!error)
        error = engine->run(&session);
    if (!error)
        error = session_save(&session);
    *result = (struct record_result){
        .recording = error ? NULL : TAKE(session.recording),
        .exec_error = session.exec_error,
        .timed_out = session.timed_out,
    };
    *may_retry = error && error->code == ERROR_UNSUPPORTED && !session.has_started;
    return error;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    bool may_retry;
    if (options->engine != ENGINE_PTRACE) {
        struct error *error = run_on(&bpf_engine, options, result, &may_retry);
        if (!may_retry)
            return error;
        if (options->engine == ENGINE_BPF) {
            struct error *advice = error_new(ERROR_UNSUPPORTED, "%s. Use %s, or see 'ucov doctor'",
                                             error->message, option_names(options)->ptrace);
            error_free(error);
            return advice;
        }
        observer_notice(options->observer, "using ptrace: %s", error->message);
        error_free(error);
    }
    return run_on(&ptrace_engine, options, result, &may_retry);
}
