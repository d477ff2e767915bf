/* Pairs the modules of two recordings, and picks the means of mapping each pair. */
#include "base/file.h"
#include "binary/locate.h"
#include "validate/comparison.h"

enum likeness {
    SAME_IDENTITY,
    SAME_NAME,
    LEFT_OVER,
    LIKENESSES,
};

void module_pairs_free(struct module_pairs *pairs)
{
    ARRAY_FOR(pair, pairs->list)
        translation_free(pair->translation);
    ARRAY_FREE(pairs->list);
    free(pairs->of_rewritten);
    pairs->of_rewritten = NULL;
}

static bool are_alike(const struct module *left, const struct module *right, enum likeness likeness)
{
    if (likeness == SAME_IDENTITY)
        return identity_compare(&left->identity, &right->identity) == 0;
    return likeness == LEFT_OVER ||
           strcmp(path_file_name(left->path), path_file_name(right->path)) == 0;
}

static struct error *pair_modules(struct module_pairs *pairs,
                                  const struct recording *const recordings[SIDES])
{
    uint32_t count = recordings[BEFORE]->modules.count;
    const struct module *originals = recordings[BEFORE]->modules.items;
    const struct module *others = recordings[AFTER]->modules.items;
    TRY(ALLOCATE(pairs->of_rewritten, count));
    for (uint32_t id = 0; id < count; id++) {
        pairs->of_rewritten[id] = NO_ID;
        TRY(ARRAY_PUSH(pairs->list, (struct module_pair){.modules = {id, NO_ID}}));
    }
    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        for (uint32_t id = 0; id < count; id++) {
            struct module_pair *pair = &pairs->list.items[id];
            for (uint32_t other = 0; other < count && pair->modules[AFTER] == NO_ID; other++) {
                if (pairs->of_rewritten[other] != NO_ID ||
                    !are_alike(&originals[id], &others[other], likeness))
                    continue;
                pairs->of_rewritten[other] = id;
                pair->modules[AFTER] = other;
                pair->identities[BEFORE] = originals[id].identity;
                pair->identities[AFTER] = others[other].identity;
            }
        }
    }
    return NULL;
}

static struct error *read_bolt_map(const struct module *const modules[SIDES], address_map *map)
{
    AUTO(binary) original = NULL;
    AUTO(binary) rewritten = NULL;
    TRY(binary_locate(modules[BEFORE]->path, &modules[BEFORE]->identity, NULL, &original));
    TRY(binary_locate(modules[AFTER]->path, &modules[AFTER]->identity, NULL, &rewritten));
    const struct binary *binaries[SIDES] = {original, rewritten};
    return address_map_from_bolt(binaries, modules[BEFORE]->graph, map);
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
    if (file) {
        TRY(map_file_check(file, graphs));
        return translation_new(graphs, &file->pairs, MEANS_FILE, &pair->translation);
    }
    AUTO_FREE address_map map = {0};
    if (was_rewritten(pair)) {
        struct error *error = read_bolt_map(modules, &map);
        if (error && error->code == ERROR_NO_MEMORY)
            return error;
        if (error)
            observer_notice(observer, "mapping %s by its code alone: %s", modules[AFTER]->path,
                            error->message);
        error_free(error);
    }
    return translation_new(graphs, &map, MEANS_BOLT, &pair->translation);
}

static struct error *check_unchanged(const struct module_pairs *pairs,
                                     const struct recording *const recordings[SIDES])
{
    ARRAY_FOR(pair, pairs->list) {
        FOR_SIDES(side) {
            const struct module *module = &recordings[side]->modules.items[pair->modules[side]];
            if (identity_compare(&module->identity, &pair->identities[side]) ||
                module->graph->blocks.count != pair->translation->block_counts[side])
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
        const struct graph *graphs[SIDES];
        FOR_SIDES(side)
            graphs[side] = recordings[side]->modules.items[pair->modules[side]].graph;
        TRY(ignore_functions(graphs, options->ignored, pair->translation));
    }
    return NULL;
}
