/* Who is behind sudo. */
#pragma once

#include "record/record.h"

/* The user who ran us through sudo, or NULL. */
const struct launch_user *sudo_user(void);
