/* Planting the hooks of record/hook_sites.h, and passing them. */
#pragma once

#include "record/supervisor.h"

/* Plants those of a placement that is new. One whose byte is not the file's is left out. */
MUST_CHECK struct error *hooks_plant(struct supervisor *supervisor, const struct thread *thread,
                                     struct placement *placement);

/* A file has come that may call more of the C library than those before it. Plants what that needs.
 */
MUST_CHECK struct error *hooks_follow_imports(const struct supervisor *supervisor,
                                              const struct thread *thread);

void hooks_remove(const struct thread *thread, const struct placement *placement);

/* The placement's hook that lies in a range, or NULL. */
const struct hook *hooks_find(const struct placement *placement, uint64_t start, uint64_t end);

/* Changes the registers, which stand at the hook, to have its instruction's effect. */
MUST_CHECK struct error *hooks_pass(struct thread *thread, const struct placement *placement,
                                    const struct hook *hook, struct registers *registers);

/* After the loader's hook: looks for libraries that came or went. */
MUST_CHECK struct error *hooks_follow_loader(struct supervisor *supervisor, struct thread *thread);
