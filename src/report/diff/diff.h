/* The forms in which a diff is shown. */
#pragma once

#include <stdio.h>

#include "diff/diff.h"

/* A diff needs neither binaries nor sources. Where they are found, they add code and its text. */
MUST_CHECK struct error *diff_write_text(FILE *out, const struct diff *diff, bool has_colour);

/* Stays within the size of a pull request's comment. */
MUST_CHECK struct error *diff_write_markdown(FILE *out, const struct diff *diff);

/* `has_pairs` adds every pair of blocks, changed or not. */
void diff_write_json(FILE *out, const struct diff *diff, bool has_pairs);

/* Writes index.html into `folder`, which is created if need be. */
MUST_CHECK struct error *diff_write_html(const char *folder, const struct diff *diff);
