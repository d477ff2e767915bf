/* Finding sections through libelf. */
#include "binary/sections.h"

#include <gelf.h>

/* Advances to the next section that has bytes in memory. */
static bool next_loaded(const struct binary *binary, Elf_Scn **section, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(binary->elf, *section)))
        if (gelf_getshdr(*section, header) && (header->sh_flags & SHF_ALLOC) &&
            header->sh_type != SHT_NOBITS && header->sh_size)
            return true;
    return false;
}

struct extent section_named(const struct binary *binary, const char *name)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(binary->elf, &names) != 0)
        return (struct extent){0};
    for (Elf_Scn *section = NULL; next_loaded(binary, &section, &header);) {
        const char *found = elf_strptr(binary->elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return (struct extent){header.sh_addr, header.sh_size};
    }
    return (struct extent){0};
}

static int compare_extents(const void *left_item, const void *right_item)
{
    const struct extent *left = left_item, *right = right_item;
    return COMPARE(left->address, right->address) ?: COMPARE(right->size, left->size);
}

static void remove_overlaps(extent_array *extents)
{
    ARRAY_SORT(*extents, compare_extents);
    uint32_t kept = 0;
    uint64_t end = 0;
    ARRAY_FOR(extent, *extents) {
        uint64_t start = extent->address > end ? extent->address : end;
        if (extent->address + extent->size <= start)
            continue;
        end = extent->address + extent->size;
        extents->items[kept++] = (struct extent){start, end - start};
    }
    extents->count = kept;
}

struct error *sections_of_code(const struct binary *binary, extent_array *extents)
{
    AUTO_FREE bool *has_sections = NULL;
    TRY(ALLOCATE(has_sections, binary->segments.count));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; next_loaded(binary, &section, &header);) {
        const struct segment *segment = binary_segment_at(binary, header.sh_addr);
        if (!(header.sh_flags & SHF_EXECINSTR) || !segment || !segment->is_executable)
            continue;
        uint64_t room = segment->address + segment->file_size - header.sh_addr;
        TRY(ARRAY_PUSH(*extents, (struct extent){header.sh_addr,
                                                 header.sh_size < room ? header.sh_size : room}));
        has_sections[segment - binary->segments.items] = true;
    }
    ARRAY_FOR(segment, binary->segments)
        if (segment->is_executable && !has_sections[segment - binary->segments.items])
            TRY(ARRAY_PUSH(*extents, (struct extent){segment->address, segment->file_size}));
    remove_overlaps(extents);
    return NULL;
}
