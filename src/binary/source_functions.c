/* The functions that DWARF describes, and each copy of them, out of line or inlined. */
#include <dwarf.h>
#include <string.h>
#include <xxhash.h>

#include "base/hash.h"
#include "binary/dwarf.h"

/* Deeper than real programs nest, and shallow enough for the stack. */
enum {
    NESTING_MAX_DEPTH = 1000
};

/* In place of an instance: a copy of a function that the linker discarded. */
#define DEAD_COPY (NO_ID - 1)

static uint32_t line_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &line);
    return line <= INT32_MAX ? (uint32_t)line : 0;
}

/* The index belongs to the unit that holds the attribute, which after LTO or dwz is another. */
static struct error *file_of(struct dwarf_reader *reader, Dwarf_Die *entry, unsigned name,
                             uint32_t *file)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    *file = NO_ID;
    if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_add_file(reader, &unit, dwarf_filesrc(files, index, NULL, NULL), file);
}

static const char *name_of(Dwarf_Die *entry)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t index = 0; index < LENGTH_OF(names); index++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(entry, names[index], &attribute));
        if (name)
            return name;
    }
    return "";
}

/* The name without the arguments of a template, or of a generic function of Go. */
static uint32_t family_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute)) ?: "";
    return (uint32_t)hash_bytes(name, strcspn(name, "<["));
}

static struct error *add_function(struct dwarf_reader *reader, Dwarf_Die *entry, uint32_t *id)
{
    struct line_table *table = reader->table;
    const char *name = name_of(entry);
    struct source_function function = {.line = line_of(entry, DW_AT_decl_line)};
    TRY(file_of(reader, entry, DW_AT_decl_file, &function.file));
    uint64_t key =
        XXH3_64bits_withSeed(name, strlen(name), (uint64_t)function.file << 32 | function.line);
    for (; (*id = map_get(&reader->function_of_key, key)) != NO_ID; key++) {
        const struct source_function *known = &table->functions.items[*id];
        if (known->file == function.file && known->line == function.line &&
            strcmp(line_table_text(table, known->name), name) == 0)
            return NULL;
    }
    TRY(dwarf_add_text(reader, name, &function.name));
    function.family = family_of(entry);
    *id = table->functions.count;
    TRY(ARRAY_PUSH(table->functions, function));
    return map_put(&reader->function_of_key, key, *id);
}

static struct error *add_ranges(struct dwarf_reader *reader, Dwarf_Die *entry,
                                struct function_instance *instance)
{
    struct line_table *table = reader->table;
    Dwarf_Addr base, start, end;
    instance->first_range = table->ranges.count;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        if (dwarf_range_is_live(reader, start, end))
            TRY(ARRAY_PUSH(table->ranges, (struct code_range){start, end}));
    instance->range_count = table->ranges.count - instance->first_range;
    if (dwarf_entrypc(entry, &start) == 0 && dwarf_range_is_live(reader, start, start + 1))
        instance->entry = start;
    else if (instance->range_count)
        instance->entry = table->ranges.items[instance->first_range].start;
    return NULL;
}

static struct error *add_dead_copy(struct dwarf_reader *reader, Dwarf_Die *entry)
{
    uint32_t function;
    reader->dead_functions++;
    return add_function(reader, entry, &function);
}

/*
 * `id` is the new instance, DEAD_COPY, or NO_ID for an entry that never had code or that repeats
 * another: ld.bfd and gold give every unit's copy of an inline function the address of the one
 * that they keep.
 */
static struct error *add_instance(struct dwarf_reader *reader, Dwarf_Die *entry, uint32_t parent,
                                  uint32_t *id)
{
    struct line_table *table = reader->table;
    *id = NO_ID;
    if (!dwarf_hasattr(entry, DW_AT_low_pc) && !dwarf_hasattr(entry, DW_AT_ranges))
        return NULL;
    struct function_instance instance = {.parent = parent};
    if (parent != DEAD_COPY)
        TRY(add_ranges(reader, entry, &instance));
    if (parent == DEAD_COPY || (parent == NO_ID && !instance.entry)) {
        *id = DEAD_COPY;
        return add_dead_copy(reader, entry);
    }
    if (!instance.range_count ||
        (parent == NO_ID && map_get(&reader->instance_of_entry, instance.entry) != NO_ID)) {
        table->ranges.count = instance.first_range;
        return NULL;
    }
    *id = table->instances.count;
    if (parent == NO_ID)
        TRY(map_put(&reader->instance_of_entry, instance.entry, *id));
    instance.call_line = line_of(entry, DW_AT_call_line);
    TRY(file_of(reader, entry, DW_AT_call_file, &instance.call_file));
    TRY(add_function(reader, entry, &instance.function));
    return ARRAY_PUSH(table->instances, instance);
}

static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static struct error *add_children(struct dwarf_reader *reader, Dwarf_Die *scope, uint32_t parent,
                                  unsigned depth)
{
    Dwarf_Die entry;
    if (depth > NESTING_MAX_DEPTH || dwarf_child(scope, &entry) != 0)
        return NULL;
    do {
        int tag = dwarf_tag(&entry);
        uint32_t inner = parent;
        if (tag == DW_TAG_subprogram)
            TRY(add_instance(reader, &entry, NO_ID, &inner));
        else if (tag == DW_TAG_inlined_subroutine && parent != NO_ID)
            TRY(add_instance(reader, &entry, parent, &inner));
        if (inner == NO_ID && tag != DW_TAG_subprogram)
            inner = parent;
        if (may_hold_code(tag))
            TRY(add_children(reader, &entry, inner, depth + 1));
    } while (dwarf_siblingof(&entry, &entry) == 0);
    return NULL;
}

struct error *dwarf_add_functions(struct dwarf_reader *reader, Dwarf_Die *unit)
{
    return add_children(reader, unit, NO_ID, 0);
}
