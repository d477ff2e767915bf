/* Keeps what a run wrote, and finds where the output of two runs parts. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/temporary.h"
#include "validate/comparison.h"

enum {
    PIECE_SIZE = 1 << 16,
    EXCERPT_LEAD = 60,
};

void trial_release(struct trial *trial)
{
    run_release(&trial->run);
    ARRAY_FOR(file, trial->files)
        close_descriptor(file);
    ARRAY_FREE(trial->files);
}

/* A file that is as an earlier run left it must not pass for this run's. */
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
                           char *const *files, bool is_displaced, struct trial *trial)
{
    trial_release(trial);
    AUTO_FREE ARRAY(struct stat) earlier = {0};
    for (char *const *path = files; path && *path; path++) {
        struct stat status;
        TRY(ARRAY_PUSH(earlier, stat(*path, &status) == 0 ? status : (struct stat){0}));
        TRY(ARRAY_PUSH(trial->files, -1));
    }
    TRY((is_displaced ? run_record_displaced : run_record)(runner, options, &trial->run));
    for (uint32_t index = 0; files && index < earlier.count; index++)
        TRY(keep_file(files[index], &earlier.items[index], &trial->files.items[index]));
    return NULL;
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

static struct error *compare_output(const char *name, int original, int rewritten,
                                    struct finding *finding)
{
    struct output_difference difference = {.name = name,
                                           .is_missing = {original < 0, rewritten < 0}};
    if (original < 0 || rewritten < 0)
        return original == rewritten ? NULL : ARRAY_PUSH(finding->outputs, difference);
    TRY(files_compare(original, rewritten, &difference.offset));
    if (difference.offset == FILES_ARE_EQUAL)
        return NULL;
    uint64_t start = find_line(original, &difference);
    if (difference.offset - start > EXCERPT_LEAD)
        start = difference.offset - EXCERPT_LEAD;
    read_excerpt(original, start, difference.excerpts[BEFORE]);
    read_excerpt(rewritten, start, difference.excerpts[AFTER]);
    return ARRAY_PUSH(finding->outputs, difference);
}

struct error *compare_outputs(const struct trial *const trials[SIDES], char *const *files,
                              struct finding *finding)
{
    const struct run *original = &trials[BEFORE]->run, *rewritten = &trials[AFTER]->run;
    finding->statuses_differ =
        original->recording->has_wait_status && rewritten->recording->has_wait_status &&
        original->recording->wait_status != rewritten->recording->wait_status;
    if (!original->has_streams)
        return NULL;
    TRY(compare_output("standard output", original->streams[STDOUT_FILENO],
                       rewritten->streams[STDOUT_FILENO], finding));
    TRY(compare_output("standard error", original->streams[STDERR_FILENO],
                       rewritten->streams[STDERR_FILENO], finding));
    for (uint32_t index = 0; index < trials[BEFORE]->files.count; index++)
        TRY(compare_output(files[index], trials[BEFORE]->files.items[index],
                           trials[AFTER]->files.items[index], finding));
    return NULL;
}
