/* Finding and reading Go's pclntab. */
#include "binary/go_functions.h"

#include "binary/sections.h"

struct table {
    uint64_t function_count, text;
    struct reader names, functions;
};

static struct reader skipped(struct reader reader, uint64_t size)
{
    read_bytes(&reader, size);
    return reader;
}

static bool read_header(const struct binary *binary, struct reader whole, struct table *table)
{
    struct reader header = whole;
    if ((read_u64(&header) & 0xfe) != 0xf0)
        return false;
    table->function_count = read_u64(&header);
    read_u64(&header); /* the number of files */
    table->text = read_u64(&header) ?: section_named(binary, ".text").address;
    table->names = skipped(whole, read_u64(&header));
    read_bytes(&header, 3 * sizeof(uint64_t)); /* units, files and line tables */
    table->functions = skipped(whole, read_u64(&header));
    const struct segment *segment = binary_segment_at(binary, table->text);
    return !header.failed && !table->names.failed && segment && segment->is_executable &&
           table->function_count && table->function_count < reader_left(&table->functions) / 8;
}

/* Each row is an offset in the text and that of a record, which repeats the first. */
static struct error *add_functions(const struct table *table, symbol_array *functions)
{
    struct reader rows = table->functions;
    uint32_t start = read_u32(&rows);
    for (uint64_t index = 0; index < table->function_count; index++) {
        struct reader record = skipped(table->functions, read_u32(&rows));
        uint32_t end = read_u32(&rows);
        if (read_u32(&record) != start || end < start)
            break;
        struct reader name = skipped(table->names, read_u32(&record));
        TRY(ARRAY_PUSH(*functions, (struct symbol){table->text + start, end - start,
                                                   read_string(&name), SYMBOL_FUNCTION, true}));
        start = end;
    }
    return NULL;
}

/* The table's section has several names, so it is found by its header. */
struct error *go_functions_read(const struct binary *binary, symbol_array *functions)
{
    if (section_named(binary, ".text").size && !section_named(binary, ".go.buildinfo").size)
        return NULL;
    /* The header from its second byte; the first is f0 in Go 1.18 and 1.19, and f1 since. */
    const uint8_t signature[] = {0xff, 0xff, 0xff, 0, 0, binary_abi(binary)->instruction_alignment,
                                 8};
    const uint8_t *end = binary->bytes + binary->size;
    for (const uint8_t *at = binary->bytes + 1;
         !functions->count && (at = memmem(at, (size_t)(end - at), signature, sizeof(signature)));
         at++) {
        struct table table;
        if (read_header(binary, reader_of(at - 1, (size_t)(end - at) + 1), &table))
            TRY(add_functions(&table, functions));
    }
    return NULL;
}
