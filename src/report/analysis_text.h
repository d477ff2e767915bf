/* What the analysis of a binary found, for people: totals, and a table by function. */
#pragma once

#include <stdio.h>

#include "binary/binary.h"
#include "cfg/graph.h"

void analysis_write_summary(FILE *out, const struct binary *binary, const struct graph *graph);

/* The functions, then the places where the analysis is in doubt. */
MUST_CHECK struct error *analysis_write_tables(FILE *out, const struct graph *graph);
