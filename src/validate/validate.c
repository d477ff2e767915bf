/* Tells recordings from programs, and validates recordings. The parts are in validate/. */
#include "validate/validate.h"

#include <elf.h>
#include <fcntl.h>

#include "store/load.h"
#include "validate/inputs.h"

void validation_free(struct validation *validation)
{
    if (!validation)
        return;
    FOR_SIDES(side)
        trial_release(&validation->trials[side]);
    finding_release(&validation->finding);
    ARRAY_FOR(input, validation->inputs)
        free(input->path);
    ARRAY_FREE(validation->inputs);
    ARRAY_FOR(module, validation->modules)
        checked_module_free(module);
    ARRAY_FREE(validation->modules);
    free(validation);
}

static struct error *is_program(const char *path, bool *result)
{
    char start[SELFMAG] = "";
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || read(file, start, sizeof(start)) < 0)
        return error_errno("cannot read %s", path);
    *result = memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, "#!", 2) == 0;
    return NULL;
}

/* Lowers the level to what the recording holds, unless one was asked for. */
static struct error *load(const char *path, const struct validate_options *options,
                          struct validation *validation, struct trial *trial)
{
    trial_release(trial);
    TRY(recording_load(path, &trial->run.recording));
    enum mode mode = trial->run.recording->mode;
    if (mode < validation->level && options->has_level)
        return error_new(ERROR_INVALID,
                         "%s was recorded in %s mode, which is too little for that --level. "
                         "Record with --mode %s",
                         path, mode_name(mode), mode_name(validation->level));
    if (mode < validation->level)
        validation->level = mode;
    return NULL;
}

/* The first trial is the original's, and the second is loaded from `path`. */
static struct error *compare_with(const char *path, const struct validate_options *options,
                                  const struct map_file *map, struct noise *noise,
                                  struct validation *validation)
{
    struct trial *trials = validation->trials;
    struct finding *finding = &validation->finding;
    TRY(load(path, options, validation, &trials[AFTER]));
    const struct recording *recordings[SIDES] = {trials[BEFORE].run.recording,
                                                 trials[AFTER].run.recording};
    bool is_repeat = path == options->repeat;
    CLEANUP(module_pairs_free) struct module_pairs pairs = {0};
    TRY(module_pairs_prepare(&pairs, recordings, is_repeat ? NULL : map, options));
    ARRAY_FOR(pair, pairs.list)
        if (is_repeat && identity_compare(&pair->identities[BEFORE], &pair->identities[AFTER]))
            return error_new(ERROR_INVALID, "%s is not a recording of the same files as %s",
                             options->repeat, options->paths[BEFORE]);
    struct comparison comparison = {&pairs, validation->level, noise, .is_repeat = is_repeat,
                                    .observer = options->observer};
    TRY(judge(comparison, &trials[BEFORE], &trials[AFTER], finding));
    if (is_repeat && !finding->symptoms)
        return noise_learn(noise, finding);
    if (is_repeat) {
        finding_withdraw(finding, REASON_NONDETERMINISTIC);
    } else if (finding->divergence.exists && recordings[BEFORE]->trace &&
               noise_has_unwound(recordings[BEFORE])) {
        TRY(noise_learn_unwinders(noise, recordings[BEFORE]));
        TRY(judge(comparison, &trials[BEFORE], &trials[AFTER], finding));
    }
    return tally_checked(&pairs, finding, validation);
}

static bool has_any(char *const *list)
{
    return list && *list;
}

static struct error *validate_recordings(const struct validate_options *options,
                                         const struct map_file *map, struct validation *validation)
{
    if (has_any(options->arguments) || has_any(options->files) || has_any(options->ignored_lines) ||
        options->inputs || options->setup || options->seconds || options->engine ||
        options->is_live)
        return error_new(ERROR_INVALID,
                         "recordings are not run, so they take no arguments, and no --inputs, "
                         "--file, --ignore-output, --setup, --timeout, --no-replay or --engine");
    AUTO_FREE struct noise noise = {0};
    validation->level = options->has_level ? options->level : MODE_TRACE;
    TRY(load(options->paths[BEFORE], options, validation, &validation->trials[BEFORE]));
    if (options->repeat) {
        /* The weakest of the three decides the level. */
        TRY(load(options->paths[AFTER], options, validation, &validation->trials[AFTER]));
        validation->was_repeated = true;
        TRY(compare_with(options->repeat, options, map, &noise, validation));
        if (validation->finding.symptoms)
            return NULL;
    }
    return compare_with(options->paths[AFTER], options, map, &noise, validation);
}

static void map_file_free(struct map_file *file)
{
    ARRAY_FREE(file->pairs);
}

struct error *validate(const struct validate_options *options, struct validation **result)
{
    bool are_programs[SIDES] = {false, false};
    FOR_SIDES(side)
        TRY(is_program(options->paths[side], &are_programs[side]));
    if (are_programs[BEFORE] != are_programs[AFTER])
        return error_new(ERROR_INVALID,
                         "%s is a program but %s is not. Give two programs, two libraries or two "
                         "recordings",
                         options->paths[are_programs[AFTER]], options->paths[are_programs[BEFORE]]);
    if (are_programs[BEFORE] && options->repeat)
        return error_new(ERROR_INVALID,
                         "--repeat is for recordings: a program is run again anyway");
    CLEANUP(map_file_free) struct map_file map = {0};
    if (options->map)
        TRY(map_file_read(options->map, &map));
    AUTO(validation) validation = NULL;
    TRY(ALLOCATE(validation, 1));
    TRY((are_programs[BEFORE] ? validate_by_running : validate_recordings)(
        options, options->map ? &map : NULL, validation));
    *result = TAKE(validation);
    return NULL;
}
