/* Flattening the line programs of all units into one table by address. */
#include "binary/lines.h"

#include <dwarf.h>
#include <sys/param.h>

#include "binary/dwarf.h"

/* No single discarded section is taken to be larger: see discarded_limit(). */
enum {
    DISCARDED_MAX_SIZE = 1 << 20
};

typedef ARRAY(struct code_range) range_array;

/* The rows of one address range of one unit. */
struct run {
    uint64_t start, end;
    uint32_t first_row, row_count;
};

struct flattener {
    struct dwarf_reader *reader;
    ARRAY(struct line_row) rows; /* in the order of the units */
    ARRAY(struct run) runs;
};

struct unit_lines {
    Dwarf_Die *unit;
    Dwarf_Lines *lines;
    size_t count, next;
};

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct code_range *)left)->start,
                   ((const struct code_range *)right)->start);
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *first = left, *second = right;
    return COMPARE(first->start, second->start) ?: COMPARE(first->first_row, second->first_row);
}

static uint64_t address_of(const struct unit_lines *lines, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(lines->lines, index), &address);
    return address;
}

static bool ends_sequence(const struct unit_lines *lines, size_t index)
{
    bool ends = false;
    dwarf_lineendsequence(dwarf_onesrcline(lines->lines, index), &ends);
    return ends;
}

/* Some assemblers give a unit no ranges. Its sequences tell the same. */
static struct error *ranges_from_sequences(const struct dwarf_reader *reader,
                                           const struct unit_lines *lines, range_array *ranges)
{
    for (size_t index = 0, first = 0; index < lines->count; index++) {
        if (!ends_sequence(lines, index))
            continue;
        struct code_range range = {address_of(lines, first), address_of(lines, index)};
        if (dwarf_range_is_live(reader, range.start, range.end))
            TRY(ARRAY_PUSH(*ranges, range));
        first = index + 1;
    }
    return NULL;
}

static struct error *live_ranges(const struct dwarf_reader *reader, const struct unit_lines *lines,
                                 range_array *ranges)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = dwarf_ranges(lines->unit, 0, &base, &start, &end);
    if (next <= 0)
        return ranges_from_sequences(reader, lines, ranges);
    for (; next > 0; next = dwarf_ranges(lines->unit, next, &base, &start, &end))
        if (dwarf_range_is_live(reader, start, end))
            TRY(ARRAY_PUSH(*ranges, (struct code_range){start, end}));
    ARRAY_SORT(*ranges, compare_ranges);
    return NULL;
}

/*
 * The rows of a discarded function start at address 0, so those of a large one reach into a PIE's
 * real code, and libdw sorts them in among the real rows. Such a sequence shows by ending where no
 * live range does. Below its end the unit's rows cannot be told apart, and no line is better than a
 * wrong one.
 */
static uint64_t discarded_limit(const struct unit_lines *lines, const range_array *ranges)
{
    uint64_t limit = 0;
    uint32_t range = 0;
    if (address_of(lines, 0) != 0)
        return 0;
    for (size_t index = 0; index < lines->count; index++) {
        uint64_t address = address_of(lines, index);
        if (address > DISCARDED_MAX_SIZE)
            break;
        while (range < ranges->count && ranges->items[range].end < address)
            range++;
        bool ends_range = range < ranges->count && ranges->items[range].end == address;
        if (!ends_range && ends_sequence(lines, index))
            limit = address;
    }
    return limit;
}

static struct error *read_row(struct dwarf_reader *reader, const struct unit_lines *lines,
                              size_t index, struct line_row *row)
{
    Dwarf_Line *line = dwarf_onesrcline(lines->lines, index);
    *row = (struct line_row){.address = address_of(lines, index), .file = NO_ID};
    int number = 0;
    bool is_statement = false;
    dwarf_lineno(line, &number);
    dwarf_linebeginstatement(line, &is_statement);
    if (number > 0 && !ends_sequence(lines, index))
        TRY(dwarf_add_file(reader, lines->unit, dwarf_linesrc(line, NULL, NULL), &row->file));
    if (row->file != NO_ID) {
        row->line = (uint32_t)number;
        row->is_statement = is_statement;
    }
    return NULL;
}

/* Rows that start no statement matter only where they cover a byte. */
static struct error *add_row(struct flattener *flattener, const struct unit_lines *lines)
{
    struct line_row row;
    TRY(read_row(flattener->reader, lines, lines->next, &row));
    bool is_empty = lines->next + 1 < lines->count && !ends_sequence(lines, lines->next + 1) &&
                    address_of(lines, lines->next + 1) == row.address;
    return is_empty && !row.is_statement ? NULL : ARRAY_PUSH(flattener->rows, row);
}

