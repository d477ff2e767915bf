/* Collecting, ordering and finding symbols. */
#include "binary/symbols.h"

#include <gelf.h>

#include "binary/dynamic.h"

static bool kind_of(const Elf64_Sym *entry, uint8_t *kind)
{
    switch (ELF64_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
        *kind = SYMBOL_FUNCTION;
        return true;
    case STT_GNU_IFUNC:
        *kind = SYMBOL_RESOLVER;
        return true;
    case STT_OBJECT:
        *kind = SYMBOL_OBJECT;
        return true;
    case STT_NOTYPE:
        *kind = SYMBOL_LABEL;
        return true;
    default:
        return false;
    }
}

/* Arm's $x and $d say where code and data start, and name nothing. */
static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

static struct error *add_table(const struct symbol_table *table, uint32_t count,
                               symbol_array *symbols)
{
    Elf64_Sym entry;
    const char *name;
    for (uint32_t index = 1; index < count && (name = symbol_table_get(table, index, &entry));
         index++) {
        struct symbol symbol = {entry.st_value, entry.st_size, name,
                                .is_global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL};
        if (*name && entry.st_shndx != SHN_UNDEF && entry.st_shndx != SHN_ABS &&
            !is_mapping_symbol(name) && kind_of(&entry, &symbol.kind))
            TRY(ARRAY_PUSH(*symbols, symbol));
    }
    return NULL;
}

/* Of aliases, users know `malloc` better than `__libc_malloc`. */
static int compare_symbols(const void *left_item, const void *right_item)
{
    const struct symbol *left = left_item, *right = right_item;
    return COMPARE(left->address, right->address)
               ?: COMPARE(left->kind, right->kind)
               ?: COMPARE(right->is_global, left->is_global)
               ?: COMPARE(strspn(left->name, "_"), strspn(right->name, "_"))
               ?: COMPARE(strlen(left->name), strlen(right->name))
               ?: strcmp(left->name, right->name) ?: COMPARE(right->size, left->size);
}

static struct reader section_contents(Elf_Scn *section)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? reader_of(data->d_buf, data->d_size) : reader_of(NULL, 0);
}

struct error *symbols_read_table(struct Elf *elf, symbol_array *symbols)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        struct symbol_table table = {section_contents(section),
                                     section_contents(elf_getscn(elf, header.sh_link))};
        TRY(add_table(&table, UINT32_MAX, symbols));
        break;
    }
    ARRAY_SORT(*symbols, compare_symbols);
    return NULL;
}

struct error *symbols_read(const struct binary *binary, symbol_array *symbols)
{
    struct symbol_table table = dynamic_symbols(binary);
    TRY(add_table(&table, dynamic_symbol_count(binary), symbols));
    return symbols_read_table(binary->elf, symbols);
}

const struct symbol *symbols_at(const symbol_array *symbols, uint64_t address)
{
    uint32_t before = address ? ARRAY_COUNT_UP_TO(*symbols, address, address - 1) : 0;
    return before < symbols->count && symbols->items[before].address == address
               ? &symbols->items[before]
               : NULL;
}

const struct symbol *symbols_containing(const symbol_array *symbols, uint64_t address)
{
    uint32_t count = ARRAY_COUNT_UP_TO(*symbols, address, address);
    const struct symbol *symbol =
        count ? symbols_at(symbols, symbols->items[count - 1].address) : NULL;
    return symbol && address - symbol->address < (symbol->size ?: 1) ? symbol : NULL;
}

const struct symbol *symbols_named(const symbol_array *symbols, const char *name)
{
    ARRAY_FOR(symbol, *symbols)
        if (strcmp(symbol->name, name) == 0)
            return symbol;
    return NULL;
}
