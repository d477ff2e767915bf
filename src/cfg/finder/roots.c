/* The places that the file itself says are code, and those that it may point to. */
#include "binary/dynamic.h"
#include "binary/sections.h"
#include "cfg/finder/finder.h"
#include "cfg/finder/trial.h"

struct error *roots_add_certain(struct finder *finder, uint32_t position, unsigned marks)
{
    if (position == NO_ID)
        return NULL;
    TRY(ARRAY_PUSH(finder->roots, (struct root){position, true}));
    return descent_reach(finder, position, marks);
}

static struct error *add_entry(struct finder *finder, uint64_t address)
{
    return roots_add_certain(finder, address ? code_position(&finder->code, address) : NO_ID,
                             MARK_OPEN | MARK_ENTRY | MARK_CALLED);
}

/* Assembly sometimes gives a table the type or the unwind information of a function. */
static struct error *add_stated(struct finder *finder, uint32_t position, unsigned marks)
{
    if (position == NO_ID || (finder->code.marks[position] & MARK_DATA))
        return NULL;
    if (!(finder->code.marks[position] & MARK_SWEPT) && !trial_is_decodable(finder, position))
        return NULL;
    TRY(ARRAY_PUSH(finder->roots, (struct root){position, false}));
    return descent_reach(finder, position, MARK_OPEN | MARK_ENTRY | marks);
}

/* Each goroutine returns to the second instruction of this function, though nothing calls it. */
static struct error *add_end_of_goroutines(struct finder *finder, const struct symbol *symbol,
                                           uint32_t position)
{
    struct instruction first;
    bool is_it = position != NO_ID && (strcmp(symbol->name, "runtime.goexit") == 0 ||
                                       strcmp(symbol->name, "runtime.goexit.abi0") == 0);
    if (!is_it || !code_decode(&finder->code, position, &first) || !first.is_nop)
        return NULL;
    return descent_reach(finder, code_position(&finder->code, symbol->address + first.size),
                         MARK_OPEN);
}

static struct error *add_symbols(struct finder *finder)
{
    ARRAY_FOR(symbol, finder->symbols) {
        uint32_t position = code_position(&finder->code, symbol->address);
        TRY(add_end_of_goroutines(finder, symbol, position));
        if (symbol->kind <= SYMBOL_RESOLVER)
            TRY(add_stated(finder, position, symbol->is_global ? MARK_CALLED : 0));
        else if (symbol->kind == SYMBOL_LABEL && symbol->is_global && !region_at(finder, position))
            TRY(pointers_add(finder, symbol->address, POINTER_CERTAIN));
    }
    return NULL;
}

static struct error *add_array(struct finder *finder, struct extent array)
{
    uint64_t function;
    for (uint64_t offset = 0;
         offset < array.size && binary_segment_at(finder->binary, array.address + offset);
         offset += sizeof(function))
        if (relocations_read_pointer(&finder->relocations, finder->binary, array.address + offset,
                                     &function))
            TRY(add_entry(finder, function));
    return NULL;
}

static struct error *add_constructors(struct finder *finder)
{
    static const struct {
        const char *section;
        int64_t address_tag, size_tag;
    } arrays[] = {
        {".preinit_array", DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ},
        {".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ},
        {".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ},
    };
    const struct binary *binary = finder->binary;
    TRY(add_entry(finder, dynamic_value(binary, DT_INIT)));
    TRY(add_entry(finder, dynamic_value(binary, DT_FINI)));
    for (size_t index = 0; index < LENGTH_OF(arrays); index++) {
        struct extent array = {dynamic_value(binary, arrays[index].address_tag),
                               dynamic_value(binary, arrays[index].size_tag)};
        TRY(add_array(finder, array.size ? array : section_named(binary, arrays[index].section)));
    }
    return NULL;
}

static struct error *add_relocation(struct finder *finder, const struct relocation *relocation)
{
    if (relocation->kind == RELOCATION_RESOLVED)
        return add_entry(finder, relocation->target);
    if (relocation->kind == RELOCATION_PLT_SLOT) {
        /* Until the first call, the slot points to the code that binds it. */
        struct reader slot = binary_reader_at(finder->binary, relocation->address);
        uint64_t binder = read_u64(&slot);
        uint32_t position = binder ? code_position(&finder->code, binder) : NO_ID;
        if (position != NO_ID && trial_starts_well(finder, position))
            TRY(roots_add_certain(finder, position, MARK_OPEN));
        /* Calls go through the slot, so its symbol is a function whatever type it has. */
        if (relocation->target)
            TRY(add_stated(finder, code_position(&finder->code, relocation->target), 0));
    }
    return relocation->target ? pointers_add(finder, relocation->target, POINTER_CERTAIN) : NULL;
}

/* A file that is loaded at a fixed address needs no relocation to point at its code. */
static struct error *add_guesses(struct finder *finder, const struct segment *segment)
{
    uint64_t address = segment->address + -segment->address % sizeof(uint64_t);
    struct reader words = binary_file_part(finder->binary, segment->offset, segment->file_size);
    read_bytes(&words, address - segment->address);
    for (; reader_left(&words) >= sizeof(uint64_t); address += sizeof(uint64_t)) {
        uint64_t word = read_u64(&words);
        if (code_position(&finder->code, word) != NO_ID &&
            !region_at(finder, code_position(&finder->code, address)) &&
            !relocations_at(&finder->relocations, address))
            TRY(pointers_add(finder, word, POINTER_GUESSED));
    }
    return NULL;
}

struct error *roots_add(struct finder *finder)
{
    TRY(add_entry(finder, finder->binary->entry));
    TRY(add_constructors(finder));
    TRY(restartable_find(finder));
    TRY(add_symbols(finder));
    ARRAY_FOR(relocation, finder->relocations)
        TRY(add_relocation(finder, relocation));
    /* Last, and backwards, so that the descent goes through the file from its start. */
    for (uint32_t index = finder->regions.count; index-- > 0;)
        TRY(add_stated(finder, finder->regions.items[index].start, 0));
    if (finder->code.has_fixed_address)
        ARRAY_FOR(segment, finder->binary->segments)
            TRY(add_guesses(finder, segment));
    return NULL;
}
