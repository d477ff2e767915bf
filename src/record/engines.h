/* The engines of a supervisor. A mapping goes to the first that can arm it. */
#pragma once

#include "record/supervisor.h"

/* Lists them, opens the first that works here, and has the modules planned for that. */
MUST_CHECK struct error *engines_choose(struct supervisor *supervisor);

/* Opens one, unless it is open. One that has failed is not tried again. */
MUST_CHECK struct error *engines_open(struct supervisor *supervisor, struct engine_slot *slot);

/* The one that mappings go to, unless there is a reason against it. */
struct engine_slot *engines_first(struct supervisor *supervisor);

/* A program starts. Returns whether detours would serve it better than the first engine. */
bool engines_note_start(struct supervisor *supervisor, struct start_rate *starts);

/* Whether an engine is one to try for a mapping in this space. */
bool engines_may_serve(const struct supervisor *supervisor, const struct engine *engine,
                       const struct space *space);

void engines_close(struct supervisor *supervisor);
