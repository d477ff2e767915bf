/* Makes a shortcut by walking the code once. */
#include "hwtrace/pt/shortcuts.h"

void shortcuts_free(struct shortcuts *shortcuts)
{
    ARRAY_FOR(map, shortcuts->of_image)
        map_free(map);
    ARRAY_FREE(shortcuts->of_image);
    ARRAY_FOR(image, shortcuts->code.images)
        map_free(&image->run_at);
    ARRAY_FREE(shortcuts->code.images);
    ARRAY_FREE(shortcuts->code.runs);
    ARRAY_FREE(shortcuts->shared_ids);
    ARRAY_FREE(shortcuts->list);
    ARRAY_FREE(shortcuts->runs);
    ARRAY_FREE(shortcuts->calls);
}

struct error *shortcuts_prepare(struct shortcuts *shortcuts)
{
    for (uint32_t id = 0; id < shortcuts->shared->images.count; id++) {
        if (id == shortcuts->of_image.count) {
            TRY(ARRAY_PUSH(shortcuts->of_image, (struct map){0}));
            TRY(ARRAY_PUSH(shortcuts->code.images, (struct image){0}));
        }
        struct image image = shortcuts->shared->images.items[id];
        image.run_at = shortcuts->code.images.items[id].run_at;
        shortcuts->code.images.items[id] = image;
    }
    return NULL;
}

struct error *shortcuts_share_runs(struct shortcuts *shortcuts)
{
    while (shortcuts->shared_ids.count < shortcuts->code.runs.count) {
        uint32_t id;
        TRY(traced_code_adopt_run(shortcuts->shared,
                                  &shortcuts->code.runs.items[shortcuts->shared_ids.count], &id));
        TRY(ARRAY_PUSH(shortcuts->shared_ids, id));
    }
    return NULL;
}

static enum shortcut_end end_of(enum transfer transfer)
{
    if (transfer == TRANSFER_RETURN)
        return SHORTCUT_RETURN;
    return transfer == TRANSFER_FAR ? SHORTCUT_FAR : SHORTCUT_INDIRECT;
}

/* Goes from shortcut->next on. There is room for UINT8_MAX more runs and calls. */
static struct error *walk(struct shortcuts *shortcuts, uint32_t image, unsigned bits,
                          struct shortcut *shortcut)
{
    unsigned bit_count = 31 - (unsigned)__builtin_clz(bits);
    while (shortcut->end == SHORTCUT_STUCK && shortcut->run_count < UINT8_MAX) {
        struct held_run passed = {.entry = shortcut->next_entry, .way_out = RUN_EXIT_PLAIN};
        TRY(traced_code_run_at(&shortcuts->code, image, shortcut->next, 0, &passed.run));
        const struct code_run *run = &shortcuts->code.runs.items[passed.run];
        if (run->barrier || run->is_patched || (run->transfer == TRANSFER_BRANCH && !bit_count))
            break;
        bool to_target = run->transfer != TRANSFER_NONE;
        if (run->transfer == TRANSFER_BRANCH) {
            passed.way_out = to_target = bits >> (bit_count - ++shortcut->bits_used) & 1;
            shortcut->end = shortcut->bits_used == bit_count ? SHORTCUT_BRANCH : SHORTCUT_STUCK;
        } else if (run_needs_packet(run)) {
            shortcut->end = end_of(run->transfer);
        }
        if (run_calls(run))
            shortcuts->calls.items[shortcut->first_call + shortcut->call_count++] = run_end(run);
        shortcuts->runs.items[shortcut->first_run + shortcut->run_count++] = passed;
        shortcut->low = run->address < shortcut->low ? run->address : shortcut->low;
        shortcut->high = run_end(run) > shortcut->high ? run_end(run) : shortcut->high;
        shortcut->next = to_target ? run->target : run_end(run);
        shortcut->next_entry = to_target ? RUN_ENTRY_TRANSFER : RUN_ENTRY_FALL;
    }
    return NULL;
}

/* Lengthens a shortcut that has used up its bits, if the next transfer is a near one. */
static struct error *walk_to_target(struct shortcuts *shortcuts, uint32_t image,
                                    struct shortcut *shortcut)
{
    struct shortcut longer = *shortcut;
    longer.end = SHORTCUT_STUCK;
    TRY(walk(shortcuts, image, 1, &longer));
    if (longer.end == SHORTCUT_RETURN || longer.end == SHORTCUT_INDIRECT)
        *shortcut = longer;
    return NULL;
}

struct error *shortcuts_add(struct shortcuts *shortcuts, uint32_t image,
                            struct shortcut_start start, uint32_t *id)
{
    struct shortcut shortcut = {.next = start.address,
                                .low = start.address,
                                .first_run = shortcuts->runs.count,
                                .first_call = shortcuts->calls.count,
                                .next_entry = (uint8_t)start.entry};
    TRY(ARRAY_RESERVE(shortcuts->runs, UINT8_MAX));
    TRY(ARRAY_RESERVE(shortcuts->calls, UINT8_MAX));
    TRY(walk(shortcuts, image, start.bits, &shortcut));
    if (shortcut.end == SHORTCUT_BRANCH && start.precedes_target)
        TRY(walk_to_target(shortcuts, image, &shortcut));
    if (shortcut.end != SHORTCUT_STUCK) {
        shortcuts->runs.count += shortcut.run_count;
        shortcuts->calls.count += shortcut.call_count;
    }
    *id = shortcuts->list.count;
    TRY(ARRAY_PUSH(shortcuts->list, shortcut));
    return map_put(&shortcuts->of_image.items[image], shortcut_key(start), *id);
}

void shortcuts_add_counts(const struct shortcuts *shortcuts)
{
    ARRAY_FOR(shortcut, shortcuts->list) {
        for (unsigned index = 0; shortcut->count && index < shortcut->run_count; index++) {
            const struct held_run *passed = &shortcuts->runs.items[shortcut->first_run + index];
            struct code_run *run =
                &shortcuts->shared->runs.items[shortcuts->shared_ids.items[passed->run]];
            run->executions += shortcut->count;
            run->entries |= passed->entry;
            if (passed->way_out != RUN_EXIT_PLAIN)
                run->exits[passed->way_out] += shortcut->count;
        }
    }
}
