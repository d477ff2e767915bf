/* Writing the result of a validation. */
#pragma once

#include "binary/locate.h"
#include "binary/source.h"
#include "report/call_stack.h"
#include "report/terminal.h"
#include "validate/validate.h"

/* Disassembles the recorded files if they are still there. `sources` may be NULL. */
MUST_CHECK struct error *validation_write_text(const struct terminal *terminal,
                                               const struct validation *validation,
                                               const source_map *sources);

MUST_CHECK struct error *validation_write_json(FILE *out, const struct validation *validation);

/* divergence.c: the part of the text that shows blocks. */
MUST_CHECK struct error *finding_write_blocks(const struct terminal *terminal,
                                              const struct finding *finding, enum mode level,
                                              const source_map *sources);

/* wording.c: what both forms share. */

extern const char *const validation_verdict_names[VALIDATION_VERDICTS];
extern const char *const level_names[]; /* by enum mode, and ends with NULL */

const char *side_name(const struct finding *finding, enum side side);

/* For a step that is no block, such as "ended: exit status 1". */
void format_step(char text[2 * FIGURE_SIZE], const struct validation_step *step);

/* The original's stack at the last common block; empty without order. */
MUST_CHECK struct error *finding_call_stack(const struct finding *finding,
                                            call_frame_array *frames);

static inline const struct module *finding_module(const struct finding *finding, enum side side,
                                                  uint32_t module)
{
    return &finding->recordings[side]->modules.items[module];
}

/* The level whose form the finding's divergence has, if the validation's is `level`. */
static inline enum mode finding_level(const struct finding *finding, enum mode level)
{
    return finding->was_read ? MODE_TRACE : finding->is_of_totals ? MODE_COUNT : level;
}
