/* The JSON of an analysis alone, which is a recording's less the results. */
#pragma once

#include <stdio.h>

#include "binary/binary.h"
#include "cfg/graph.h"

MUST_CHECK struct error *json_write_analysis(FILE *out, const struct binary *binary,
                                             const struct graph *graph);
