/*
 * The runs that give one input its verdict. Both files run once, and if they agree, that is all.
 * Otherwise each step below looks for one cause other than a fault, until none is left:
 *
 *   slowness  the rewritten program hangs only while it is traced. It runs nearly untraced.
 *   layout    the path depends on where things lie. Copies with one layout and one name run.
 *   chance    the original differs from itself. Both run again and again (repeats.c).
 *   state     only the first run differed, by what it left behind. It runs on (first_run.c).
 *   detours   ucov's own code disturbed a run. Both run without it (confirm.c).
 */
#pragma once

#include <pthread.h>

#include "validate/comparison.h"
#include "validate/target.h"

#define SWAP(left, right)                                                                          \
    do {                                                                                           \
        __auto_type swapped_ = (left);                                                             \
        (left) = (right);                                                                          \
        (right) = swapped_;                                                                        \
    } while (0)

/* What all rounds share. Only a round that is played alone changes it. */
struct subject {
    const struct validate_options *options;
    const struct map_file *map;
    enum mode level;
    enum engine_choice engine; /* after a fallback to ptrace, that one */
    sigset_t signal_mask;      /* the caller's, for the commands */
    struct runner *runner;
    struct target target;
    struct output_rules outputs;
    struct module_pairs pairs[SIDES]; /* of the original with itself, and with the rewritten file */
    bool has_tried_copies;
};

/* The caller has set the first four. */
MUST_CHECK struct error *subject_open(struct subject *subject);
void subject_release(struct subject *subject);

struct round {
    struct subject *subject;
    const struct observer *observer;
    struct runner *runner;
    struct command command;
    enum engine_choice engine;
    double seconds;     /* the limit of a run */
    bool ends_untraced; /* the rewritten program, although it has reached that limit */
    bool uses_copies;
    bool compares_totals; /* although the runs have an order */
    struct noise noise;
    struct trial trials[SIDES];
    struct finding finding; /* of those two */
    struct trial first;     /* of the original, once copies have taken the place of the files */

    uint64_t may_follow_name; /* symptoms that the files' paths could cause, as no copy could run */

    /* The symptoms that prove nothing, as the original shows them too, and why it does. */
    uint64_t excused;
    const char *excuse;
    struct trial repeat;      /* a run of the original that showed them, if there is one */
    struct finding variation; /* of that and the first */
    bool has_seen_chance;
};

/* The caller then opens the command and gives the runner its input. */
MUST_CHECK struct error *round_open(struct subject *subject, const struct observer *observer,
                                    struct round *round);
MUST_CHECK struct error *round_play(struct round *round);

/* Where the original's own variation is the reason for the verdict, makes that the finding. */
void round_show_variation(struct round *round);

/* If chance has left the round without a verdict, tells the finding what was not replayed. */
void round_note_unreplayed(struct round *round);
void round_release(struct round *round);

/* How one run is made. round_plan() gives the usual way. */
struct run_plan {
    enum side side;
    enum mode mode;
    enum engine_choice engine;
    double seconds;
    bool uses_copy;
    bool is_live;      /* without the replay */
    bool is_displaced; /* with the system's address randomisation */
};

struct run_plan round_plan(const struct round *round, enum side side);

/* The limit for a rewritten program that has hung once already. */
double round_short_limit(const struct round *round);

MUST_CHECK struct error *round_record(struct round *round, struct run_plan plan,
                                      struct trial *trial);

/* Compares a run of `side` with one of the original, leaving out the noise that is known. */
MUST_CHECK struct error *round_judge(const struct round *round, const struct trial *original,
                                     enum side side, const struct trial *other,
                                     struct finding *finding);

MUST_CHECK struct error *round_rule_out_chance(struct round *round);

/* Where noise has hidden the order, how often each block ran may still repeat, and differ. */
MUST_CHECK struct error *round_compare_totals(struct round *round);
MUST_CHECK struct error *round_rule_out_state(struct round *round);
MUST_CHECK struct error *round_rule_out_detours(struct round *round);
