/* The part of a diff's page that shows source lines. */
#pragma once

#include <stdio.h>

#include "report/diff/source_shelf.h"

/* A list of the changed passages, and each with its lines among their neighbours. */
MUST_CHECK struct error *diff_write_html_lines(FILE *out, struct source_shelf *sources);

/* The class in page.css, and the words, for a verdict. */
const char *verdict_class(enum diff_verdict verdict);
const char *verdict_words(enum diff_verdict verdict);
