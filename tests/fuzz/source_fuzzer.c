/* A source file with its LCOV_EXCL marks, as the one that programs/unhashed.data was built from. */
#include <errno.h>

#include "base/escape.h"
#include "diff/line_pairs.h"
#include "fuzz.h"
#include "report/export/export.h"
#include "store/load.h"

/* The recording names PATH, which is made a link to the input. */
#define PATH "sample.c"
#define INPUT_LINK "/proc/self/fd/100"

enum {
    INPUT_DESCRIPTOR = 100
};

static struct recording *sample;
static FILE *nowhere;

static void put_source(const void *bytes, size_t size)
{
    fuzz_require(dup2(fuzz_file(bytes, size), INPUT_DESCRIPTOR) >= 0, "the input can be read");
}

static void hash_source(const void *bytes, size_t size, id_array *lines)
{
    put_source(bytes, size);
    fuzz_require_ok(source_lines_hash(PATH, lines));
}

/* Some editors start a file with a byte order mark, and end each line with CR LF. */
static void check_other_editor(const uint8_t *bytes, size_t size, const id_array *lines)
{
    if (!size || bytes[0] == 0xef || memchr(bytes, '\r', size))
        return;
    AUTO_FREE struct buffer saved = {0};
    put_bytes(&saved, "\xef\xbb\xbf", 3);
    for (size_t at = 0; at < size; at++) {
        put_bytes(&saved, "\r", bytes[at] == '\n');
        put_bytes(&saved, bytes + at, 1);
    }
    AUTO_FREE id_array others = {0};
    hash_source(saved.bytes, saved.size, &others);
    fuzz_require(others.count == lines->count &&
                     (!others.count ||
                      memcmp(others.items, lines->items, others.count * sizeof(uint32_t)) == 0),
                 "line endings change neither hashes nor marks");
}

/* Takes the halves for two versions of a file. */
static void pair_halves(const id_array *lines)
{
    uint32_t half = lines->count / 2;
    const struct source_text before = {.lines = {.items = lines->items, .count = half}};
    const struct source_text after = {
        .lines = {.items = lines->items + half, .count = lines->count - half}};
    CLEANUP(line_pairs_free) struct line_pairs pairs = {0};
    fuzz_require_ok(line_pairs_find((const struct source_text *[]){&before, &after}, &pairs));
    for (uint32_t line = 1; line <= half; line++) {
        uint32_t partner = line_partner(&pairs, BEFORE, line);
        fuzz_require(!partner ||
                         (line_partner(&pairs, AFTER, partner) == line &&
                          source_text_hash(&before, line) == source_text_hash(&after, partner)),
                     "only equal lines pair, and each once");
    }
}

/* Each line serves as a relative path too. */
static void show_lines(void)
{
    CLEANUP(source_file_free) struct source_file file = {0};
    fuzz_require_ok(source_file_read(NULL, PATH, &file));
    const char *text;
    for (uint32_t line = 1; (text = source_file_line(&file, line)); line++) {
        escape_terminal(nowhere, text);
        escape_markup(nowhere, text);
        escape_json(nowhere, text);
        AUTO_FREE char *simple = NULL;
        AUTO_FREE char *again = NULL;
        fuzz_require_ok(source_path_simplify(text + strspn(text, "/"), &simple));
        fuzz_require_ok(source_path_simplify(simple, &again));
        fuzz_require(strcmp(simple, again) == 0, "a simplified path stays as it is");
    }
}

static struct error *report(void)
{
    CLEANUP(source_texts_free) source_texts texts = {0};
    TRY(source_texts_add_module(&texts, &sample->modules.items[0].graph->line_table,
                                "programs/unhashed.data"));
    AUTO(source_coverage) lines = NULL;
    TRY(source_coverage_new(sample, &(struct source_options){0}, &lines));
    struct export_job job = {sample, "sample", {&(uint32_t){0}, 1, 1}, .coverage = lines};
    return export_lcov(nowhere, &job) ?: export_cobertura(nowhere, &job);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!sample) {
        fuzz_require(symlink(INPUT_LINK, PATH) == 0 || errno == EEXIST, "the input has a path");
        fuzz_require_ok(recording_load("programs/unhashed.data", &sample));
        nowhere = fopen("/dev/null", "we");
    }
    AUTO_FREE id_array lines = {0};
    hash_source(bytes, size, &lines);
    show_lines();
    error_free(report());
    if (lines.count)
        pair_halves(&lines);
    check_other_editor(bytes, size, &lines);
    return 0;
}
