/* Tells recordings from programs, and validates recordings. The parts are in validate/. */
#include "validate/validate.h"

#include <elf.h>
#include <fcntl.h>

#include "base/inputs.h"
#include "store/load.h"
#include "validate/rounds.h"

void validation_free(struct validation *validation)
{
    if (!validation)
        return;
    FOR_SIDES(side)
        trial_release(&validation->trials[side]);
    ARRAY_FREE(validation->finding.outputs);
    ARRAY_FOR(input, validation->inputs)
        free(input->path);
    ARRAY_FREE(validation->inputs);
    ARRAY_FOR(module, validation->modules)
        checked_module_free(module);
    ARRAY_FREE(validation->modules);
    free(validation);
}

struct error *validation_list_inputs(struct validation *validation, const char *folder)
{
    CLEANUP(string_array_free) string_array paths = {0};
    TRY(inputs_list(folder, &paths));
    TRY(ARRAY_RESERVE(validation->inputs, paths.count));
    ARRAY_FOR(path, paths)
        validation->inputs.items[validation->inputs.count++] =
            (struct input_verdict){.path = TAKE(*path)};
    return NULL;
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

static struct error *compare_loaded(const struct validate_options *options,
                                    const struct map_file *map, bool is_repeat,
                                    struct validation *validation)
{
    const struct trial *trials[SIDES] = {&validation->trials[BEFORE], &validation->trials[AFTER]};
    const struct recording *recordings[SIDES] = {trials[BEFORE]->run.recording,
                                                 trials[AFTER]->run.recording};
    CLEANUP(module_pairs_free) struct module_pairs pairs = {0};
    TRY(module_pairs_prepare(&pairs, recordings, map, options));
    ARRAY_FOR(pair, pairs.list)
        if (is_repeat && identity_compare(&pair->identities[BEFORE], &pair->identities[AFTER]))
            return error_new(ERROR_INVALID, "%s is not a recording of the same files as %s",
                             options->repeat, options->paths[BEFORE]);
    TRY(judge(trials, &pairs, validation->level, NULL, &validation->finding));
    if (is_repeat && !judge_repeat(&validation->finding, REASON_NONDETERMINISTIC))
        return NULL;
    return tally_checked(&pairs, &validation->finding, validation);
}

static struct error *validate_recordings(const struct validate_options *options,
                                         const struct map_file *map, struct validation *validation)
{
    if ((options->arguments && options->arguments[0]) || (options->files && options->files[0]) ||
        options->inputs || options->setup || options->seconds || options->engine)
        return error_new(ERROR_INVALID, "recordings are not run, so they take no arguments, and no "
                                        "--inputs, --file, --setup, --timeout or --engine");
    validation->level = options->has_level ? options->level : MODE_TRACE;
    struct trial *other = &validation->trials[AFTER];
    TRY(load(options->paths[BEFORE], options, validation, &validation->trials[BEFORE]));
    TRY(load(options->paths[AFTER], options, validation, other));
    if (options->repeat) {
        validation->was_repeated = true;
        TRY(load(options->repeat, options, validation, other));
        TRY(compare_loaded(options, NULL, true, validation));
        if (validation->finding.is_repeat)
            return NULL;
        TRY(load(options->paths[AFTER], options, validation, other));
    }
    return compare_loaded(options, map, false, validation);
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
