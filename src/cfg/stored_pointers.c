/* Finding pointers by their relocations, or by their value. */
#include "cfg/stored_pointers.h"

#include "base/reader.h"
#include "binary/dynamic.h"

static struct error *add_relocated(const struct binary *binary, struct reader table,
                                   stored_pointers *pointers)
{
    struct symbol_table symbols = dynamic_symbols(binary);
    while (reader_left(&table) >= sizeof(Elf64_Rela)) {
        uint64_t address = read_u64(&table), info = read_u64(&table), addend = read_u64(&table);
        Elf64_Sym symbol = {0};
        const char *name =
            ELF64_R_SYM(info) ? symbol_table_get(&symbols, ELF64_R_SYM(info), &symbol) : NULL;
        TRY(ARRAY_PUSH(*pointers,
                       (struct stored_pointer){address, symbol.st_value + addend, name}));
    }
    return NULL;
}

static struct error *add_by_value(const struct binary *binary, const struct segment *segment,
                                  struct range absolute, stored_pointers *pointers)
{
    size_t available = 0;
    uint64_t address = (segment->address + 7) & ~7UL;
    const uint8_t *bytes = binary_bytes_at(binary, address, &available);
    for (struct reader words = reader_of(bytes, bytes ? available : 0); reader_left(&words) >= 8;
         address += 8) {
        uint64_t word = read_u64(&words);
        if (word && word - absolute.address < absolute.size)
            TRY(ARRAY_PUSH(*pointers, (struct stored_pointer){address, word, NULL}));
    }
    return NULL;
}

static int compare_pointers(const void *left, const void *right)
{
    const struct stored_pointer *first = left, *second = right;
    return COMPARE(first->address, second->address);
}

struct error *stored_pointers_find(const struct binary *binary, struct range absolute,
                                   stored_pointers *pointers)
{
    TRY(add_relocated(binary, dynamic_table(binary, DT_RELA, DT_RELASZ), pointers));
    TRY(add_relocated(binary, dynamic_table(binary, DT_JMPREL, DT_PLTRELSZ), pointers));
    ARRAY_FOR(segment, binary->segments)
        if (absolute.size)
            TRY(add_by_value(binary, segment, absolute, pointers));
    ARRAY_SORT(*pointers, compare_pointers);
    return NULL;
}

const struct stored_pointer *stored_pointer_at(const stored_pointers *pointers, uint64_t address)
{
    struct stored_pointer key = {.address = address};
    return pointers->count
               ? bsearch(&key, pointers->items, pointers->count, sizeof(key), compare_pointers)
               : NULL;
}
