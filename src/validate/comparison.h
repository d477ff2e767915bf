/* Comparing two runs, and what the parts of a validation share. */
#pragma once

#include "validate/translation.h"

struct module_pair {
    uint32_t modules[SIDES];
    struct identity identities[SIDES];
    struct translation *translation;
};

/* Ties the modules of two recordings together. It serves all runs of the same files. */
struct module_pairs {
    ARRAY(struct module_pair) list; /* in the order of the original's modules */
    uint32_t *of_rewritten;         /* for each rewritten module, its pair */
};

struct comparison {
    const struct recording *recordings[SIDES];
    const struct module_pairs *pairs;
    enum mode level;
};

static inline const struct module *comparison_module(const struct comparison *comparison,
                                                     const struct module_pair *pair, enum side side)
{
    return &comparison->recordings[side]->modules.items[pair->modules[side]];
}

static inline bool is_unobserved(const struct module *module, uint32_t block)
{
    return module->states[block] == STATE_UNKNOWN || module->states[block] == STATE_EXCLUDED;
}

/* validate.c: fills in the path of each of the validation's inputs. */
MUST_CHECK struct error *validation_list_inputs(struct validation *validation, const char *folder);

/* module_pairs.c. If `pairs` is made already, only checks that it fits. `map` may be NULL. */
MUST_CHECK struct error *module_pairs_prepare(struct module_pairs *pairs,
                                              const struct recording *const recordings[SIDES],
                                              const struct map_file *map,
                                              const struct validate_options *options);
void module_pairs_free(struct module_pairs *pairs);

/* ignoring.c: flags the original blocks of the functions that are not to be compared. */
MUST_CHECK struct error *ignore_functions(const struct graph *const graphs[SIDES],
                                          char *const *globs, struct translation *translation);

/* order.c and counts.c fill in the finding's divergence and its figures. */
MUST_CHECK struct error *compare_order(const struct comparison *comparison,
                                       struct finding *finding);
MUST_CHECK struct error *compare_counts(const struct comparison *comparison,
                                        struct finding *finding);

/* outputs.c */

/* Records a run, and keeps those of `files` that it wrote. */
MUST_CHECK struct error *trial_record(const struct runner *runner,
                                      const struct record_options *options, char *const *files,
                                      bool is_displaced, struct trial *trial);
void trial_release(struct trial *trial);

MUST_CHECK struct error *compare_outputs(const struct trial *const trials[SIDES],
                                         char *const *files, struct finding *finding);

/* judge.c */

/* Compares everything and gives the verdict. Replaces what `finding` held. */
MUST_CHECK struct error *judge(const struct trial *const trials[SIDES],
                               const struct module_pairs *pairs, enum mode level,
                               char *const *files, struct finding *finding);

/* If two runs of the original differ, makes their finding inconclusive and returns true. */
bool judge_repeat(struct finding *finding, const char *reason);

#define REASON_NONDETERMINISTIC "the original differs from itself when it is run again"

/* checked.c: adds what ran to the validation's modules. Of a repeat, only the first run counts. */
MUST_CHECK struct error *tally_checked(const struct module_pairs *pairs,
                                       const struct finding *finding,
                                       struct validation *validation);
void checked_module_free(struct checked_module *module);
