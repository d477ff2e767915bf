/* What the writers of the HTML report share. data.js reads what they write. */
#pragma once

#include "base/json.h"
#include "report/html/page.h"
#include "report/module_view.h"
#include "report/summary.h"

/* A call of, or a jump to, a function that has a page. */
struct site_caller {
    uint32_t row; /* of the function that is called */
    uint32_t module, block;
};

struct site_module {
    /* For each function: its row in the summary, or NO_ID. A PLT stub has that of its target. */
    uint32_t *rows;
    bool has_file;
};

struct html_site {
    const char *folder;
    const struct summary *summary;
    const struct whereabouts *whereabouts;
    const struct observer *observer;
    uint64_t stamp;        /* tells this report's data files from those of another */
    struct name_set paths; /* of sources: the summary's files, and then those that code names */
    struct site_module *modules;       /* for each module of the recording */
    ARRAY(struct site_caller) callers; /* by row */
    uint32_t *chunk_of_row;            /* which data/code-N.js holds each function */
    uint32_t chunk_count;
    uint32_t missing_files; /* of modules */
};

/* One file under data/, which holds one JSON value. A zeroed one is closed. */
struct site_data {
    struct page_file page;
    struct json json;
};

/* Opens data/KIND-NUMBER.js. */
MUST_CHECK struct error *site_data_open(const struct html_site *site, const char *kind,
                                        uint32_t number, struct site_data *data);
MUST_CHECK struct error *site_data_finish(struct site_data *data);
void site_data_close(struct site_data *data);

/* Removes the files of an earlier report. */
MUST_CHECK struct error *site_data_clear(const struct html_site *site);

/* Fills `modules` and `callers`. */
MUST_CHECK struct error *site_link_functions(struct html_site *site);

/* Writes each function's blocks and disassembly. */
MUST_CHECK struct error *site_write_code(struct html_site *site);

MUST_CHECK struct error *site_write_sources(struct html_site *site);

/* Writes the JSON that index.html holds. */
void site_write_overview(const struct html_site *site, FILE *out);

/* Demangled, as an item of an array. */
void site_write_name(struct json *json, const char *symbol);

/* As an item of an array; null for NO_ID. */
void site_write_id(struct json *json, uint32_t id);
