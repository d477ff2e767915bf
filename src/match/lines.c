/* Source lines as evidence. Edits shift them, so equal blocks first show how far each moved. */
#include <string.h>

#include "base/file.h"
#include "match/matcher.h"

enum {
    LEAST_SIMILARITY_ON_LINE = 55
};

/* A line of BEFORE, under the hash of its file's name, and how far down it lies in AFTER. */
struct shift {
    uint64_t place;
    int64_t distance;
};

typedef ARRAY(struct shift) shift_array;

static int compare_shifts(const void *left, const void *right)
{
    const struct shift *first = left, *second = right;
    return COMPARE(first->place, second->place) ?: COMPARE(first->distance, second->distance);
}

/* Two builds often lie in different folders, so only the file's name counts. 0 without a line. */
static uint64_t place_of(const struct build *build, uint32_t block)
{
    const struct source_line *line = &build->graph->lines.items[block];
    if (!line->line)
        return 0;
    const char *name = path_file_name(graph_text(build->graph, line->file));
    return hash_text(name) << 32 | line->line;
}

static bool is_in_changed_function(const struct matcher *matcher, enum side side, uint32_t block)
{
    const struct build *build = &matcher->builds[side];
    uint32_t function = block_of(build, block)->function;
    uint32_t partner = build->function_partners[function];
    return partner == NO_ID ||
           !functions_are_alike(matcher, pair_from(side, function, partner), EXACT);
}

/* Unchanged functions tell enough by their entries. */
static struct error *list_shifts(const struct matcher *matcher, shift_array *shifts)
{
    const struct build *before = &matcher->builds[BEFORE];
    for (uint32_t block = 0; block < before->graph->blocks.count; block++) {
        if (before->pairings[block] != PAIRING_EXACT ||
            !(starts_function(before, block) || is_in_changed_function(matcher, BEFORE, block)))
            continue;
        uint64_t from = place_of(before, block);
        uint64_t to = place_of(&matcher->builds[AFTER], before->block_partners[block]);
        if (from && from >> 32 == to >> 32)
            TRY(ARRAY_PUSH(*shifts, (struct shift){from, (int64_t)(to - from)}));
    }
    ARRAY_SORT(*shifts, compare_shifts);
    return NULL;
}

/* Where a line lies in AFTER, or 0 if its nearest known neighbours moved by different amounts. */
static uint64_t shifted(const shift_array *shifts, uint64_t place)
{
    uint32_t low = ARRAY_COUNT_BELOW(*shifts, place, place);
    const struct shift *below = low < shifts->count ? &shifts->items[low] : NULL;
    const struct shift *above = low ? &shifts->items[low - 1] : NULL;
    if (below && below->place >> 32 != place >> 32)
        below = NULL;
    if (above && (above->place >> 32 != place >> 32 || (below && below->place == place)))
        above = NULL;
    if (above && below && above->distance != below->distance)
        return 0;
    const struct shift *nearest = below ?: above;
    return nearest ? place + (uint64_t)nearest->distance : 0;
}

static struct error *fill_lines(struct matcher *matcher)
{
    AUTO_FREE shift_array shifts = {0};
    AUTO_FREE uint32_t *before = NULL;
    TRY(list_shifts(matcher, &shifts));
    TRY(ALLOCATE(before, matcher->builds[BEFORE].graph->blocks.count));
    TRY(ALLOCATE(matcher->lines[AFTER], matcher->builds[AFTER].graph->blocks.count));
    matcher->lines[BEFORE] = TAKE(before);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
            uint64_t place = is_single(build, block) ? place_of(build, block) : 0;
            if (place && side == BEFORE)
                place = shifted(&shifts, place);
            matcher->lines[side][block] = place ? (uint32_t)hash_mix(0, place) | 1 : 0;
        }
    }
    return NULL;
}

/* Gives each block that is still single a key that it shares with those of the same line. */
void map_lines(struct matcher *matcher)
{
    if (matcher->builds[BEFORE].graph->lines.count && matcher->builds[AFTER].graph->lines.count)
        matcher_note(matcher, fill_lines(matcher));
}

static void pair_unique_on_line(struct matcher *matcher, bool needs_same_content)
{
    match_keys_reset(&matcher->key_table, matcher->builds[BEFORE].graph->blocks.count);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t block = 0; block < build->graph->blocks.count; block++) {
            if (!matcher->lines[side][block] || !is_single(build, block))
                continue;
            uint32_t function = function_identity(matcher, side, block_of(build, block)->function);
            uint64_t key = hash_mix(matcher->lines[side][block], function);
            if (needs_same_content)
                key = hash_mix(key, block_content(matcher, side, block, LOOSE));
            match_keys_add(&matcher->key_table, side, key, block);
        }
    }
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry) && may_pair_blocks(matcher, entry_pair(entry)) &&
            blocks_end_alike(matcher, entry_pair(entry)) &&
            block_similarity(matcher, entry_pair(entry)) >= LEAST_SIMILARITY_ON_LINE)
            pair_blocks(matcher, entry_pair(entry));
    spread_pairs(matcher);
}

void pair_blocks_by_line(struct matcher *matcher)
{
    if (!matcher->lines[BEFORE])
        return;
    pair_unique_on_line(matcher, true);
    pair_unique_on_line(matcher, false);
}