/* The statements below `limit` or outside the live ranges. */
static struct error *add_dead_rows(struct dwarf_reader *reader, const struct unit_lines *lines,
                                   const range_array *ranges, uint64_t limit)
{
    for (size_t index = 0; index < lines->count; index++) {
        uint64_t address = address_of(lines, index);
        uint32_t before = ARRAY_COUNT_UP_TO(*ranges, start, address);
        if (address >= limit && before && address <= ranges->items[before - 1].end)
            continue;
        struct line_row row;
        TRY(read_row(reader, lines, index, &row));
        if (row.is_statement)
            TRY(ARRAY_PUSH(reader->dead_rows, row));
    }
    return NULL;
}

static struct error *add_run(struct flattener *flattener, struct unit_lines *lines, uint64_t start,
                             uint64_t end)
{
    struct run run = {start, end, flattener->rows.count, 0};
    for (; lines->next < lines->count; lines->next++) {
        uint64_t address = address_of(lines, lines->next);
        if (address >= end)
            break;
        if (address >= start)
            TRY(add_row(flattener, lines));
    }
    run.row_count = flattener->rows.count - run.first_row;
    return run.row_count ? ARRAY_PUSH(flattener->runs, run) : NULL;
}

static struct error *add_unit(struct flattener *flattener, Dwarf_Die *unit, bool has_dead_code)
{
    struct unit_lines lines = {.unit = unit};
    if (dwarf_getsrclines(unit, &lines.lines, &lines.count) != 0 || !lines.count)
        return NULL;
    AUTO_FREE range_array ranges = {0};
    TRY(live_ranges(flattener->reader, &lines, &ranges));
    uint64_t limit = discarded_limit(&lines, &ranges);
    ARRAY_FOR(range, ranges)
        TRY(add_run(flattener, &lines, MAX(range->start, limit), range->end));
    return has_dead_code ? add_dead_rows(flattener->reader, &lines, &ranges, limit) : NULL;
}

/* Where the linker folded several units' copies of a function into one, the first unit has it. */
static struct error *join_runs(struct flattener *flattener, struct line_table *table)
{
    ARRAY_SORT(flattener->runs, compare_runs);
    TRY(ARRAY_RESERVE(table->rows, (uint64_t)flattener->rows.count + flattener->runs.count));
    uint64_t reached = 0;
    ARRAY_FOR(run, flattener->runs) {
        if (run->end <= reached)
            continue;
        for (uint32_t row = run->first_row; row < run->first_row + run->row_count; row++)
            if (flattener->rows.items[row].address >= reached)
                table->rows.items[table->rows.count++] = flattener->rows.items[row];
        reached = run->end;
        table->rows.items[table->rows.count++] =
            (struct line_row){.address = reached, .file = NO_ID};
    }
    return NULL;
}

static void flattener_free(struct flattener *flattener)
{
    ARRAY_FREE(flattener->rows);
    ARRAY_FREE(flattener->runs);
}

static struct error *read_units(struct dwarf_reader *reader, enum line_depth depth)
{
    CLEANUP(flattener_free) struct flattener flattener = {.reader = reader};
    bool wants_functions = depth == LINES_AND_FUNCTIONS;
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit, split = {0};
    uint8_t kind;
    while (dwarf_get_units(reader->dwarf, cursor, &cursor, NULL, &kind, &unit,
                           wants_functions ? &split : NULL) == 0) {
        if (kind != DW_UT_compile && kind != DW_UT_skeleton)
            continue;
        uint64_t dead_before = reader->dead_functions;
        bool is_split = kind == DW_UT_skeleton;
        reader->table->unread_units += wants_functions && is_split && !split.cu;
        if (wants_functions)
            TRY(dwarf_add_functions(reader, is_split && split.cu ? &split : &unit));
        TRY(add_unit(&flattener, &unit, reader->dead_functions != dead_before));
    }
    TRY(dwarf_find_dropped(reader));
    return join_runs(&flattener, reader->table);
}

struct error *line_table_read(const struct binary *binary, enum line_depth depth,
                              struct line_table **result)
{
    AUTO(line_table) table = NULL;
    TRY(ALLOCATE(table, 1));
    CLEANUP(dwarf_reader_close) struct dwarf_reader reader = {.binary = binary, .table = table};
    TRY(dwarf_reader_open(&reader));
    if (reader.dwarf)
        TRY(read_units(&reader, depth));
    *result = TAKE(table);
    return NULL;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    free(table->rows.items);
    free(table->files.items);
    free(table->texts.bytes);
    free(table->functions.items);
    free(table->instances.items);
    free(table->ranges.items);
    free(table->dropped_lines.items);
    free(table);
}

uint32_t line_table_first_from(const struct line_table *table, uint64_t address)
{
    return address ? ARRAY_COUNT_UP_TO(table->rows, address, address - 1) : 0;
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    uint32_t after = line_table_first_from(table, address + 1);
    return after && table->rows.items[after - 1].line ? &table->rows.items[after - 1] : NULL;
}
