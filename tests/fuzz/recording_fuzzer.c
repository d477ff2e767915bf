/* A recording, the cursors over its trace, and the commands that rely on what loading checks. */
#include "fuzz.h"
#include "report/call_graph.h"
#include "report/diff/diff.h"
#include "report/export/export.h"
#include "report/terminal.h"
#include "store/chunk.h"
#include "store/load.h"
#include "store/merge.h"

enum {
    /* A few bytes can rightly stand for millions of events. */
    MOST_EVENTS = 2000,
};

static struct recording *sample;
static FILE *nowhere;

static bool has_block(const struct recording *recording, uint32_t module, uint32_t block)
{
    return module < recording->modules.count &&
           block < recording->modules.items[module].graph->blocks.count;
}

static struct error *walk(const struct recording *recording, uint32_t thread)
{
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open("input", recording, thread, &cursor));
    for (unsigned count = 0; count < MOST_EVENTS; count++) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        fuzz_require(event->thread < trace_thread_count(recording), "an event's thread exists");
        fuzz_require(event->kind != EVENT_BLOCK ||
                         has_block(recording, event->module, event->block),
                     "an event's block exists");
    }
    return error_new(ERROR_LIMIT, "too long to be worth the time");
}

static struct error *use_trace(const struct recording *recording)
{
    error_free(walk(recording, trace_thread_count(recording) / 2));
    TRY(walk(recording, ALL_THREADS));
    AUTO(call_graph) graph = NULL;
    TRY(call_graph_build("input", recording, NULL, &graph));
    return call_graph_write(graph, CALL_GRAPH_TREE, NULL, 0, nowhere);
}

static struct error *report(const struct recording *recording)
{
    AUTO(source_coverage) lines = NULL;
    AUTO(summary) summary = NULL;
    TRY(source_coverage_new(recording, &(struct source_options){0}, &lines));
    TRY(summary_new(recording, &(struct selection){.lines = lines}, &summary));
    terminal_heading(&(struct terminal){.out = nowhere}, recording);
    terminal_totals(&(struct terminal){.out = nowhere}, summary);
    struct export_job job = {.recording = recording, .path = "input", .coverage = lines};
    struct error *error = export_choose_modules(&job, NULL, 0) ?: export_json(nowhere, &job) ?: export_lcov(nowhere, &job);
    ARRAY_FREE(job.modules);
    return error;
}

static struct error *compare(const struct recording *before, const struct recording *after)
{
    const char *name = "input";
    const struct diff_input inputs[SIDES] = {{&before, &name, 1}, {&after, &name, 1}};
    AUTO(diff) diff = NULL;
    TRY(diff_recordings(inputs, &(struct source_options){0}, &diff));
    diff_write_json(nowhere, diff, false);
    return diff_write_text(nowhere, diff, false);
}

static struct error *merge(struct recording *recording)
{
    AUTO(recording) other = NULL;
    AUTO(recording) sum = NULL;
    fuzz_require_ok(recording_load("programs/sample.data", &other));
    TRY(merge_add(&sum, recording));
    TRY(merge_add(&sum, other));
    return merge_finish(sum, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!sample) {
        fuzz_require_ok(recording_load("programs/sample.data", &sample));
        nowhere = fopen("/dev/null", "we");
    }
    AUTO(recording) recording = NULL;
    int file = fuzz_chunk_file(RECORDING_MAGIC, bytes, size);
    if (error_discard(recording_load_descriptor(file, "input", &recording)))
        return 0;
    error_free(use_trace(recording));
    error_free(report(recording));
    error_free(size % 2 ? compare(sample, recording) : compare(recording, sample));
    error_free(merge(recording));
    return 0;
}
