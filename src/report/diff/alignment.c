/* Putting the blocks that only BEFORE has among those of AFTER. */
#include "report/diff/alignment.h"

#include "base/map.h"

static uint64_t key_of(enum side side, uint32_t block)
{
    return (uint64_t)block << 1 | side;
}

/* A row, and the block of AFTER that it is or that it follows. */
struct placed_row {
    uint32_t place;
    struct aligned_row row;
};

typedef ARRAY(struct placed_row) placed_rows;

static int compare_places(const void *left, const void *right)
{
    const struct placed_row *first = left, *second = right;
    return COMPARE(first->place, second->place)
               ?: COMPARE(first->row.blocks[AFTER], second->row.blocks[AFTER])
                      ?: COMPARE(first->row.blocks[BEFORE], second->row.blocks[BEFORE]);
}

static struct error *place_side(const struct match *match, const struct changed_function *function,
                                enum side side, const struct groups *members,
                                const struct map *changes, placed_rows *placed)
{
    uint32_t own = function->functions[side], place = 0;
    for (uint32_t index = members->start[own]; index < members->start[own + 1]; index++) {
        uint32_t block = members->members[index], change = map_get(changes, key_of(side, block));
        enum pairing pairing = match ? match->pairings[side][block] : PAIRING_NONE;
        struct aligned_row row = {
            .change = change == NO_ID ? NULL : &function->changes.items[change],
            .is_edited = pairing == PAIRING_EDITED,
        };
        row.blocks[side] = block;
        row.blocks[other_side(side)] = match ? match->blocks[side][block] : NO_ID;
        if (side == AFTER || pairing_is_mutual(pairing))
            place = row.blocks[AFTER];
        if (pairing != PAIRING_FILLER && (side == AFTER || row.change))
            TRY(ARRAY_PUSH(*placed, (struct placed_row){place, row}));
    }
    return NULL;
}

struct error *align_function(const struct diff *diff, const struct changed_function *function,
                             const struct groups members[SIDES], aligned_rows *rows)
{
    AUTO_FREE struct map changes = {0};
    AUTO_FREE placed_rows placed = {0};
    for (uint32_t index = 0; index < function->changes.count; index++) {
        const struct change *change = &function->changes.items[index];
        TRY(map_put(&changes, key_of(change->side, change->blocks[change->side]), index));
    }
    FOR_SIDES(side)
        if (function->functions[side] != NO_ID)
            TRY(place_side(diff->modules.items[function->module].match, function, side,
                           &members[side], &changes, &placed));
    ARRAY_SORT(placed, compare_places);
    rows->count = 0;
    ARRAY_FOR(each, placed)
        TRY(ARRAY_PUSH(*rows, each->row));
    return NULL;
}
