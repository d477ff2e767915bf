/* Writing the result of a cross-check. */
#pragma once

#include <stdio.h>

#include "crosscheck/crosscheck.h"

void crosscheck_write_text(const struct crosscheck *check, FILE *out);
void crosscheck_write_json(const struct crosscheck *check, FILE *out);
