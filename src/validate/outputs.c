/* Keeps what a run wrote, and finds where the output of two runs parts. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/temporary.h"
#include "validate/comparison.h"

enum {
    PIECE_SIZE = 1 << 16,
    EXCERPT_LEAD = 60,
};

struct error *output_rules_open(const struct validate_options *options, struct output_rules *rules)
{
    rules->files = options->files;
    for (char *const *pattern = options->ignored_lines; pattern && *pattern; pattern++) {
        TRY(ARRAY_RESERVE(rules->ignored_lines, 1));
        regex_t *expression = &rules->ignored_lines.items[rules->ignored_lines.count];
        int problem = regcomp(expression, *pattern, REG_EXTENDED | REG_NOSUB);
        if (problem) {
            char text[100];
            regerror(problem, expression, text, sizeof(text));
            return error_new(ERROR_INVALID, "'%s' is no extended regular expression: %s", *pattern,
                             text);
        }
        rules->ignored_lines.count++;
    }
    return ALLOCATE(rules->has_matched, rules->ignored_lines.count + 1);
}

void output_rules_free(struct output_rules *rules)
{
    ARRAY_FOR(expression, rules->ignored_lines)
        regfree(expression);
    ARRAY_FREE(rules->ignored_lines);
    free(rules->has_matched);
}

void output_rules_warn(const struct output_rules *rules, const struct validate_options *options)
{
    bool has_dropped = false;
    for (uint32_t index = 0; index < rules->ignored_lines.count; index++) {
        has_dropped |= rules->has_matched[index];
        if (!rules->has_matched[index])
            observer_notice(options->observer, "warning: --ignore-output '%s' matched no line%s",
                            options->ignored_lines[index],
                            strstr(options->ignored_lines[index], "\\d") ? ". Write [0-9] for \\d"
                                                                         : "");
    }
    if (has_dropped && !rules->has_matched[rules->ignored_lines.count])
        observer_notice(options->observer,
                        "warning: --ignore-output left out every line, so no output was compared");
}

static bool is_ignored(const struct output_rules *rules, const char *line, size_t size)
{
    size -= size && line[size - 1] == '\n';
    size -= size && line[size - 1] == '\r';
    bool is_matched = false;
    ARRAY_FOR(expression, rules->ignored_lines) {
        regmatch_t range = {0, (regoff_t)MIN(size, INT32_MAX)};
        if (regexec(expression, line, 1, &range, REG_STARTEND) == 0)
            rules->has_matched[expression - rules->ignored_lines.items] = is_matched = true;
    }
    if (!is_matched)
        rules->has_matched[rules->ignored_lines.count] = true;
    return is_matched;
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* Replaces the file with one that lacks the ignored lines. */
static struct error *drop_ignored_lines(const struct output_rules *rules, int *file)
{
    if (!rules->ignored_lines.count || *file < 0)
        return NULL;
    AUTO_CLOSE int kept = -1;
    TRY(temporary_file(&kept));
    CLEANUP(close_stream) FILE *in = fdopen(fcntl(*file, F_DUPFD_CLOEXEC, 0), "r");
    CLEANUP(close_stream) FILE *out = fdopen(fcntl(kept, F_DUPFD_CLOEXEC, 0), "w");
    if (!in || !out || fseek(in, 0, SEEK_SET) < 0)
        return error_errno("cannot read the captured output");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, in)) > 0;)
        if (!is_ignored(rules, line, (size_t)size))
            fwrite(line, 1, (size_t)size, out);
    if (!feof(in) || fflush(out) || ferror(out))
        return error_errno("cannot leave lines out of the captured output");
    close(*file);
    *file = take_descriptor(&kept);
    return NULL;
}

void trial_release(struct trial *trial)
{
    run_release(&trial->run);
    ARRAY_FOR(file, trial->files)
        close_descriptor(file);
    ARRAY_FREE(trial->files);
}

/* A file that is as an earlier run or the setup left it must not pass for this run's. */
static struct error *keep_file(const char *path, const struct stat *earlier, int *copy)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return access(path, F_OK) < 0 ? NULL : error_new(ERROR_INVALID, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_INVALID, "cannot compare %s: it is not a regular file", path);
    if (status.st_ino == earlier->st_ino &&
        memcmp(&status.st_ctim, &earlier->st_ctim, sizeof(status.st_ctim)) == 0)
        return NULL;
    TRY(temporary_file(copy));
    return file_copy_stream(file, *copy, "", path);
}

