/* A recording, the cursors over its trace, and the commands that rely on what loading checks. */
#include "fuzz.h"
#include "report/annotate.h"
#include "report/call_graph.h"
#include "report/diff/diff.h"
#include "report/export/export.h"
#include "report/tables.h"
#include "store/chunk.h"
#include "store/load.h"
#include "store/merge.h"
#include "store/trace_pairs.h"
#include "store/writer.h"

enum {
    /* A few bytes can rightly stand for millions of events. */
    MOST_EVENTS = 2000,
};

static struct recording *sample;
static struct binary *program;
static FILE *nowhere;
static const source_map sources = {(const char *[]){"=programs"}, 1, 1};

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

static struct error *use_trace(struct recording *recording)
{
    error_free(walk(recording, trace_thread_count(recording) / 2));
    TRY(walk(recording, ALL_THREADS));
    TRY(trace_find_pairs("input", recording, NULL));
    AUTO(call_graph) graph = NULL;
    TRY(call_graph_build("input", recording, NULL, &graph));
    return call_graph_write(graph, CALL_GRAPH_TREE, NULL, 0, nowhere);
}

static struct error *export(const struct recording *recording, const struct source_coverage *lines)
{
    struct export_job job = {.recording = recording,
                             .path = "input",
                             .places = {&(const char *){program->path}, 1, 1},
                             .coverage = lines};
    struct error *error = export_choose_modules(&job, &(word_array){0});
    __typeof__(export_json) *const formats[] = {export_json, export_lcov, export_cobertura,
                                                export_drcov, export_bolt};
    for (size_t index = 0; !error && index < LENGTH_OF(formats); index++)
        error_free(formats[index](nowhere, &job));
    ARRAY_FREE(job.modules);
    return error;
}

static struct error *report(const struct recording *recording)
{
    const struct terminal terminal = {.out = nowhere};
    const struct order order = {.limit = 2};
    AUTO(source_coverage) lines = NULL;
    AUTO(summary) summary = NULL;
    TRY(source_coverage_new(recording, &(struct source_options){.map = &sources}, &lines));
    TRY(summary_new(recording, &(struct selection){.lines = lines}, &summary));
    terminal_heading(&terminal, recording);
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        TRY(coverage_table_write(&terminal, summary, kind, &order));
    terminal_totals(&terminal, summary);
    struct whereabouts whereabouts = {{&(const char *){program->path}, 1, 1}, sources};
    error_free(annotate_write(&terminal, summary, &order, &whereabouts));
    return export(recording, lines);
}

/* A recording may claim to be of any file, whose code then does not fit its blocks. */
static struct error *report_with_program(struct recording *recording)
{
    if (!recording->modules.count)
        return report(recording);
    struct identity *identity = &recording->modules.items[0].identity, own = *identity;
    *identity = program->identity;
    struct error *error = report(recording);
    *identity = own;
    return error;
}

static struct error *compare(const struct recording *before, const struct recording *after)
{
    const char *name = "input";
    const struct diff_input inputs[SIDES] = {{&before, &name, 1}, {&after, &name, 1}};
    AUTO(diff) diff = NULL;
    TRY(diff_recordings(inputs, &(struct source_options){.map = &sources}, &diff));
    diff_write_json(nowhere, diff, false);
    TRY(diff_write_markdown(nowhere, diff));
    return diff_write_text(nowhere, diff, false);
}

static struct error *merge(struct recording *recording)
{
    AUTO(recording) other = NULL;
    AUTO(recording) sum = NULL;
    fuzz_require_ok(recording_load("programs/sample.data", &other));
    TRY(merge_add(&sum, recording));
    TRY(merge_add(&sum, other));
    TRY(merge_finish(sum, NULL));

    AUTO(writer) writer = NULL;
    AUTO(recording) saved = NULL;
    int file = fuzz_file("", 0);
    TRY(writer_open_descriptor(file, "the merged recording", &writer));
    TRY(writer_finish(writer, sum));
    fuzz_require_ok(recording_load_descriptor(file, "the merged recording", &saved));
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!sample) {
        fuzz_require_ok(recording_load("programs/sample.data", &sample));
        fuzz_require_ok(binary_open("programs/sample", &program));
        nowhere = fopen("/dev/null", "we");
    }
    AUTO(recording) recording = NULL;
    int file = fuzz_chunk_file(RECORDING_MAGIC, bytes, size);
    if (error_discard(recording_load_descriptor(file, "input", &recording)))
        return 0;
    error_free(use_trace(recording));
    error_free(report_with_program(recording));
    error_free(size % 2 ? compare(sample, recording) : compare(recording, sample));
    error_free(merge(recording));
    return 0;
}
