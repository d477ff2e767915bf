/* Reading the dynamic section and the tables that it names. */
#include "binary/dynamic.h"

static uint64_t nth_value(const struct binary *binary, int64_t tag, unsigned index)
{
    struct reader segment = binary_reader_at(binary, binary->dynamic.address);
    struct reader entries = read_part(&segment, binary->dynamic.size);
    for (int64_t found; (found = (int64_t)read_u64(&entries)) != DT_NULL;) {
        uint64_t value = read_u64(&entries);
        if (found == tag && index-- == 0)
            return value;
    }
    return 0;
}

uint64_t dynamic_value(const struct binary *binary, int64_t tag)
{
    return nth_value(binary, tag, 0);
}

bool dynamic_relocates_code(const struct binary *binary)
{
    struct reader segment = binary_reader_at(binary, binary->dynamic.address);
    struct reader entries = read_part(&segment, binary->dynamic.size);
    for (int64_t tag; (tag = (int64_t)read_u64(&entries)) != DT_NULL;)
        if ((read_u64(&entries) & DF_TEXTREL && tag == DT_FLAGS) || tag == DT_TEXTREL)
            return true;
    return false;
}

static struct reader reader_at_tag(const struct binary *binary, int64_t tag)
{
    uint64_t address = dynamic_value(binary, tag);
    return address ? binary_reader_at(binary, address) : reader_of(NULL, 0);
}

struct reader dynamic_table(const struct binary *binary, int64_t address_tag, int64_t size_tag)
{
    struct reader segment = reader_at_tag(binary, address_tag);
    return read_part(&segment, dynamic_value(binary, size_tag));
}

const char *binary_library_name(const struct binary *binary)
{
    struct reader names = dynamic_table(binary, DT_STRTAB, DT_STRSZ);
    uint64_t offset = dynamic_value(binary, DT_SONAME);
    read_bytes(&names, offset);
    const char *name = read_string(&names);
    return offset && *name ? name : NULL;
}

bool binary_is_library(const struct binary *binary)
{
    return binary->is_position_independent && !(dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE) &&
           (binary_library_name(binary) || !binary->interpreter);
}

struct symbol_table dynamic_symbols(const struct binary *binary)
{
    return (struct symbol_table){reader_at_tag(binary, DT_SYMTAB),
                                 dynamic_table(binary, DT_STRTAB, DT_STRSZ)};
}

/* The last symbol ends the chain that starts last. */
static uint32_t count_by_gnu_hash(struct reader table)
{
    uint32_t bucket_count = read_u32(&table), first_hashed = read_u32(&table);
    uint32_t filter_words = read_u32(&table);
    read_bytes(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    struct reader buckets = read_part(&table, bucket_count * sizeof(uint32_t));
    uint32_t last = 0;
    while (reader_left(&buckets)) {
        uint32_t start = read_u32(&buckets);
        last = start > last ? start : last;
    }
    if (last < first_hashed)
        return first_hashed;
    read_bytes(&table, (last - first_hashed) * sizeof(uint32_t));
    while (!table.failed && !(read_u32(&table) & 1))
        last++;
    return table.failed ? 0 : last + 1;
}

uint32_t dynamic_symbol_count(const struct binary *binary)
{
    struct reader table = reader_at_tag(binary, DT_HASH);
    read_u32(&table);
    return read_u32(&table) ?: count_by_gnu_hash(reader_at_tag(binary, DT_GNU_HASH));
}

const char *symbol_table_get(const struct symbol_table *table, uint64_t index, Elf64_Sym *symbol)
{
    if (index >= reader_left(&table->entries) / sizeof(*symbol))
        return NULL;
    memcpy(symbol, table->entries.at + index * sizeof(*symbol), sizeof(*symbol));
    struct reader names = table->names;
    read_bytes(&names, symbol->st_name);
    return read_string(&names);
}

bool dynamic_imports_any(const struct binary *binary, const char *const *prefixes)
{
    struct symbol_table table = dynamic_symbols(binary);
    /* A hash table need not cover the undefined symbols, which come first. */
    uint32_t hashed = dynamic_symbol_count(binary);
    Elf64_Sym symbol;
    const char *name;
    for (uint32_t index = 1;
         (name = symbol_table_get(&table, index, &symbol)) && (index < hashed || !symbol.st_shndx);
         index++)
        for (const char *const *prefix = prefixes; !symbol.st_shndx && *prefix; prefix++)
            if (strncmp(name, *prefix, strlen(*prefix)) == 0)
                return true;
    return false;
}

const char *dynamic_needed(const struct binary *binary, unsigned index)
{
    uint64_t offset = nth_value(binary, DT_NEEDED, index);
    struct reader names = dynamic_symbols(binary).names;
    read_bytes(&names, offset);
    return offset ? read_string(&names) : NULL;
}
