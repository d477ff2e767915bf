/*
 * The functions that the linker discarded, as with --gc-sections, and their lines. Their rows all
 * lie at address 0, so a row is given to the function that is defined nearest above its line.
 */
#include "base/distinct.h"
#include "base/name_set.h"
#include "binary/dwarf.h"
#include "binary/symbols.h"

/* `place` is the file and then the line. */
struct placed_function {
    uint64_t place;
    uint32_t function;
    bool is_dropped;
};

/* Of those on one line, the dropped ones come first. */
static int compare_placed(const void *left_item, const void *right_item)
{
    const struct placed_function *left = left_item, *right = right_item;
    return COMPARE(left->place, right->place)
               ?: COMPARE(right->is_dropped, left->is_dropped)
               ?: COMPARE(left->function, right->function);
}

static int compare_dropped_lines(const void *left_item, const void *right_item)
{
    const struct dropped_line *left = left_item, *right = right_item;
    return COMPARE(left->function, right->function) ?: COMPARE(left->line, right->line);
}

/* A function that the linker folded into an identical one looks discarded, but keeps its symbol. */
static struct error *spare_folded(struct dwarf_reader *reader)
{
    AUTO_FREE symbol_array symbols = {0};
    CLEANUP(name_set_free) struct name_set names = {0};
    TRY(symbols_read_table(reader->separate.elf ?: reader->binary->elf, &symbols));
    uint32_t id;
    ARRAY_FOR(symbol, symbols)
        if (symbol->is_global)
            TRY(name_set_add(&names, symbol->name, &id));
    ARRAY_FOR(function, reader->table->functions)
        if (name_set_find(&names, line_table_text(reader->table, function->name)) != NO_ID)
            function->is_dropped = false;
    return NULL;
}

struct error *dwarf_find_dropped(struct dwarf_reader *reader)
{
    struct line_table *table = reader->table;
    if (!reader->dead_functions)
        return NULL;
    ARRAY_FOR(function, table->functions)
        function->is_dropped = function->file != NO_ID && function->line;
    ARRAY_FOR(instance, table->instances)
        table->functions.items[instance->function].is_dropped = false;
    TRY(spare_folded(reader));

    AUTO_FREE ARRAY(struct placed_function) placed = {0};
    ARRAY_FOR(function, table->functions)
        TRY(ARRAY_PUSH(placed, (struct placed_function){
                                   (uint64_t)function->file << 32 | function->line,
                                   function - table->functions.items, function->is_dropped}));
    ARRAY_SORT(placed, compare_placed);
    ARRAY_FOR(row, reader->dead_rows) {
        uint32_t above = ARRAY_COUNT_UP_TO(placed, place, (uint64_t)row->file << 32 | row->line);
        const struct placed_function *owner = above ? &placed.items[above - 1] : NULL;
        if (owner && owner->is_dropped && owner->place >> 32 == row->file)
            TRY(ARRAY_PUSH(table->dropped_lines,
                           (struct dropped_line){owner->function, row->line}));
    }
    ARRAY_SORT_DISTINCT(table->dropped_lines, compare_dropped_lines);
    return NULL;
}
