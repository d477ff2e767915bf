/*
 * A patience diff of line hashes. Lines that occur once on each side anchor the rest, so that a
 * closing brace or a `return` pairs with the one in the same place and not with a look-alike.
 */
#include "diff/line_pairs.h"

#include <sys/param.h>

#include "base/map.h"

enum {
    MOST_DEPTH = 32,
    MOST_TABLE_CELLS = 1 << 20,
    LEAST_MOVED_LINES = 3,
    REPEATED = NO_ID - 1,
};

/* A line with code. */
struct item {
    uint32_t hash, number;
    uint32_t partner; /* an item of the other side, or NO_ID */
};

struct aligner {
    ARRAY(struct item) items[SIDES];
};

/* The items from `first` to before `end`, on each side. */
struct stretch {
    uint32_t first[SIDES], end[SIDES];
};

struct anchor {
    uint32_t items[SIDES];
    uint32_t previous; /* in the longest rising chain that ends here */
};

typedef ARRAY(struct anchor) anchor_array;

static void aligner_free(struct aligner *aligner)
{
    FOR_SIDES(side)
        ARRAY_FREE(aligner->items[side]);
}

static bool can_pair(const struct aligner *aligner, uint32_t before, uint32_t after)
{
    if (before >= aligner->items[BEFORE].count || after >= aligner->items[AFTER].count)
        return false;
    const struct item *old = &aligner->items[BEFORE].items[before];
    const struct item *new = &aligner->items[AFTER].items[after];
    return old->hash == new->hash && old->partner == NO_ID &&new->partner == NO_ID;
}

static void pair(struct aligner *aligner, uint32_t before, uint32_t after)
{
    aligner->items[BEFORE].items[before].partner = after;
    aligner->items[AFTER].items[after].partner = before;
}

static bool is_empty(struct stretch stretch)
{
    return stretch.first[BEFORE] == stretch.end[BEFORE] ||
           stretch.first[AFTER] == stretch.end[AFTER];
}

static struct stretch pair_ends(struct aligner *aligner, struct stretch rest)
{
    while (!is_empty(rest) && can_pair(aligner, rest.first[BEFORE], rest.first[AFTER]))
        pair(aligner, rest.first[BEFORE]++, rest.first[AFTER]++);
    while (!is_empty(rest) && can_pair(aligner, rest.end[BEFORE] - 1, rest.end[AFTER] - 1))
        pair(aligner, --rest.end[BEFORE], --rest.end[AFTER]);
    return rest;
}

static struct error *index_single(const struct aligner *aligner, struct stretch stretch,
                                  enum side side, struct map *places)
{
    for (uint32_t at = stretch.first[side]; at < stretch.end[side]; at++) {
        const struct item *item = &aligner->items[side].items[at];
        if (item->partner == NO_ID)
            TRY(map_put(places, item->hash, map_get(places, item->hash) == NO_ID ? at : REPEATED));
    }
    return NULL;
}

/* The unpaired items that occur once on each side, in the order of AFTER. */
static struct error *find_anchors(const struct aligner *aligner, struct stretch stretch,
                                  anchor_array *anchors)
{
    AUTO_FREE struct map old = {0};
    AUTO_FREE struct map new = {0};
    TRY(index_single(aligner, stretch, BEFORE, &old));
    TRY(index_single(aligner, stretch, AFTER, &new));
    for (uint32_t at = stretch.first[AFTER]; at < stretch.end[AFTER]; at++) {
        uint32_t hash = aligner->items[AFTER].items[at].hash;
        if (map_get(&new, hash) == at && map_get(&old, hash) < REPEATED)
            TRY(ARRAY_PUSH(*anchors, (struct anchor){{map_get(&old, hash), at}, NO_ID}));
    }
    return NULL;
}

/* Gives the last anchor of the longest chain that is in the same order on both sides. */
static struct error *chain_anchors(anchor_array *anchors, uint32_t *last)
{
    struct pile {
        uint32_t item, anchor;
    };
    AUTO_FREE ARRAY(struct pile) piles = {0};
    TRY(ARRAY_RESERVE(piles, anchors->count));
    ARRAY_FOR(anchor, *anchors) {
        uint32_t length = ARRAY_COUNT_UP_TO(piles, item, anchor->items[BEFORE]);
        anchor->previous = length ? piles.items[length - 1].anchor : NO_ID;
        piles.items[length] = (struct pile){anchor->items[BEFORE], anchor - anchors->items};
        piles.count = MAX(piles.count, length + 1);
    }
    *last = piles.count ? piles.items[piles.count - 1].anchor : NO_ID;
    return NULL;
}

