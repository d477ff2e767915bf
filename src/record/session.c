/* Sets a recording up, and derives its results. */
#include "record/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "process/status.h"
#include "record/output.h"
#include "store/merge_module.h"

const struct option_names *option_names(const struct record_options *options)
{
    static const struct option_names command_line = {
        .modules = "-m",
        .functions = "--function",
        .output = "-o",
        .ptrace = "--engine ptrace",
        .buffer_size = "--buffer-size",
    };
    return options->names ?: &command_line;
}

/* In another namespace's /proc, the target's id would name some other process's memory. */
static struct error *check_proc(void)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_new(ERROR_INVALID, "/proc does not show this pid namespace. Mount one that "
                                        "does, as 'unshare --mount-proc' would");
    return NULL;
}

/* The children of a busy server come and go, so part of pidof's list may be gone already. */
static struct error *check_processes(const struct record_options *options)
{
    bool has_any = false;
    for (const pid_t *pid = options->pids; *pid; pid++)
        has_any |= !process_has_ended(*pid);
    if (!has_any)
        return error_new(ERROR_NOT_FOUND, "there is no process %d", *options->pids);
    for (const pid_t *pid = options->pids; *pid; pid++)
        if (process_has_ended(*pid))
            observer_notice(options->observer, "warning: there is no process %d", *pid);
    return NULL;
}

struct error *session_open(struct session *session, const struct record_options *options,
                           enum session_use use)
{
    session->options = options;
    session->use = use;
    TRY(check_proc());
    if (options->pids)
        TRY(check_processes(options));
    TRY(recording_new(options->mode, "", &session->recording));
    TRY(recording_set_label(session->recording, options->label));
    if (!options->pids)
        TRY(options->keeps_arguments
                ? recording_set_command(session->recording, options->launch.command)
                : recording_add_word(session->recording, options->launch.command[0]));
    if (options->output)
        TRY(recording_output_open(options->output, options->launch.user, &session->writer));
    session->collector = (struct collector){
        .recording = session->recording,
        .writer = options->mode == MODE_TRACE ? session->writer : NULL,
        .lists_hits = use != USE_RECORDING,
    };
    session->modules = (struct modules){
        .options = options,
        .recording = session->recording,
        .has_totals = use == USE_SELF,
        .has_hooks = use != USE_SELF,
    };
    return NULL;
}

void session_release(struct session *session)
{
    collector_release(&session->collector);
    selection_release(&session->selection);
    modules_release(&session->modules);
    if (session->writer)
        writer_free(TAKE(session->writer));
    if (session->recording)
        recording_free(TAKE(session->recording));
}

