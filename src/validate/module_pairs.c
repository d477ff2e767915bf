/* Pairs the modules of two recordings, and picks the means of mapping each pair. */
#include "binary/locate.h"
#include "match/modules.h"
#include "validate/comparison.h"

void module_pairs_free(struct module_pairs *pairs)
{
    ARRAY_FOR(pair, pairs->list)
        translation_free(pair->translation);
    ARRAY_FREE(pairs->list);
    free(pairs->of_rewritten);
    pairs->of_rewritten = NULL;
}

/* Both recordings have as many modules. Those that no rule pairs go by the order of recording. */
static struct error *pair_modules(struct module_pairs *pairs,
                                  const struct recording *const recordings[SIDES])
{
    AUTO_FREE module_list originals = {0}, others = {0};
    AUTO_FREE matched_modules_array matches = {0};
    uint32_t count = recordings[BEFORE]->modules.count;
    for (uint32_t id = 0; id < count; id++) {
        TRY(ARRAY_PUSH(originals, &recordings[BEFORE]->modules.items[id]));
        TRY(ARRAY_PUSH(others, &recordings[AFTER]->modules.items[id]));
        TRY(ARRAY_PUSH(pairs->list, (struct module_pair){0}));
    }
    TRY(match_modules(&originals, &others, &matches));
    TRY(ALLOCATE(pairs->of_rewritten, count));
    uint32_t unpaired = matches.count - count;
    for (uint32_t index = 0; index < count; index++) {
        struct matched_modules matched = matches.items[index];
        if (!matched.of[AFTER])
            matched.of[AFTER] = matches.items[index + unpaired].of[AFTER];
        struct module_pair pair = {0};
        FOR_SIDES(side) {
            pair.modules[side] = (uint32_t)(matched.of[side] - recordings[side]->modules.items);
            pair.identities[side] = matched.of[side]->identity;
        }
        pairs->list.items[pair.modules[BEFORE]] = pair;
        pairs->of_rewritten[pair.modules[AFTER]] = pair.modules[BEFORE];
    }
    return NULL;
}

static bool was_rewritten(const struct module_pair *pair)
{
    return identity_compare(&pair->identities[BEFORE], &pair->identities[AFTER]) != 0;
}

static struct error *translate(struct module_pair *pair,
                               const struct recording *const recordings[SIDES],
                               const struct map_file *file, const struct observer *observer)
{
    const struct module *modules[SIDES];
    const struct graph *graphs[SIDES];
    FOR_SIDES(side) {
        modules[side] = &recordings[side]->modules.items[pair->modules[side]];
        graphs[side] = modules[side]->graph;
    }
    AUTO(binary) original = NULL;
    AUTO(binary) rewritten = NULL;
    struct error *error = NULL;
    if (file)
        TRY(map_file_check(file, graphs));
    if (was_rewritten(pair))
        error =
            binary_locate(modules[BEFORE]->path, &modules[BEFORE]->identity, NULL, &original)
                ?: binary_locate(modules[AFTER]->path, &modules[AFTER]->identity, NULL, &rewritten);
    const struct binary *both[SIDES] = {original, rewritten}, **binaries = rewritten ? both : NULL;
    AUTO_FREE address_map map = {0};
    if (binaries && !file)
        error = address_map_from_bolt(binaries, graphs[BEFORE], &map);
    if (error && error->code == ERROR_NO_MEMORY)
        return error;
    if (error && !file)
        observer_notice(observer, "mapping %s by its code alone: %s", modules[AFTER]->path,
                        error->message);
    error_free(error);
    return translation_new(graphs, binaries, file ? &file->pairs : &map,
                           file ? MEANS_FILE : MEANS_BOLT, &pair->translation);
}

/* A layout copy has further blocks at its end. */
static struct error *check_unchanged(const struct module_pairs *pairs,
                                     const struct recording *const recordings[SIDES])
{
    ARRAY_FOR(pair, pairs->list) {
        FOR_SIDES(side) {
            const struct module *module = &recordings[side]->modules.items[pair->modules[side]];
            if (identity_compare(&module->identity, &pair->identities[side]) ||
                module->graph->blocks.count < pair->translation->block_counts[side])
                return error_new(ERROR_INVALID, "%s changed between two runs", module->path);
        }
    }
    return NULL;
}

struct error *module_pairs_prepare(struct module_pairs *pairs,
                                   const struct recording *const recordings[SIDES],
                                   const struct map_file *map,
                                   const struct validate_options *options)
{
    uint32_t count = recordings[BEFORE]->modules.count, rewritten = 0;
    if (recordings[AFTER]->modules.count != count ||
        (pairs->of_rewritten && pairs->list.count != count))
        return error_new(ERROR_INVALID,
                         "one recording has %u modules and the other %u. Record the same ones",
                         count, recordings[AFTER]->modules.count);
    if (pairs->of_rewritten)
        return check_unchanged(pairs, recordings);
    TRY(pair_modules(pairs, recordings));
    ARRAY_FOR(pair, pairs->list)
        rewritten += was_rewritten(pair);
    if (map && rewritten > 1)
        return error_new(ERROR_INVALID, "--map describes one module, but %u were rewritten",
                         rewritten);
    ARRAY_FOR(pair, pairs->list) {
        TRY(translate(pair, recordings, was_rewritten(pair) || count == 1 ? map : NULL,
                      options->observer));
        TRY(ignore_functions(recordings[BEFORE]->modules.items[pair->modules[BEFORE]].graph,
                             options->ignored, pair->translation));
    }
    return NULL;
}
