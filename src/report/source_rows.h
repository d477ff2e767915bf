/* A summary's rows of source files and of the functions in them. */
#pragma once

#include "report/summary.h"

/* Fills `files` and, with a filter on sources, `source_functions`, from the selection's lines. */
MUST_CHECK struct error *source_rows_add(struct summary *summary);