struct error *trial_record(const struct runner *runner, const struct record_options *options,
                           const struct output_rules *rules, struct trial *trial)
{
    char *const *files = rules->files;
    trial_release(trial);
    TRY(run_prepare(runner, &trial->run));
    AUTO_FREE ARRAY(struct stat) earlier = {0};
    for (char *const *path = files; path && *path; path++) {
        struct stat status;
        TRY(ARRAY_PUSH(earlier, stat(*path, &status) == 0 ? status : (struct stat){0}));
        TRY(ARRAY_PUSH(trial->files, -1));
    }
    TRY(run_record_prepared(runner, options, &trial->run));
    for (uint32_t index = 0; files && index < earlier.count; index++)
        TRY(keep_file(files[index], &earlier.items[index], &trial->files.items[index]));
    ARRAY_FOR(file, trial->files)
        TRY(drop_ignored_lines(rules, file));
    TRY(drop_ignored_lines(rules, &trial->run.streams[STDOUT_FILENO]));
    return drop_ignored_lines(rules, &trial->run.streams[STDERR_FILENO]);
}

/* Counts the lines up to the difference, and gives the offset at which the last one starts. */
static uint64_t find_line(int file, struct output_difference *difference)
{
    char piece[PIECE_SIZE];
    uint64_t start = 0;
    difference->line = 1;
    for (uint64_t offset = 0; offset < difference->offset;) {
        ssize_t size = pread(file, piece, sizeof(piece), (off_t)offset);
        if (size <= 0)
            break;
        for (ssize_t index = 0; index < size && offset < difference->offset; index++) {
            offset++;
            if (piece[index] == '\n') {
                difference->line++;
                start = offset;
            }
        }
    }
    return start;
}

static void read_excerpt(int file, uint64_t start, char excerpt[EXCERPT_SIZE])
{
    ssize_t size = pread(file, excerpt, EXCERPT_SIZE - 1, (off_t)start), index = 0;
    for (; index < size && (!index || excerpt[index - 1] != '\n'); index++)
        if (!excerpt[index])
            excerpt[index] = '.';
    excerpt[index] = 0;
}

/* `index` counts the streams, and then the named files. */
static struct error *compare_output(const char *name, uint32_t index, int original, int rewritten,
                                    struct finding *finding)
{
    struct output_difference difference = {.name = name,
                                           .is_missing = {original < 0, rewritten < 0}};
    if (original >= 0 && rewritten >= 0) {
        TRY(files_compare(original, rewritten, &difference.offset));
        if (difference.offset == FILES_ARE_EQUAL)
            return NULL;
        uint64_t start = find_line(original, &difference);
        if (difference.offset - start > EXCERPT_LEAD)
            start = difference.offset - EXCERPT_LEAD;
        read_excerpt(original, start, difference.excerpts[BEFORE]);
        read_excerpt(rewritten, start, difference.excerpts[AFTER]);
    } else if (original == rewritten) {
        return NULL;
    }
    finding->symptoms |= SYMPTOM_BIT(MIN(SYMPTOM_OUTPUTS + index, SYMPTOMS - 1));
    return ARRAY_PUSH(finding->outputs, difference);
}

struct error *compare_results(const struct trial *original, const struct trial *other,
                              const struct output_rules *rules, struct finding *finding)
{
    static const char *const streams[] = {"standard output", "standard error"};
    const struct run *runs[SIDES] = {&original->run, &other->run};
    FOR_SIDES(side)
        finding->timed_out[side] = runs[side]->timed_out;
    finding->statuses_differ =
        runs[BEFORE]->recording->has_wait_status && runs[AFTER]->recording->has_wait_status &&
        runs[BEFORE]->recording->wait_status != runs[AFTER]->recording->wait_status;
    if (runs[BEFORE]->timed_out != runs[AFTER]->timed_out)
        finding->symptoms |= SYMPTOM_BIT(SYMPTOM_HANG);
    if (finding->statuses_differ)
        finding->symptoms |= SYMPTOM_BIT(SYMPTOM_STATUS);
    for (uint32_t index = 0; runs[BEFORE]->has_streams && index < LENGTH_OF(streams); index++)
        TRY(compare_output(streams[index], index, runs[BEFORE]->streams[STDOUT_FILENO + index],
                           runs[AFTER]->streams[STDOUT_FILENO + index], finding));
    for (uint32_t index = 0; index < original->files.count; index++)
        TRY(compare_output(rules->files[index], LENGTH_OF(streams) + index,
                           original->files.items[index], other->files.items[index], finding));
    return NULL;
}
