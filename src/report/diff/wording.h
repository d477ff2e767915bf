/* What all forms of a diff say in the same words, and the rows that two of them list. */
#pragma once

#include "base/map.h"
#include "report/diff/diff.h"

enum {
    SPAN_TEXT_SIZE = 48,
};

const char *change_label(enum change_kind kind);
const char *diff_verdict_name(enum verdict verdict);

/* Such as 12, 3-5 where runs differ, or 7+ for a lower bound. */
const char *format_span(const struct observation *observation, char text[SPAN_TEXT_SIZE]);

/* The symbol of either side, preferring AFTER, or else the made-up name. It is mangled. */
const char *changed_function_name(const struct diff *diff, const struct changed_function *function);

/* The demangled name, passed through `escape`. */
void changed_function_write_name(FILE *out, const struct diff *diff,
                                 const struct changed_function *function,
                                 void (*escape)(FILE *, const char *));

const char *diff_module_path(const struct diff_module *module);

/* Such as "2 lost, 1 gained". */
void changed_function_write_counts(FILE *out, const struct changed_function *function);

/* One sentence each, of plain characters. The second is left out where there is no new code. */
void diff_write_totals(FILE *out, const struct diff *diff);
void diff_write_new_code(FILE *out, const struct diff *diff);
void diff_write_pairing(FILE *out, const struct diff *diff);

struct place {
    uint64_t address;
    const char *file; /* NULL if not known */
    uint32_t line;
};

struct place place_of_block(const struct module *module, uint32_t block);

/* A change of its own, or several of one kind on one source line, or without any. */
struct change_row {
    const struct change *change; /* the first */
    struct place place;
    uint32_t count; /* of this one and those that follow it in the array; 0 for those */
    bool has_current_source;
};

typedef ARRAY(struct change_row) change_rows;

/* One entry for each change, by kind, source line and address. Replaces what `rows` held. */
MUST_CHECK struct error *list_change_rows(const struct diff *diff,
                                          const struct changed_function *function,
                                          change_rows *rows);

/*
 * Whether the source file on disk can stand for a side. A file that both builds name has most
 * likely been edited since the first.
 */
bool has_current_source(const struct diff_module *module, enum side side, uint32_t function_after,
                        const char *file);

/* Source files, read as they are needed. */
struct source_shelf {
    const source_map *map;
    struct map indexes; /* by the address of the path's text */
    ARRAY(struct source_file) files;
};

/* The line without its indentation; "" if it cannot be read. */
MUST_CHECK struct error *source_shelf_line(struct source_shelf *shelf, struct place place,
                                           const char **text);
void source_shelf_free(struct source_shelf *shelf);
