/* The JSON of an analysis alone, which is a recording's less the results. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "binary/binary.h"
#include "store/recording.h"

MUST_CHECK struct error *json_write_analysis(FILE *out, const struct binary *binary,
                                             const struct graph *graph);

/* Adds to an open object what was recorded and how: mode, engine, label, command and gaps. */
void json_write_run(struct json *json, const struct recording *recording);
