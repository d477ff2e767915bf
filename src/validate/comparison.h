/* Comparing two runs, and what the parts of a validation share. */
#pragma once

#include <regex.h>
#include <stdatomic.h>

#include "validate/e9patch.h"
#include "validate/noise.h"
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

/* What is compared of a run's results, beyond its ending. A zeroed one has only the streams. */
struct output_rules {
    char *const *files;
    ARRAY(regex_t) ignored_lines;
    /* Over all runs, whether each has matched a line; and after those, whether a line was kept. */
    atomic_bool *has_matched;
};

struct comparison {
    const struct module_pairs *pairs;
    enum mode level;
    const struct noise *noise;
    bool is_repeat; /* both runs are the original's, so every function that differs is noisy */
    const struct recording *recordings[SIDES]; /* judge() fills them in */
    const struct output_rules *outputs;
    const struct observer *observer;
    const struct real_mapping *real_mappings; /* of both files, if one is e9patch's; or NULL */
};

static inline const struct module *comparison_module(const struct comparison *comparison,
                                                     const struct module_pair *pair, enum side side)
{
    return &comparison->recordings[side]->modules.items[pair->modules[side]];
}

static inline bool is_unobserved(const struct module *module, uint32_t block)
{
    return !state_is_observed(module->states[block]);
}

/* module_pairs.c. If `pairs` is made already, only checks that it fits. `map` may be NULL. */
MUST_CHECK struct error *module_pairs_prepare(struct module_pairs *pairs,
                                              const struct recording *const recordings[SIDES],
                                              const struct map_file *map,
                                              const struct validate_options *options);
void module_pairs_free(struct module_pairs *pairs);

/* ignoring.c: flags the original blocks of the functions that are not to be compared. */
MUST_CHECK struct error *ignore_functions(const struct graph *graph, char *const *globs,
                                          struct translation *translation);

/* order.c, counts.c and trampolines.c fill in the finding's divergence and its figures. */
MUST_CHECK struct error *compare_order(const struct comparison *comparison,
                                       struct finding *finding);
MUST_CHECK struct error *compare_counts(const struct comparison *comparison,
                                        struct finding *finding);

MUST_CHECK struct error *compare_trampolines(const struct comparison *comparison,
                                             struct finding *finding);

/* outputs.c */

MUST_CHECK struct error *output_rules_open(const struct validate_options *options,
                                           struct output_rules *rules);
void output_rules_free(struct output_rules *rules);

/* After all runs: tells of expressions that have matched no line, or together every line. */
void output_rules_warn(const struct output_rules *rules, const struct validate_options *options);

/* Records a run, and keeps those of the named files that it wrote. */
MUST_CHECK struct error *trial_record(const struct runner *runner,
                                      const struct record_options *options,
                                      const struct output_rules *rules, struct trial *trial);
void trial_release(struct trial *trial);

/* Adds the outputs that differ, and the symptoms of all results, to the finding. */
MUST_CHECK struct error *compare_results(const struct trial *original, const struct trial *other,
                                         const struct output_rules *rules, struct finding *finding);

/* judge.c */

/* Compares everything and gives the verdict. Replaces what `finding` held. */
MUST_CHECK struct error *judge(struct comparison comparison, const struct trial *original,
                               const struct trial *other, struct finding *finding);
void finding_release(struct finding *finding);

/* Names the gravest of some symptoms. */
const char *symptoms_describe(uint64_t symptoms);

/* Tells whether a block's function is noisy, and if so lists that as left out. */
MUST_CHECK struct error *comparison_leave_out(const struct comparison *comparison, uint32_t module,
                                              uint32_t block, struct finding *finding,
                                              bool *is_noise);

static inline void finding_withdraw(struct finding *finding, const char *reason)
{
    finding->verdict = VALIDATION_INCONCLUSIVE;
    finding->reason = reason;
}

#define REASON_NONDETERMINISTIC "the original differs from itself when it is run again"

/* checked.c: adds what ran to the validation's modules. Of a repeat, only the first run counts. */
MUST_CHECK struct error *tally_checked(const struct module_pairs *pairs,
                                       const struct finding *finding,
                                       struct validation *validation);
void checked_module_free(struct checked_module *module);
