/* Plays a round for each input, on all cores where that is safe, and keeps the worst. */
#include "validate/inputs.h"

#include <fcntl.h>

#include "base/inputs.h"
#include "base/parallel.h"
#include "validate/round.h"

struct tournament {
    struct subject subject;
    struct validation *validation;
    pthread_mutex_t lock; /* of the validation */
    uint32_t shown;       /* the input whose finding the validation has */
};

static void tournament_free(struct tournament *tournament)
{
    if (tournament->subject.options->guard)
        tournament->subject.options->guard(NULL);
    subject_release(&tournament->subject);
}

/* Hands the round's finding and its runs to the validation, unless that has an earlier as bad. */
static struct error *take_result(struct tournament *tournament, uint32_t index, struct round *round)
{
    struct validation *validation = tournament->validation;
    struct input_verdict *input =
        validation->inputs.count ? &validation->inputs.items[index] : NULL;
    TRY(tally_checked(&tournament->subject.pairs[AFTER], &round->finding, validation));
    round_show_variation(round);
    round_note_unreplayed(round);
    if (input) {
        input->verdict = round->finding.verdict;
        input->reason = round->finding.reason;
        input->is_done = true;
    }
    if (index && (COMPARE(round->finding.verdict, validation->finding.verdict)
                      ?: COMPARE(tournament->shown, index)) < 0)
        return NULL;
    tournament->shown = index;
    validation->input = input ? input->path : NULL;
    SWAP(validation->finding, round->finding);
    FOR_SIDES(side)
        SWAP(validation->trials[side], round->trials[side]);
    return NULL;
}

static struct error *give_input(struct round *round, const char *path)
{
    TRY(command_open(&round->subject->target, round->runner, path, &round->command));
    if (!path)
        return runner_take_input(round->runner, STDIN_FILENO);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_errno("cannot open %s", path);
    return inputs_are_named(round->subject->options->arguments)
               ? NULL
               : runner_take_input(round->runner, file);
}

/* Runs that meet, as in a file that they all write, look like noise. They get another turn alone.
 */
static struct error *play(struct tournament *tournament, uint32_t index, bool is_alone)
{
    struct subject *subject = &tournament->subject;
    const struct validation *validation = tournament->validation;
    CLEANUP(round_release) struct round round = {0};
    TRY(round_open(subject, is_alone ? subject->options->observer : NULL, &round));
    TRY(give_input(&round, validation->inputs.count ? validation->inputs.items[index].path : NULL));
    TRY(round_play(&round));
    if (!is_alone && (round.finding.verdict == VALIDATION_INCONCLUSIVE || round.has_seen_chance))
        return NULL;
    if (is_alone)
        subject->engine = round.engine;
    pthread_mutex_lock(&tournament->lock);
    struct error *error = take_result(tournament, index, &round);
    pthread_mutex_unlock(&tournament->lock);
    return error;
}

static struct error *play_in_company(void *tournament, uint32_t piece)
{
    return play(tournament, piece + 1, false);
}

static struct error *list_inputs(struct validation *validation, const char *folder)
{
    CLEANUP(string_array_free) string_array paths = {0};
    TRY(inputs_list(folder, &paths));
    TRY(ARRAY_RESERVE(validation->inputs, paths.count));
    ARRAY_FOR(path, paths)
        validation->inputs.items[validation->inputs.count++] =
            (struct input_verdict){.path = TAKE(*path)};
    return NULL;
}

/* The first round has analysed and mapped the files. The others change nothing that they share. */
static struct error *play_further_inputs(struct tournament *tournament)
{
    const struct validate_options *options = tournament->subject.options;
    const __auto_type inputs = &tournament->validation->inputs;
    bool shares_files = options->setup || (options->files && *options->files);
    if (!shares_files && inputs->count > 2 && parallel_thread_count() > 1)
        TRY(parallel_for(inputs->count - 1, play_in_company, tournament, options->observer,
                         "validating"));
    for (uint32_t index = 1; index < inputs->count; index++) {
        if (!inputs->items[index].is_done)
            TRY(play(tournament, index, true));
        observer_progress(options->observer, "validating", index + 1, inputs->count);
    }
    return NULL;
}

struct error *validate_by_running(const struct validate_options *options,
                                  const struct map_file *map, struct validation *validation)
{
    validation->level = options->has_level ? options->level : MODE_TRACE;
    validation->was_repeated = true;
    CLEANUP(tournament_free)
    struct tournament tournament = {
        .subject = {options, map, validation->level, .engine = options->engine},
        .validation = validation,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    TRY(subject_open(&tournament.subject));
    if (options->inputs)
        TRY(list_inputs(validation, options->inputs));
    TRY(play(&tournament, 0, true));
    TRY(play_further_inputs(&tournament));
    output_rules_warn(&tournament.subject.outputs, options);
    return NULL;
}