static bool is_output(const struct session *session, const struct stat *file)
{
    struct stat output;
    return session->options->output && stat(session->options->output, &output) == 0 &&
           output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

struct error *session_select(struct session *session, const char *program)
{
    const struct record_options *options = session->options;
    TRY(program ? selection_for_command(&session->selection, &session->modules, program)
                : selection_for_processes(&session->selection, &session->modules));
    struct stat status;
    bool overwrites = program && stat(program, &status) == 0 && is_output(session, &status);
    bool has_probes = false;
    ARRAY_FOR(module, session->modules.loaded) {
        overwrites |= is_output(session, &(*module)->status);
        has_probes |= (*module)->plan->sites.count != 0;
    }
    if (overwrites)
        return error_new(
            ERROR_INVALID,
            "the recording would replace %s, which is to be run. Choose another with %s",
            options->output, option_names(options)->output);
    if (!has_probes && options->functions && *options->functions &&
        selection_is_closed(&session->selection))
        return error_new(ERROR_INVALID,
                         "%s leaves nothing to probe. 'ucov blocks' lists the functions of a file",
                         option_names(options)->functions);
    return NULL;
}

struct error *session_name_engine(struct session *session, const char *name)
{
    char **names = &session->recording->engine, *longer;
    if (strstr(*names, name))
        return NULL;
    if (asprintf(&longer, "%s%s%s", *names, **names ? "," : "", name) < 0)
        return error_no_memory();
    free(*names);
    *names = longer;
    return NULL;
}

bool session_has_shadow_stacks(const struct session *session)
{
    const struct record_options *options = session->options;
    bool has_them = false;
    for (char *const *entry = options->launch.environment ?: environ; !options->pids && *entry;
         entry++)
        has_them |= strncmp(*entry, "GLIBC_TUNABLES=", 15) == 0 && strstr(*entry, "SHSTK") &&
                    !strstr(*entry, "-SHSTK");
    for (const pid_t *pid = options->pids; pid && *pid; pid++) {
        struct thread_status status;
        has_them |= !error_discard(thread_status_read(*pid, &status)) && status.has_shadow_stack;
    }
    return has_them;
}

void session_end_command(struct session *session, const int *wait_status)
{
    session->command_pid = 0;
    session->is_command_stopped = false;
    session->command_end = clock_seconds();
    session->command_status = wait_status ? *wait_status : 0;
    session->recording->has_wait_status = wait_status && session->use == USE_RECORDING;
    session->recording->wait_status = session->recording->has_wait_status ? *wait_status : 0;
}

uint64_t session_take_counter(const struct session *session, struct counter_id counter)
{
    struct probed_module *module = session->modules.list.items[counter.module];
    uint64_t count = __atomic_exchange_n(&module->tally.hits[counter.site][counter.outcome], 0,
                                         __ATOMIC_RELAXED);
    module->totals[counter.site][counter.outcome] += count;
    return count;
}

/* A site without hits proves nothing where the module also ran without that probe. */
static bool may_have_missed(const struct session *session, const struct probed_module *probed,
                            uint32_t site)
{
    return probed->was_missed || probed->site_flags[site] & SITE_COPIED ||
           (session->has_unseen_stops && probed->site_flags[site] & SITE_HOOKED);
}

static struct error *derive_tally(const struct session *session, struct tally tally,
                                  uint32_t running, struct module *module, uint32_t *contradiction)
{
    tally.has_unseen_stops |= session->has_unseen_stops && running;
    tally.has_every_signal =
        !session->has_unseen_stops && recording_is_complete(session->recording);
    return tally_derive(&tally, running, module, contradiction);
}

static struct error *derive_probed(const struct session *session,
                                   const struct probed_module *probed, uint32_t running,
                                   struct module *module, uint32_t *contradiction)
{
    uint32_t site_count = probed->plan->sites.count;
    struct tally tally = probed->tally;
    AUTO_FREE uint64_t(*hits)[OUTCOMES] = NULL;
    AUTO_FREE bool *is_unarmed = NULL;
    TRY(ALLOCATE(hits, site_count));
    TRY(ALLOCATE(is_unarmed, site_count));
    for (uint32_t site = 0; site < site_count; site++) {
        for (unsigned outcome = 0; outcome < OUTCOMES; outcome++)
            hits[site][outcome] = __atomic_load_n(&tally.hits[site][outcome], __ATOMIC_RELAXED) +
                                  (probed->totals ? probed->totals[site][outcome] : 0);
        bool has_hits = hits[site][OUTCOME_PLAIN] || hits[site][OUTCOME_TAKEN];
        is_unarmed[site] = has_hits
                               ? tally.is_unarmed[site] && probed->plan->mode != MODE_HIT
                               : tally.is_unarmed[site] || may_have_missed(session, probed, site);
    }
    tally.hits = hits;
    tally.is_unarmed = is_unarmed;
    return derive_tally(session, tally, running, module, contradiction);
}

static void free_results(struct module *module)
{
    module->graph = NULL;
    module_free(module);
}

/* What the probes say is left out where they never were, or it would add doubts of its own. */
static struct error *derive_module(struct session *session, const struct probed_module *probed,
                                   uint32_t running, uint32_t *contradiction)
{
    struct module *module = &session->recording->modules.items[probed->id];
    if (!probed->was_moved)
        return derive_probed(session, probed, running, module, contradiction);
    TRY(derive_tally(session, probed->moved_tally, 0, module, contradiction));
    for (uint32_t site = 0; probed->was_copied && site < probed->plan->sites.count; site++) {
        uint8_t *state = &module->states[probed->plan->sites.items[site].block];
        if (probed->site_flags[site] & SITE_COPIED && *state == STATE_NOT_COVERED)
            *state = STATE_UNKNOWN;
    }
    if (!probed->was_probed && !probed->was_missed)
        return NULL;
    CLEANUP(free_results) struct module rest = {.graph = module->graph};
    uint32_t other;
    TRY(module_allocate_results(&rest, session->options->mode));
    TRY(derive_probed(session, probed, running, &rest, &other));
    *contradiction = MIN(*contradiction, other);
    TRY(module_merge(module, &rest));
    /* A thread that detours counted into a block may have left it past a probe. */
    ARRAY_FOR(site, probed->plan->sites) {
        const uint64_t *hits = probed->tally.hits[site - probed->plan->sites.items];
        if (module->taken && site->condition != CONDITION_OTHER &&
            rest.states[site->block] == STATE_NOT_COVERED &&
            MAX(module->taken[site->block], module->not_taken[site->block]) != COUNT_UNKNOWN) {
            module->taken[site->block] += hits[OUTCOME_TAKEN];
            module->not_taken[site->block] += hits[OUTCOME_PLAIN];
        }
    }
    return NULL;
}

struct error *session_derive(struct session *session, uint32_t running, bool is_strict)
{
    struct recording *recording = session->recording;
    ARRAY_FOR(probed, session->modules.list) {
        uint32_t block;
        TRY(derive_module(session, *probed, running, &block));
        if (block != NO_ID && is_strict && recording_is_complete(recording))
            TRY(recording_add_gap(
                recording, "the counts around 0x%" PRIx64 " in %s do not add up: %s",
                (*probed)->plan->graph->blocks.items[block].address, (*probed)->path,
                session->has_unseen_stops ? "a thread left or joined a block midway"
                                          : "control took a way that the analysis does not know"));
    }
    return NULL;
}

static bool has_state(const struct module *module, bool (*test)(enum block_state))
{
    for (uint32_t block = 0; block < module->graph->blocks.count; block++)
        if (test(module->states[block]))
            return true;
    return false;
}

static bool state_is_included(enum block_state state)
{
    return state != STATE_EXCLUDED;
}

void session_warn_of_silence(const struct session *session)
{
    const struct observer *observer = session->options->observer;
    ARRAY_FOR(module, session->recording->modules) {
        if (module->graph->blocks.count && !has_state(module, state_is_included))
            observer_notice(observer, "warning: the filters match no function of %s", module->path);
        else if (!session->options->expects_silence && !has_state(module, state_is_covered) &&
                 !session->modules.list.items[module - session->recording->modules.items]
                      ->was_missed)
            observer_notice(observer, "warning: no hit in %s: none of its traced code ran",
                            module->path);
    }
    selection_advise(&session->selection);
}
