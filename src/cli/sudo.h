/* Who is behind sudo. */
#pragma once

#include "record/record.h"

/* The user who ran us through sudo, or NULL. */
const struct trace_user *sudo_user(void);
