/* The extents of functions that the file states. */
#include "cfg/finder/finder.h"

static int compare_regions(const void *left_item, const void *right_item)
{
    const struct region *left = left_item, *right = right_item;
    return COMPARE(left->start, right->start)
               ?: COMPARE(right->end, left->end) ?: COMPARE(left->starts_inside, right->starts_inside);
}

static struct error *add_region(struct finder *finder, uint64_t address, uint64_t size,
                                bool starts_inside)
{
    uint32_t start = code_position(&finder->code, address);
    if (start == NO_ID || !size)
        return NULL;
    uint32_t room = code_area(&finder->code, start)->end - start;
    return ARRAY_PUSH(finder->regions,
                      (struct region){start, start + (size < room ? (uint32_t)size : room),
                                      .starts_inside = starts_inside});
}

/* Where regions overlap, each ends at the start of the next. */
static void settle(struct finder *finder)
{
    ARRAY_SORT(finder->regions, compare_regions);
    uint32_t kept = 0;
    ARRAY_FOR(region, finder->regions) {
        struct region *last = kept ? &finder->regions.items[kept - 1] : NULL;
        if (last && last->start == region->start)
            continue;
        if (last && last->end > region->start)
            last->end = region->start;
        finder->regions.items[kept++] = *region;
    }
    finder->regions.count = kept;
}

/* Symbols only add what is still missing, so that stripping changes as little as it can. */
static struct error *add_symbols(struct finder *finder, const symbol_array *symbols)
{
    AUTO_FREE id_array missing = {0};
    ARRAY_FOR(symbol, *symbols)
        if (symbol->kind <= SYMBOL_RESOLVER &&
            !region_at(finder, code_position(&finder->code, symbol->address)))
            TRY(ARRAY_PUSH(missing, (uint32_t)(symbol - symbols->items)));
    ARRAY_FOR(index, missing)
        TRY(add_region(finder, symbols->items[*index].address, symbols->items[*index].size, false));
    if (missing.count)
        settle(finder);
    return NULL;
}

struct error *regions_collect(struct finder *finder)
{
    ARRAY_FOR(frame, finder->unwind.frames) {
        /* The C library starts a signal trampoline's frame one byte early, inside the padding. */
        unsigned early = frame->is_signal_return && frame->address % 8 == 7;
        TRY(add_region(finder, frame->address + early, frame->size - early, frame->starts_inside));
    }
    settle(finder);
    TRY(add_symbols(finder, &finder->go_functions));
    TRY(add_symbols(finder, &finder->symbols));
    ARRAY_FOR(region, finder->regions)
        finder->code.marks[region->start] |= MARK_REGION;
    return NULL;
}

struct region *region_at(const struct finder *finder, uint32_t position)
{
    uint32_t count = ARRAY_COUNT_UP_TO(finder->regions, start, position);
    return count && position < finder->regions.items[count - 1].end
               ? &finder->regions.items[count - 1]
               : NULL;
}
