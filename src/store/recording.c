/* Building and freeing recordings. */
#include "store/recording.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/format.h"
#include "store/trace_index.h"

struct error *recording_new(enum mode mode, const char *engine, struct recording **result)
{
    AUTO(recording) recording = NULL;
    TRY(ALLOCATE(recording, 1));
    recording->mode = mode;
    recording->engine = strdup(engine);
    if (!recording->engine)
        return error_no_memory();
    *result = TAKE(recording);
    return NULL;
}

struct error *module_allocate_results(struct module *module, enum mode mode)
{
    uint32_t block_count = module->graph->blocks.count;
    TRY(ALLOCATE(module->states, block_count));
    TRY(ALLOCATE(module->counts, block_count));
    if (mode == MODE_HIT)
        return NULL;
    TRY(ALLOCATE(module->taken, block_count));
    return ALLOCATE(module->not_taken, block_count);
}

static bool text_matches(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

bool module_name_matches(const char *path, const char *glob)
{
    const char *name = path_file_name(path);
    char versioned[NAME_MAX + 3];
    snprintf(versioned, sizeof(versioned), "%s.*", glob);
    return text_matches(glob, name) || (strstr(glob, ".so") && fnmatch(versioned, name, 0) == 0);
}

bool module_matches(const struct module *module, const char *glob)
{
    if (text_matches(glob, module->path) || module_name_matches(module->path, glob))
        return true;
    AUTO_FREE char *resolved = strchr(glob, '/') ? realpath(glob, NULL) : NULL;
    return resolved && strcmp(resolved, module->path) == 0;
}

struct error *recording_choose_modules(const struct recording *recording, const word_array *globs,
                                       id_array *modules, const char **unmatched)
{
    *unmatched = NULL;
    ARRAY_FOR(glob, *globs) {
        bool is_used = false;
        ARRAY_FOR(module, recording->modules)
            is_used = is_used || module_matches(module, *glob);
        if (!is_used && !*unmatched)
            *unmatched = *glob;
    }
    for (uint32_t id = 0; id < recording->modules.count; id++) {
        bool is_chosen = !globs->count;
        ARRAY_FOR(glob, *globs)
            is_chosen = is_chosen || module_matches(&recording->modules.items[id], *glob);
        if (is_chosen)
            TRY(ARRAY_PUSH(*modules, id));
    }
    return NULL;
}

void module_free(struct module *module)
{
    free(module->path);
    graph_free(module->graph);
    free(module->states);
    free(module->counts);
    free(module->taken);
    free(module->not_taken);
    free(module->pairs.items);
    *module = (struct module){0};
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    free(recording->engine);
    free(recording->label);
    source_texts_free(&recording->texts);
    string_array_free(&recording->command);
    ARRAY_FOR(module, recording->modules)
        module_free(module);
    recording_clear_gaps(recording);
    free(recording->modules.items);
    free(recording->crashes.items);
    trace_index_free(recording->trace);
    free(recording);
}

struct error *recording_restore_module(struct recording *recording, const char *path,
                                       const struct identity *identity, struct graph *graph)
{
    CLEANUP(module_free)
    struct module module = {.path = strdup(path), .identity = *identity, .graph = graph};
    if (!module.path)
        return error_no_memory();
    TRY(module_allocate_results(&module, recording->mode));
    TRY(ARRAY_PUSH(recording->modules, module));
    module = (struct module){0};
    return NULL;
}

struct error *recording_add_module(struct recording *recording, const char *path,
                                   const struct identity *identity, struct graph *graph)
{
    TRY(recording_restore_module(recording, path, identity, graph));
    return source_texts_add_module(&recording->texts, &graph->line_table, path);
}

struct error *recording_set_label(struct recording *recording, const char *label)
{
    free(TAKE(recording->label));
    if (!label || !*label)
        return NULL;
    recording->label = strdup(label);
    return recording->label ? NULL : error_no_memory();
}

struct error *recording_add_word(struct recording *recording, const char *word)
{
    if (recording->command.count == RECORDING_MAX_WORDS)
        return error_new(ERROR_LIMIT, "the command has more than %d words", RECORDING_MAX_WORDS);
    return string_array_add(&recording->command, word);
}

struct error *recording_set_command(struct recording *recording, char *const *arguments)
{
    string_array_free(&recording->command);
    for (; *arguments; arguments++)
        TRY(recording_add_word(recording, *arguments));
    return NULL;
}

struct error *recording_add_gap(struct recording *recording, const char *format, ...)
{
    AUTO_FREE char *description = FORMAT_ARGUMENTS(format);
    if (!description)
        return error_no_memory();
    ARRAY_FOR(gap, recording->gaps)
        if (strcmp(gap->description, description) == 0)
            return NULL;
    TRY(ARRAY_RESERVE(recording->gaps, 1));
    recording->gaps.items[recording->gaps.count++].description = TAKE(description);
    return NULL;
}

void recording_clear_gaps(struct recording *recording)
{
    ARRAY_FOR(gap, recording->gaps)
        free(gap->description);
    ARRAY_FREE(recording->gaps);
}

struct module *recording_find_module(const struct recording *recording,
                                     const struct identity *identity)
{
    ARRAY_FOR(module, recording->modules)
        if (identity_compare(&module->identity, identity) == 0)
            return module;
    return NULL;
}

uint64_t recording_count_covered(const struct recording *recording)
{
    uint64_t covered = 0;
    ARRAY_FOR(module, recording->modules)
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            covered += state_is_covered(module->states[block]);
    return covered;
}

const char *const mode_names[] = {"hit", "count", "trace", NULL};

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}
