/* Where a binary's code came from, according to its DWARF or that of its separate debug file. */
#pragma once

#include "base/buffer.h"
#include "binary/binary.h"

/* Holds from `address` up to the next row's. Of several rows at one address, the last holds. */
struct line_row {
    uint64_t address;
    uint32_t file;             /* index into `files`; NO_ID if `line` is 0 */
    uint32_t line : 31;        /* 0 where the code has no line, and after the last code */
    uint32_t is_statement : 1; /* a statement starts here, even if the row covers no byte */
};

/* A function of the source. There is one for each name, file and line, however often inlined. */
struct source_function {
    uint32_t name;       /* text: the linkage name if there is one */
    uint32_t file, line; /* of its definition; NO_ID and 0 if not known */
    uint32_t family;     /* a hash of its plain name, which the instances of a template share */
    bool is_dropped;     /* the linker discarded all of its code */
};

/* A line with a statement of a dropped function, in that function's file. */
struct dropped_line {
    uint32_t function, line;
};

/* One copy of a source function: out of line, or inlined into `parent`. */
struct function_instance {
    uint64_t entry;
    uint32_t function;             /* index into `functions` */
    uint32_t parent;               /* an earlier instance; NO_ID if out of line */
    uint32_t call_file, call_line; /* of the inlined call; NO_ID and 0 if there is none */
    uint32_t first_range, range_count;
};

/* A part of an instance's code, which includes what was inlined into it. */
struct code_range {
    uint64_t start, end;
};

struct line_table {
    ARRAY(struct line_row) rows; /* by address; empty without DWARF */
    id_array files;              /* texts: distinct paths, absolute if the DWARF allows */
    struct buffer texts;         /* zero-terminated strings; a text is an offset into it */

    /* Only with LINES_AND_FUNCTIONS. No two out-of-line instances have the same entry. */
    ARRAY(struct source_function) functions;
    ARRAY(struct function_instance) instances;
    ARRAY(struct code_range) ranges;
    ARRAY(struct dropped_line) dropped_lines;
    uint32_t unread_units; /* split units whose functions are in a file that could not be read */
};

enum line_depth {
    LINES_ONLY,
    LINES_AND_FUNCTIONS,
};

/* Missing or damaged DWARF is no error: the table then has fewer rows, or none. */
MUST_CHECK struct error *line_table_read(const struct binary *binary, enum line_depth depth,
                                         struct line_table **result);

void line_table_free(struct line_table *table);
DEFINE_AUTO(line_table, line_table_free)

/* The row that holds at `address`, or NULL if the code there has no line. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* The index of the first row at or after `address`; the number of rows if there is none. */
uint32_t line_table_first_from(const struct line_table *table, uint64_t address);

static inline const char *line_table_text(const struct line_table *table, uint32_t text)
{
    return (const char *)table->texts.bytes + text;
}

static inline const char *line_table_file(const struct line_table *table, uint32_t file)
{
    return line_table_text(table, table->files.items[file]);
}
