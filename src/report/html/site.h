/* What the writers of the HTML report share. data.js reads what they write. */
#pragma once

#include "report/html/layouts.h"
#include "report/html/page.h"
#include "report/module_view.h"

/* What is known of the code of one source line. */
struct line_mark {
    uint64_t count;  /* the highest of its blocks */
    uint64_t block;  /* the address of the one to show: one that was missed, if there is one */
    uint32_t row;    /* that block's function, in the summary */
    uint32_t states; /* a mask of 1 << enum block_state; 0 for a line without code */
};

struct site_source {
    struct source_file file;
    struct line_mark *marks; /* for each line, from 0 */
};

struct site {
    const char *folder;
    const struct summary *summary;
    const struct whereabouts *whereabouts;
    const struct observer *observer;
    struct layouts layouts;
    struct name_set paths;
    ARRAY(struct site_source) sources; /* for each path */
    uint32_t *chunk_of_row;            /* which data/code-N.js holds each function */
    uint32_t chunk_count;
    bool *module_has_file; /* for each module of the recording */
};

/* Opens data/KIND-NUMBER.js, for one JSON value. */
MUST_CHECK struct error *site_data_open(const struct site *site, const char *kind, uint32_t number,
                                        struct page_file *page);
MUST_CHECK struct error *site_data_finish(struct page_file *page);

/* Removes the files of an earlier report. */
MUST_CHECK struct error *site_data_clear(const struct site *site);

/* Writes each function's blocks and disassembly, and marks their source lines. */
MUST_CHECK struct error *site_write_code(struct site *site);

/* Gives the id of a source, and reads it if it is new. */
MUST_CHECK struct error *site_add_source(struct site *site, const char *path, uint32_t *source);

void site_mark_line(struct site *site, uint32_t source, uint32_t line, uint32_t row,
                    uint32_t block);

MUST_CHECK struct error *site_write_sources(const struct site *site);

/* Writes the JSON that index.html holds. */
MUST_CHECK struct error *site_write_overview(struct site *site, FILE *out);

/* A JSON string. */
void site_write_name(FILE *out, const char *symbol);
