/*
 * What a recording keeps of a source file in place of its text: a hash of each line. That is enough
 * to tell that the file has changed, and which lines two versions share.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

/* lcov's comments that take lines or branches out. The values are part of the file format. */
enum line_marker {
    MARKER_NONE,
    MARKER_LINE,
    MARKER_START,
    MARKER_STOP,
    MARKER_BRANCH_LINE,
    MARKER_BRANCH_START,
    MARKER_BRANCH_STOP,
    MARKER_BITS = 3,
};

struct source_text {
    char *path;
    /*
     * For each line, its hash above its marker. The hash ignores white space and comments, and is
     * 0 for a line with nothing else. Empty if the file was edited after the build.
     */
    id_array lines;
    int64_t modified; /* in nanoseconds; only while recording */
};

/* By path and then by contents, each once. A path has several if its file changed between runs. */
typedef ARRAY(struct source_text) source_texts;

/* Of a line that counts from 1. 0 past the last. */
static inline uint32_t source_text_hash(const struct source_text *text, uint32_t line)
{
    return line - 1 < text->lines.count ? text->lines.items[line - 1] >> MARKER_BITS : 0;
}

/* Hashes the file. `lines` stays empty if it is not a readable, regular text file. */
MUST_CHECK struct error *source_lines_hash(const char *path, id_array *lines);

/* Whether two lists of lines are the same but for their markers. */
bool source_lines_equal(const id_array *left, const id_array *right);

/* Takes what `text` holds, unless it is there already. */
MUST_CHECK struct error *source_texts_add(source_texts *texts, struct source_text *text);

/* Adds the files that an encoded line table names, and that exist. `program` is its binary. */
MUST_CHECK struct error *
source_texts_add_module(source_texts *texts, const struct buffer *line_table, const char *program);

/* The first text of that path, and how many there are. */
const struct source_text *source_texts_find(const source_texts *texts, const char *path,
                                            uint32_t *count);

void source_text_free(struct source_text *text);
void source_texts_free(source_texts *texts);
