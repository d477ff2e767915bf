/* A line table as the bytes that a recording keeps. docs/formats.md describes them. */
#pragma once

#include "binary/lines.h"

MUST_CHECK struct error *line_table_encode(const struct line_table *table, struct buffer *bytes);

/* Checks every id, and the order of rows and instances. Bad bytes give ERROR_FORMAT. */
MUST_CHECK struct error *line_table_decode(const struct buffer *bytes, struct line_table **result);

/* The same for only the files, which takes next to no time. */
MUST_CHECK struct error *line_table_decode_files(const struct buffer *bytes,
                                                 struct line_table **result);
