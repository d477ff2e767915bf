/* Running a command several times under the same conditions, and keeping what it wrote. */
#pragma once

#include "record/record.h"

/* What the runs share: their standard input, and a private folder under TMPDIR. */
struct runner;

/*
 * `setup`, unless NULL, is a shell command that precedes each run. `user`, unless NULL, runs it and
 * owns the streams. Both outlive the runner.
 */
MUST_CHECK struct error *runner_new(const char *setup, const struct launch_user *user,
                                    const struct observer *observer, struct runner **result);

/* A runner with the same settings, and a folder inside that of `parent`, which outlives it. */
MUST_CHECK struct error *runner_new_inside(const struct runner *parent, struct runner **result);

/* Removes the folder and the files in it. */
void runner_free(struct runner *runner);
DEFINE_AUTO(runner, runner_free)

const char *runner_folder(const struct runner *runner);

/* For a handler of a fatal signal: removes the folder and the files in it, and frees nothing. */
void runner_remove_folder(const struct runner *runner);

/* Reads `descriptor` to its end as the input of all later runs. A terminal counts as empty. */
MUST_CHECK struct error *runner_take_input(struct runner *runner, int descriptor);

/*
 * Has all later runs repeat the clocks, random bytes, addresses and process ids of the next one.
 * The programs' sizes may differ by `heap_slack`.
 */
MUST_CHECK struct error *runner_start_replay(struct runner *runner, uint64_t heap_slack);

/*
 * After that, or in its place: wherever a later run would start the file `program`, it starts
 * `stand_in`. Every system call then stops the command, as in a replay.
 */
MUST_CHECK struct error *runner_redirect_exec(struct runner *runner, const char *program,
                                              const char *stand_in);

#define ADVICE_ON_IDS                                                                              \
    "If it uses its process id: that differs from run to run, unless ucov is root outside a "      \
    "container"

/* Whether the runs are replayed, but the caller lacks the privilege to give them equal ids. */
bool runner_lacks_equal_ids(const struct runner *runner);

/* Whether a replayed run has opened a file of /proc that tells of its mappings or its tracer. */
bool runner_has_seen_tracing(const struct runner *runner);

void runner_pause_replay(struct runner *runner, bool is_paused);

/* A zeroed run is empty. */
struct run {
    bool has_streams;
    int streams[3];              /* the input from its start, and two files that take the output */
    struct recording *recording; /* loaded, so that cursors can be opened on a trace */
    bool timed_out;
    double seconds;
};

/* Runs the setup command and opens the streams, for a caller that starts the command itself. */
MUST_CHECK struct error *run_prepare(const struct runner *runner, struct run *run);

/* `options`, with the streams of a prepared run and the runner's replay. */
struct record_options run_options(const struct runner *runner, const struct run *run,
                                  const struct record_options *options);

/* record_run() with those options and a private output. */
MUST_CHECK struct error *run_record_prepared(const struct runner *runner,
                                             const struct record_options *given, struct run *run);

/* Both steps. */
MUST_CHECK struct error *run_record(const struct runner *runner,
                                    const struct record_options *options, struct run *run);

void run_release(struct run *run);

#define FILES_ARE_EQUAL UINT64_MAX

/* The offset of the first byte that differs or that only one file has, or FILES_ARE_EQUAL. */
MUST_CHECK struct error *files_compare(int left, int right, uint64_t *offset);
