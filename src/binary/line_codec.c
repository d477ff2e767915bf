/* Each array is a count and its items. Addresses and lines are stored as differences. */
#include "binary/line_codec.h"

enum row_flag {
    ROW_STATEMENT = 1 << 0,
    ROW_NEW_FILE = 1 << 1,
    ROW_FLAG_BITS = 2,
};

static void put_place(struct buffer *out, uint32_t file, uint32_t line)
{
    put_uleb(out, (uint32_t)(file + 1));
    put_uleb(out, line);
}

static void put_rows(struct buffer *out, const struct line_table *table)
{
    struct line_row previous = {.file = NO_ID};
    put_uleb(out, table->rows.count);
    ARRAY_FOR(row, table->rows) {
        bool is_new_file = row->file != previous.file;
        put_sleb(out, ((int64_t)row->line - (int64_t)previous.line) * (1 << ROW_FLAG_BITS) +
                          (is_new_file ? ROW_NEW_FILE : 0) + row->is_statement);
        put_uleb(out, row->address - previous.address);
        if (is_new_file)
            put_uleb(out, (uint32_t)(row->file + 1));
        previous = *row;
    }
}

static void put_instances(struct buffer *out, const struct line_table *table)
{
    uint64_t entry = 0;
    put_uleb(out, table->instances.count);
    ARRAY_FOR(instance, table->instances) {
        uint32_t id = instance - table->instances.items;
        put_uleb(out, instance->function);
        put_uleb(out, instance->parent == NO_ID ? 0 : id - instance->parent);
        put_place(out, instance->call_file, instance->call_line);
        put_sleb(out, (int64_t)(instance->entry - entry));
        uint64_t end = entry = instance->entry;
        put_uleb(out, instance->range_count);
        for (uint32_t index = 0; index < instance->range_count; index++) {
            const struct code_range *range = &table->ranges.items[instance->first_range + index];
            put_sleb(out, (int64_t)(range->start - end));
            put_uleb(out, range->end - range->start);
            end = range->end;
        }
    }
}

struct error *line_table_encode(const struct line_table *table, struct buffer *bytes)
{
    put_uleb(bytes, table->files.count);
    for (uint32_t file = 0; file < table->files.count; file++)
        put_string(bytes, line_table_file(table, file));
    put_rows(bytes, table);
    put_uleb(bytes, table->functions.count);
    ARRAY_FOR(function, table->functions) {
        put_string(bytes, line_table_text(table, function->name));
        put_place(bytes, function->file, function->line);
        put_unsigned(bytes, function->family, sizeof(function->family));
        put_uleb(bytes, function->is_dropped);
    }
    put_instances(bytes, table);
    put_uleb(bytes, table->dropped_lines.count);
    ARRAY_FOR(dropped, table->dropped_lines) {
        put_uleb(bytes, dropped->function);
        put_uleb(bytes, dropped->line);
    }
    put_uleb(bytes, table->unread_units);
    return buffer_check(bytes);
}

static uint32_t read_under(struct reader *in, uint64_t limit)
{
    uint64_t value = read_uleb(in);
    if (value < limit && value < NO_ID)
        return (uint32_t)value;
    reader_fail(in);
    return 0;
}

/* Every item takes a byte at least, so memory follows the size of the input. */
static uint32_t read_count(struct reader *in)
{
    return read_under(in, reader_left(in));
}

static uint32_t read_file(struct reader *in, const struct line_table *table)
{
    return read_under(in, table->files.count + 1ULL) - 1;
}

static struct error *read_text(struct reader *in, struct line_table *table, uint32_t *text)
{
    *text = (uint32_t)table->texts.size;
    if (table->texts.size >= NO_ID)
        reader_fail(in);
    put_string(&table->texts, read_string(in));
    return buffer_check(&table->texts);
}

