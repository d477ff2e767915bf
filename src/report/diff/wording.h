/* What all forms of a diff say in the same words, and the rows that two of them list. */
#pragma once

#include "report/diff/diff.h"

enum {
    SPAN_TEXT_SIZE = 48,
};

const char *change_label(enum change_kind kind);
const char *diff_verdict_name(enum diff_verdict verdict);

/* Such as 12, 3-5 where runs differ, or 7+ for a lower bound. */
const char *format_span(const struct observation *observation, char text[SPAN_TEXT_SIZE]);

/* The symbol of either side, preferring AFTER, or else the made-up name. It is mangled. */
const char *changed_function_name(const struct diff *diff, const struct changed_function *function);

/* The demangled name, passed through `escape`. */
void changed_function_write_name(FILE *out, const struct diff *diff,
                                 const struct changed_function *function,
                                 void (*escape)(FILE *, const char *));

const char *diff_module_path(const struct diff_module *module);

/* The function's name in the same way, or else the file's. */
void changed_passage_write_name(FILE *out, const struct changed_passage *passage,
                                void (*escape)(FILE *, const char *));

/* Such as "2 lost, 1 gained". */
void change_counts_write(FILE *out, const uint64_t counts[CHANGE_KINDS]);

/* Sentences of plain characters. The second writes nothing, and says so, without new code. */
void diff_write_totals(FILE *out, const struct diff *diff);
bool diff_write_new_code(FILE *out, const struct diff *diff);
void diff_write_pairing(FILE *out, const struct diff *diff);

static inline bool change_needs_a_look(enum change_kind kind)
{
    return kind == CHANGE_LOST || kind == CHANGE_ADDED_NOT_COVERED;
}

/*
 * How many changes from `first` on share a row. A line that needs a look has one of its own, and
 * the other lines of one kind share one.
 */
uint32_t line_row_length(const struct changed_passage *passage, uint32_t first);

/* The numbers of such a row as ranges, such as 12-15,18. After `most` ranges, the rest is "...". */
void line_row_write_numbers(FILE *out, const struct changed_passage *passage, uint32_t first,
                            uint32_t most);

struct diff_place {
    uint64_t address;
    const char *file; /* NULL if not known */
    uint32_t line;
};

struct diff_place place_of_block(const struct module *module, uint32_t block);

/* A change of its own, or several of one kind on one source line, or without any. */
struct change_row {
    const struct change *change; /* the first */
    struct diff_place place;
    uint32_t count; /* of this one and those that follow it in the array; 0 for those */
};

/* The changes that no listed line tells of. */
struct block_rows {
    ARRAY(struct change_row) rows; /* one for each, by kind, source line and address */
    uint64_t counts[CHANGE_KINDS];
};

/* Replaces what `rows` held. AUTO_FREE works on them. */
MUST_CHECK struct error *list_block_rows(const struct diff *diff,
                                         const struct changed_function *function,
                                         struct block_rows *rows);