/* The longest common subsequence, for a stretch in which every shared line is repeated. */
static struct error *pair_by_table(struct aligner *aligner, struct stretch stretch)
{
    uint32_t before = stretch.first[BEFORE], after = stretch.first[AFTER];
    size_t rows = stretch.end[BEFORE] - before, columns = stretch.end[AFTER] - after;
    if (rows * columns > MOST_TABLE_CELLS)
        return NULL;
    size_t width = columns + 1;
    AUTO_FREE uint16_t *lengths = NULL;
    TRY(ALLOCATE(lengths, (rows + 1) * width));
    for (size_t row = rows; row--;) {
        for (size_t column = columns; column--;) {
            uint16_t *cell = &lengths[row * width + column];
            *cell = can_pair(aligner, before + row, after + column) ? cell[width + 1] + 1
                                                                    : MAX(cell[width], cell[1]);
        }
    }
    for (size_t row = 0, column = 0; row < rows && column < columns;) {
        const uint16_t *cell = &lengths[row * width + column];
        if (can_pair(aligner, before + row, after + column))
            pair(aligner, before + row++, after + column++);
        else if (cell[width] >= cell[1])
            row++;
        else
            column++;
    }
    return NULL;
}

static struct error *align(struct aligner *aligner, struct stretch whole, unsigned depth)
{
    AUTO_FREE anchor_array anchors = {0};
    uint32_t last = NO_ID;
    if (is_empty(whole))
        return NULL;
    if (depth < MOST_DEPTH)
        TRY(find_anchors(aligner, whole, &anchors));
    TRY(chain_anchors(&anchors, &last));
    if (last == NO_ID)
        return pair_by_table(aligner, pair_ends(aligner, whole));
    for (; last != NO_ID; last = anchors.items[last].previous) {
        const uint32_t *items = anchors.items[last].items;
        pair(aligner, items[BEFORE], items[AFTER]);
        struct stretch behind = whole;
        FOR_SIDES(side) {
            behind.first[side] = items[side] + 1;
            whole.end[side] = items[side];
        }
        TRY(align(aligner, pair_ends(aligner, behind), depth + 1));
    }
    return align(aligner, pair_ends(aligner, whole), depth + 1);
}

/* A line or two in another place do another job there, but a longer run has merely moved. */
static struct error *pair_moved(struct aligner *aligner, struct stretch whole)
{
    AUTO_FREE anchor_array anchors = {0};
    TRY(find_anchors(aligner, whole, &anchors));
    ARRAY_FOR(anchor, anchors) {
        uint32_t before = anchor->items[BEFORE], after = anchor->items[AFTER], length = 0;
        if (!can_pair(aligner, before, after))
            continue;
        for (; can_pair(aligner, before - 1, after - 1); after--)
            before--;
        while (can_pair(aligner, before + length, after + length))
            length++;
        for (uint32_t step = 0; length >= LEAST_MOVED_LINES && step < length; step++)
            pair(aligner, before + step, after + step);
    }
    return NULL;
}

struct error *line_pairs_find(const struct source_text *const texts[SIDES],
                              struct line_pairs *pairs)
{
    *pairs = (struct line_pairs){0};
    if (source_lines_equal(&texts[BEFORE]->lines, &texts[AFTER]->lines))
        return NULL;
    CLEANUP(aligner_free) struct aligner aligner = {0};
    struct stretch whole = {0};
    FOR_SIDES(side) {
        pairs->counts[side] = texts[side]->lines.count;
        TRY(ALLOCATE(pairs->partners[side], pairs->counts[side] + 1UL));
        for (uint32_t line = 1; line <= pairs->counts[side]; line++)
            if (source_text_hash(texts[side], line))
                TRY(ARRAY_PUSH(aligner.items[side],
                               (struct item){source_text_hash(texts[side], line), line, NO_ID}));
        whole.end[side] = aligner.items[side].count;
    }
    TRY(align(&aligner, whole, 0));
    TRY(pair_moved(&aligner, whole));
    FOR_SIDES(side)
        ARRAY_FOR(item, aligner.items[side])
            if (item->partner != NO_ID)
                pairs->partners[side][item->number] =
                    aligner.items[other_side(side)].items[item->partner].number;
    return NULL;
}

void line_pairs_free(struct line_pairs *pairs)
{
    FOR_SIDES(side)
        free(pairs->partners[side]);
    *pairs = (struct line_pairs){0};
}
