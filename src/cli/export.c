/* ucov export: writes a recording in another format. */
#include "report/export/export.h"

#include "base/file.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/source_options.h"
#include "store/load.h"
#include "store/places.h"
#include "store/trace_pairs.h"

static const char *const format_names[] = {"json", "trace",     "drcov", "modoff",
                                           "lcov", "cobertura", "bolt",  NULL};
static struct error *(*const format_writers[])(FILE *, const struct export_job *) = {
    export_json, export_trace,     export_drcov, export_modoff,
    export_lcov, export_cobertura, export_bolt,
};

struct request {
    unsigned format;
    const char *output;
    word_array globs;
    source_map sources;
    struct source_filter filter;
    struct export_job job;
};

static void request_free(struct request *request)
{
    free(request->globs.items);
    free(request->job.modules.items);
    free(request->job.places.items);
    free(request->sources.items);
    source_filter_free(&request->filter);
}

static struct error *parse(int argc, char **argv, struct request *request)
{
    struct export_job *job = &request->job;
    bool has_format = false;
    const struct cli_option options[] = {
        {"format", "FORMAT", "one of those above", .is_given = &has_format,
         .choice = {&request->format, format_names}},
        {"output", "OUT", "write to OUT instead of standard output", .letter = 'o',
         .text = &request->output},
        {"module", "GLOB", "only modules of this path or file name (repeatable)", .letter = 'm',
         .list = &request->globs},
        option_source(&request->filter),
        option_exclude_source(&request->filter),
        {"binary", "PATH",
         "a module's file, or a folder that holds it, if it has moved (bolt; repeatable)",
         .list = &job->places},
        option_map_source(&request->sources),
        {"thread", "N", "only the Nth thread created, from 0 (trace)",
         .whole = {&job->thread, 0, TRACE_MAX_THREADS - 1}},
        {"events", NULL, "also other events, as lines that start with # (trace)",
         .is_given = &job->shows_events},
        {"system-ids", NULL, "show the system's thread ids (trace)",
         .is_given = &job->shows_system_ids},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
    if (!has_format)
        return cli_usage_error("choose a format with --format");
    if (format_writers[request->format] != export_trace &&
        (job->shows_events || job->shows_system_ids || job->thread != ALL_THREADS))
        return cli_usage_error("--thread, --events and --system-ids need --format trace");
    if (source_filter_applies(&request->filter) &&
        (format_writers[request->format] == export_trace ||
         format_writers[request->format] == export_bolt))
        return cli_usage_error("--source and --exclude-source do not apply to --format %s",
                               format_names[request->format]);
    if (argc - optind > 1)
        return cli_usage_error("give one recording; 'ucov merge' joins several");
    job->path = optind < argc ? argv[optind] : DEFAULT_RECORDING;
    return NULL;
}

/* A failed export leaves an earlier file as it was. */
static struct error *write_file(const struct request *request)
{
    if (output_is_input(request->output, request->job.path))
        return error_new(ERROR_INVALID, "%s is the recording itself. Choose another file with -o",
                         request->output);
    CLEANUP(output_file_close) struct output_file file = {0};
    TRY(output_file_create(request->output, &file));
    AUTO_CLOSE int duplicate = dup(file.descriptor);
    FILE *out = duplicate < 0 ? NULL : fdopen(duplicate, "w");
    if (!out)
        return error_errno("cannot write %s", request->output);
    take_descriptor(&duplicate);
    struct error *error = format_writers[request->format](out, &request->job);
    bool has_failed = ferror(out);
    if ((fclose(out) || has_failed) && !error)
        error = error_errno("cannot write %s", request->output);
    return error ?: output_file_publish(&file);
}

/* The other formats list blocks, and show those outside the chosen sources as excluded. */
static struct error *add_up_lines(struct request *request, struct recording *recording,
                                  struct source_coverage **coverage)
{
    struct export_job *job = &request->job;
    bool lists_lines = format_writers[request->format] == export_lcov ||
                       format_writers[request->format] == export_cobertura;
    if (!lists_lines && !source_filter_applies(&request->filter))
        return NULL;
    struct source_options options = {.map = &request->sources,
                                     .binaries = &job->places,
                                     .filter = &request->filter,
                                     .modules = &job->modules,
                                     .wants_lines = true,
                                     .observer = &cli_observer};
    TRY(source_coverage_new(recording, &options, coverage));
    TRY(source_coverage_require(*coverage, &request->filter,
                                job->modules.count == 1 ? export_module(job, 0)->path : job->path));
    ARRAY_FOR(note, (*coverage)->notes)
        cli_message("warning: %s", *note);
    if (source_filter_applies(&request->filter))
        source_coverage_narrow(*coverage, recording);
    job->coverage = *coverage;
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    (void)status;
    CLEANUP(request_free)
    struct request request = {.job = {.observer = &cli_observer, .thread = ALL_THREADS}};
    TRY(parse(argc, argv, &request));
    AUTO(recording) recording = NULL;
    TRY(recording_load(request.job.path, &recording));
    request.job.recording = recording;
    TRY(places_check(&request.job.places, &request.job.recording, 1));
    TRY(export_choose_modules(&request.job, &request.globs));
    if (format_writers[request.format] == export_bolt && request.job.modules.count == 1)
        TRY(trace_find_pairs(request.job.path, recording, &cli_observer));
    AUTO(source_coverage) coverage = NULL;
    TRY(add_up_lines(&request, recording, &coverage));
    if (request.output && !output_is_standard(request.output))
        return write_file(&request);
    if (format_writers[request.format] == export_drcov && isatty(STDOUT_FILENO))
        return cli_usage_error("drcov is a binary format: name a file with -o");
    return format_writers[request.format](stdout, &request.job);
}

COMMAND(.name = "export", .summary = "write a recording in another tool's format",
        .usage = "Usage: ucov export --format FORMAT [OPTION]... [FILE]\n"
                 "Writes the recording FILE (ucov.data by default) in one of these formats:\n"
                 "  json       Every block with its state and count\n"
                 "  trace      One executed block a line, from a trace recording\n"
                 "  drcov      For Lighthouse, bncov, Cartographer and Dragondance\n"
                 "  modoff     MODULE+OFFSET lines, for Lighthouse and bncov\n"
                 "  lcov       Lines, functions and branches, for genhtml and Codecov\n"
                 "  cobertura  The same as XML, for GitLab and Jenkins\n"
                 "  bolt       A profile for llvm-bolt, from a count or trace recording\n",
        .example = "  ucov export --format lcov --source src/ -o coverage.info\n", .run = run);
