/* What all HTML output shares: its folder, the frame of a page, and the style in page.css. */
#pragma once

#include <stdio.h>

#include "base/file.h"

/* A file that appears only when it is finished. A zeroed one is closed. */
struct page_file {
    FILE *out;
    struct output_file file;
};

/* Makes the folder and its parents. Refuses one with an index.html that ucov did not write. */
MUST_CHECK struct error *page_prepare_folder(const char *folder);

MUST_CHECK struct error *page_file_open(const char *folder, const char *name,
                                        struct page_file *page);
MUST_CHECK struct error *page_file_finish(struct page_file *page);
void page_file_close(struct page_file *page);

/* Writes all up to and including <body>. `style` is more CSS. The page can reach no network. */
void page_begin(FILE *out, const char *title, const char *style);

/* `scripts` ends with NULL. They run after dom.js, which has helpers for building elements. */
void page_end(FILE *out, const char *const *scripts);