static struct error *read_files(struct reader *in, struct line_table *table)
{
    for (uint32_t left = read_count(in), text; left && !in->failed; left--) {
        TRY(read_text(in, table, &text));
        TRY(ARRAY_PUSH(table->files, text));
    }
    return NULL;
}

static struct error *read_rows(struct reader *in, struct line_table *table)
{
    struct line_row row = {.file = NO_ID};
    uint32_t count = read_count(in);
    TRY(ARRAY_RESERVE(table->rows, count));
    while (table->rows.count < count && !in->failed) {
        int64_t head = read_sleb(in), line = (int64_t)row.line + (head >> ROW_FLAG_BITS);
        bool overflows = __builtin_add_overflow(row.address, read_uleb(in), &row.address);
        if (head & ROW_NEW_FILE)
            row.file = read_file(in, table);
        if (overflows || line < 0 || line > INT32_MAX || (line == 0) != (row.file == NO_ID))
            reader_fail(in);
        row.line = (uint32_t)line;
        row.is_statement = line && (head & ROW_STATEMENT);
        table->rows.items[table->rows.count++] = row;
    }
    return NULL;
}

static struct error *read_functions(struct reader *in, struct line_table *table)
{
    for (uint32_t left = read_count(in); left && !in->failed; left--) {
        struct source_function function = {0};
        TRY(read_text(in, table, &function.name));
        function.file = read_file(in, table);
        function.line = read_under(in, INT32_MAX + 1ULL);
        function.family = read_u32(in);
        function.is_dropped = read_under(in, function.file == NO_ID || !function.line ? 1 : 2);
        TRY(ARRAY_PUSH(table->functions, function));
    }
    return NULL;
}

static struct error *read_instances(struct reader *in, struct line_table *table)
{
    uint64_t entry = 0;
    for (uint32_t left = read_count(in); left && !in->failed; left--) {
        struct function_instance instance = {.first_range = table->ranges.count};
        instance.function = read_under(in, table->functions.count);
        uint32_t distance = read_under(in, table->instances.count + 1ULL);
        instance.parent = distance ? table->instances.count - distance : NO_ID;
        instance.call_file = read_file(in, table);
        instance.call_line = read_under(in, INT32_MAX + 1ULL);
        uint64_t end = instance.entry = entry += (uint64_t)read_sleb(in);
        instance.range_count = read_count(in);
        for (uint32_t index = 0; index < instance.range_count && !in->failed; index++) {
            uint64_t start = end + (uint64_t)read_sleb(in);
            end = start + read_uleb(in);
            TRY(ARRAY_PUSH(table->ranges, (struct code_range){start, end}));
        }
        TRY(ARRAY_PUSH(table->instances, instance));
    }
    return NULL;
}

static struct error *read_rest(struct reader *in, struct line_table *table)
{
    TRY(read_rows(in, table));
    TRY(read_functions(in, table));
    TRY(read_instances(in, table));
    for (uint32_t left = read_count(in); left && !in->failed; left--) {
        struct dropped_line dropped = {.function = read_under(in, table->functions.count)};
        dropped.line = read_under(in, INT32_MAX + 1ULL);
        TRY(ARRAY_PUSH(table->dropped_lines, dropped));
    }
    table->unread_units = read_under(in, NO_ID);
    return NULL;
}

static struct error *decode(const struct buffer *bytes, bool is_whole, struct line_table **result)
{
    AUTO(line_table) table = NULL;
    TRY(ALLOCATE(table, 1));
    struct reader in = reader_of(bytes->bytes, bytes->size);
    TRY(read_files(&in, table));
    if (is_whole)
        TRY(read_rest(&in, table));
    if (in.failed)
        return error_new(ERROR_FORMAT, "its line table is damaged. Copy or record it again");
    *result = TAKE(table);
    return NULL;
}

struct error *line_table_decode(const struct buffer *bytes, struct line_table **result)
{
    return decode(bytes, true, result);
}

struct error *line_table_decode_files(const struct buffer *bytes, struct line_table **result)
{
    return decode(bytes, false, result);
}
