/* Reads the loader's table of mappings, which starts the segment that e9patch adds. */
#include "validate/e9patch.h"

#include <string.h>

#define MAGIC "E9PATCH"

enum {
    PAGE_BITS = 12,
    TABLES = 2,
    /* Releases differ in what precedes the segment's own address. */
    MOST_WORDS_BEFORE_ADDRESS = 4,
    WORDS_BEFORE_TABLES = 3,
    PAGE_COUNT_MASK = (1 << 20) - 1,
    IS_EXECUTABLE = 1 << 30,
    MOST_PAGES = 1 << 20, /* all that a jump can reach */
};

static struct error *add_table(struct reader table, uint32_t count, struct real_mapping *mapping,
                               uint64_t *page_count)
{
    for (; count && !table.failed; count--) {
        uint64_t page = (uint64_t)(int32_t)read_u32(&table);
        uint64_t file_page = read_u32(&table);
        uint32_t word = read_u32(&table), size = word & IS_EXECUTABLE ? word & PAGE_COUNT_MASK : 0;
        if ((*page_count += size) > MOST_PAGES || file_page + size >= NO_ID)
            reader_fail(&table);
        for (uint32_t index = 0; index < size && !table.failed; index++)
            TRY(map_put(&mapping->file_pages, (page + index) << PAGE_BITS,
                        (uint32_t)(file_page + index)));
    }
    return table.failed ? error_new(ERROR_FORMAT, "its table of e9patch mappings is damaged")
                        : NULL;
}

static struct error *read_tables(struct reader loader, uint64_t address,
                                 struct real_mapping *mapping)
{
    struct reader header = loader;
    for (unsigned words = 0; read_u64(&header) != address; words++)
        if (words == MOST_WORDS_BEFORE_ADDRESS)
            return error_new(ERROR_FORMAT, "its e9patch loader is of an unknown release");
    read_bytes(&header, WORDS_BEFORE_TABLES * sizeof(uint64_t));
    uint32_t counts[TABLES] = {0};
    uint64_t page_count = 0;
    for (unsigned index = 0; index < TABLES; index++)
        counts[index] = read_u32(&header);
    for (unsigned index = 0; index < TABLES; index++) {
        struct reader table = loader;
        read_bytes(&table, read_u32(&header));
        TRY(add_table(header.failed ? header : table, counts[index], mapping, &page_count));
    }
    return NULL;
}

struct error *e9patch_read_mapping(const struct binary *binary, struct real_mapping *mapping)
{
    ARRAY_FOR(segment, binary->segments) {
        struct reader loader = binary_reader_at(binary, segment->address);
        if (reader_left(&loader) < sizeof(MAGIC) || memcmp(loader.at, MAGIC, sizeof(MAGIC)) != 0)
            continue;
        TRY(read_tables(loader, segment->address, mapping));
        mapping->binary = binary;
        break;
    }
    return NULL;
}

size_t real_mapping_read(const struct real_mapping *mapping, uint64_t address,
                         uint8_t bytes[INSTRUCTION_MAX_SIZE])
{
    const struct binary *binary = mapping->binary;
    size_t count = 0;
    for (; count < INSTRUCTION_MAX_SIZE; count++, address++) {
        uint64_t within = address % (1 << PAGE_BITS), offset;
        uint32_t page = map_get(&mapping->file_pages, address - within);
        if (page != NO_ID)
            offset = ((uint64_t)page << PAGE_BITS) + within;
        else if (!binary_offset_of(binary, address, &offset))
            break;
        if (offset >= binary->size)
            break;
        bytes[count] = binary->bytes[offset];
    }
    return count;
}
