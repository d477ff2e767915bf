/* The engines of a supervisor. A mapping goes to the first that can arm it. */
#pragma once

#include "record/supervisor.h"

/* Lists them, opens the first that works here, and has the modules planned for that. */
MUST_CHECK struct error *engines_choose(struct supervisor *supervisor);

/* Opens one, unless it is open. One that has failed is not tried again. */
MUST_CHECK struct error *engines_open(struct supervisor *supervisor, struct engine_slot *slot);

void engines_close(struct supervisor *supervisor);
