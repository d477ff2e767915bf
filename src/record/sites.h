/*
 * Writing the breakpoint bytes of a module's sites, for every engine: a uprobe is disarmed, and
 * armed again, by the same writes as a breakpoint. A byte is changed only if it is what the file
 * has, or a breakpoint.
 */
#pragma once

#include "record/target.h"

/*
 * `code` is what a process has at the addresses from `start` on. Gives it the breakpoints that it
 * should have, or none unless `is_armed`. A site whose instruction was changed gets none.
 */
void sites_mark(struct probed_module *module, uint64_t start, uint8_t *code, size_t size,
                bool is_armed);

/* memory_update() that spares what the program has turned into data, by mapping memory over it. */
MUST_CHECK struct error *sites_update(struct memory memory, uint64_t start, const uint8_t *present,
                                      uint8_t *wanted, size_t size);

/* sites_mark() in a placement's memory. */
MUST_CHECK struct error *sites_write(struct memory memory, struct placement *placement,
                                     bool is_armed);

/* Marks the sites whose instructions the program has overwritten as unarmed. */
void sites_find_patched(struct memory memory, const struct placement *placement);

/* Whether the placement has a breakpoint that is not the file's, before we put any there. */
bool sites_has_foreign_breakpoint(struct memory memory, const struct placement *placement);

/* Each does nothing to a site outside the placement. */
MUST_CHECK struct error *sites_disarm(struct memory memory, const struct placement *placement,
                                      uint32_t site);
MUST_CHECK struct error *sites_rearm(struct memory memory, const struct placement *placement,
                                     uint32_t site);

/*
 * Disarms the site that a process, which runs, had at `pointer` a while ago. Other code may lie
 * there by now, so the bytes around it must be the module's. Returns false if it cannot write.
 */
bool sites_disarm_late(struct memory memory, const struct probed_module *module, uint32_t site,
                       uint64_t pointer);

/* Disarms the sites that were retired since the thread's space last did so. */
MUST_CHECK struct error *sites_catch_up(const struct thread *thread);
