/* Reading RELA and RELR tables. */
#include "binary/relocations.h"

#include "binary/dynamic.h"
#include "binary/sections.h"

/* Older <elf.h> lacks DT_RELRSZ and DT_RELR. */
enum {
    TAG_PACKED_SIZE = 35,
    TAG_PACKED = 36,
};

static bool is_narrow(const struct abi *abi, uint32_t type)
{
    const uint16_t *narrow = abi->relocations.narrow;
    while (*narrow && *narrow != type)
        narrow++;
    return *narrow;
}

static struct relocation interpret(const struct abi *abi, const Elf64_Rela *entry,
                                   const struct symbol_table *symbols)
{
    struct relocation relocation = {entry->r_offset, .kind = RELOCATION_POINTER, .size = 8};
    Elf64_Sym symbol = {0};
    if (ELF64_R_SYM(entry->r_info))
        relocation.name = symbol_table_get(symbols, ELF64_R_SYM(entry->r_info), &symbol);
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
        relocation.target = symbol.st_value + (uint64_t)entry->r_addend;
    uint32_t type = ELF64_R_TYPE(entry->r_info);
    if (type == abi->relocations.jump_slot) {
        relocation.kind = RELOCATION_PLT_SLOT;
    } else if (type == abi->relocations.resolved || type == abi->relocations.relative) {
        relocation.kind =
            type == abi->relocations.resolved ? RELOCATION_RESOLVED : RELOCATION_POINTER;
        relocation.target = (uint64_t)entry->r_addend;
    } else if (type != abi->relocations.absolute && type != abi->relocations.global_data) {
        relocation.kind = RELOCATION_OTHER;
        relocation.target = 0;
        relocation.size = is_narrow(abi, type) ? 4 : 8;
    }
    return relocation;
}

static struct error *add_table(const struct binary *binary, struct reader table,
                               relocation_array *relocations)
{
    struct symbol_table symbols = dynamic_symbols(binary);
    for (const uint8_t *bytes; (bytes = read_bytes(&table, sizeof(Elf64_Rela)));) {
        Elf64_Rela entry;
        memcpy(&entry, bytes, sizeof(entry));
        if (ELF64_R_TYPE(entry.r_info))
            TRY(ARRAY_PUSH(*relocations, interpret(binary_abi(binary), &entry, &symbols)));
    }
    return NULL;
}

static struct error *add_in_place(const struct binary *binary, uint64_t address,
                                  relocation_array *relocations)
{
    struct reader slot = binary_reader_at(binary, address);
    uint64_t target = read_u64(&slot);
    if (slot.failed)
        return NULL;
    return ARRAY_PUSH(*relocations,
                      (struct relocation){address, target, NULL, RELOCATION_POINTER, 8});
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow. */
static struct error *add_packed(const struct binary *binary, relocation_array *relocations)
{
    struct reader table = dynamic_table(binary, TAG_PACKED, TAG_PACKED_SIZE);
    uint64_t next = 0, limit = relocations->count + binary->size / 8;
    while (reader_left(&table) >= 8 && relocations->count < limit) {
        uint64_t word = read_u64(&table);
        if (word % 2 == 0) {
            TRY(add_in_place(binary, word, relocations));
            next = word + 8;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += 8)
            if (word >> bit & 1)
                TRY(add_in_place(binary, next, relocations));
    }
    return NULL;
}

static int compare_relocations(const void *left_item, const void *right_item)
{
    const struct relocation *left = left_item, *right = right_item;
    return COMPARE(left->address, right->address) ?: COMPARE(left->target, right->target);
}

struct error *relocations_read(const struct binary *binary, relocation_array *relocations)
{
    TRY(add_packed(binary, relocations));
    TRY(add_table(binary, dynamic_table(binary, DT_RELA, DT_RELASZ), relocations));
    TRY(add_table(binary, dynamic_table(binary, DT_JMPREL, DT_PLTRELSZ), relocations));
    /* A static program finds its ifunc relocations by symbols, which stripping removes. */
    static const char *const static_tables[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    for (size_t index = 0; index < LENGTH_OF(static_tables) && !binary->dynamic.size; index++) {
        struct extent section = section_named(binary, static_tables[index]);
        struct reader segment = binary_reader_at(binary, section.address);
        TRY(add_table(binary, read_part(&segment, section.size), relocations));
    }
    ARRAY_SORT(*relocations, compare_relocations);
    return NULL;
}

const struct relocation *relocations_at(const relocation_array *relocations, uint64_t address)
{
    uint32_t count = ARRAY_COUNT_UP_TO(*relocations, address, address);
    return count && relocations->items[count - 1].address == address
               ? &relocations->items[count - 1]
               : NULL;
}

bool relocations_read_pointer(const relocation_array *relocations, const struct binary *binary,
                              uint64_t address, uint64_t *pointer)
{
    const struct relocation *relocation = relocations_at(relocations, address);
    if (relocation) {
        *pointer = relocation->target;
        return relocation->target && relocation->kind == RELOCATION_POINTER;
    }
    struct reader slot = binary_reader_at(binary, address);
    *pointer = read_u64(&slot);
    return !slot.failed;
}
