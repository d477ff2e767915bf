/* Opening a binary's DWARF wherever it is, and naming the files that it mentions. */
#include "binary/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "binary/source.h"
#include "binary/zstd_sections.h"

static bool has_compressed_sections(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    return debug_section(elf, ".zdebug_info") != NULL;
}

/* Points `elf` at the sections that libdw is to read. */
static struct error *open_sections(struct dwarf_reader *reader, Elf **elf)
{
    const struct binary *binary = reader->binary;
    bool is_own =
        debug_section(binary->elf, ".debug_line") || debug_section(binary->elf, ".zdebug_line");
    if (!is_own)
        debug_file_find(binary, &reader->separate);
    *elf = is_own ? binary->elf : reader->separate.elf;
    /* libelf rewrites the header of a section that it unpacks, and the binary must not change. */
    if (*elf && zstd_sections_exist(*elf))
        TRY(zstd_sections_unpack(*elf, &reader->image));
    else if (is_own && has_compressed_sections(*elf))
        put_bytes(&reader->image, binary->bytes, binary->size);
    else if (!is_own)
        return NULL;
    TRY(buffer_check(&reader->image));
    *elf = reader->own_elf = reader->image.size
                                 ? elf_memory((char *)reader->image.bytes, reader->image.size)
                                 : elf_memory((char *)binary->bytes, binary->size);
    return NULL;
}

static bool has_split_units(Dwarf *dwarf)
{
    uint8_t kind = 0;
    for (Dwarf_CU *unit = NULL; kind != DW_UT_skeleton;)
        if (dwarf_get_units(dwarf, unit, &unit, NULL, &kind, NULL, NULL) != 0)
            return false;
    return true;
}

/* libdw finds a .dwo of a relative name only beside a file that it reads from a descriptor. */
static void reopen_for_split_units(struct dwarf_reader *reader)
{
    if (reader->separate.elf || !has_split_units(reader->dwarf))
        return;
    debug_file_reopen(reader->binary, &reader->reopened);
    Dwarf *dwarf = reader->reopened.elf && !zstd_sections_exist(reader->reopened.elf)
                       ? dwarf_begin_elf(reader->reopened.elf, DWARF_C_READ, NULL)
                       : NULL;
    if (dwarf) {
        dwarf_end(reader->dwarf);
        reader->dwarf = dwarf;
    }
}

/* libdw would look by itself, but not in the user's folders, and without checking what it finds. */
static void open_shared(struct dwarf_reader *reader, const char *referrer)
{
    const char *name;
    const void *build_id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(reader->dwarf, &name, &build_id);
    if (size <= 0 || size > BUILD_ID_MAX_SIZE)
        return;
    struct identity identity = {.build_id_size = (uint8_t)size};
    memcpy(identity.build_id, build_id, (size_t)size);
    debug_file_find_shared(referrer, name, &identity, &reader->shared);
    reader->shared_dwarf = dwarf_begin_elf(reader->shared.elf, DWARF_C_READ, NULL);
    if (reader->shared_dwarf)
        dwarf_setalt(reader->dwarf, reader->shared_dwarf);
}

struct error *dwarf_reader_open(struct dwarf_reader *reader)
{
    Elf *elf = NULL;
    TRY(open_sections(reader, &elf));
    reader->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!reader->dwarf)
        return NULL;
    reopen_for_split_units(reader);
    open_shared(reader, reader->separate.path ?: reader->binary->path);
    return NULL;
}

void dwarf_reader_close(struct dwarf_reader *reader)
{
    dwarf_end(reader->dwarf);
    dwarf_end(reader->shared_dwarf);
    debug_file_close(&reader->separate);
    debug_file_close(&reader->shared);
    debug_file_close(&reader->reopened);
    elf_end(reader->own_elf);
    buffer_free(&reader->image);
    map_free(&reader->file_of_name);
    map_free(&reader->file_of_path);
    map_free(&reader->function_of_key);
    map_free(&reader->instance_of_entry);
    ARRAY_FREE(reader->dead_rows);
}

struct error *dwarf_add_text(struct dwarf_reader *reader, const char *string, uint32_t *text)
{
    struct buffer *texts = &reader->table->texts;
    if (texts->size >= NO_ID)
        return error_new(ERROR_LIMIT, "more than 4 GiB of names in %s", reader->binary->path);
    *text = (uint32_t)texts->size;
    put_string(texts, string);
    return buffer_check(texts);
}

static struct error *add_path(struct dwarf_reader *reader, const char *path, uint32_t *file)
{
    struct line_table *table = reader->table;
    uint64_t key = XXH3_64bits(path, strlen(path));
    for (; (*file = map_get(&reader->file_of_path, key)) != NO_ID; key++)
        if (strcmp(line_table_file(table, *file), path) == 0)
            return NULL;
    uint32_t text = 0;
    TRY(dwarf_add_text(reader, path, &text));
    *file = table->files.count;
    TRY(ARRAY_PUSH(table->files, text));
    return map_put(&reader->file_of_path, key, *file);
}

struct error *dwarf_add_file(struct dwarf_reader *reader, Dwarf_Die *unit, const char *name,
                             uint32_t *file)
{
    *file = name ? map_get(&reader->file_of_name, (uintptr_t)name) : NO_ID;
    if (!name || *file != NO_ID)
        return NULL;
    Dwarf_Attribute attribute;
    const char *folder =
        dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute)) ?: "";
    /* libdw has joined some names to the folder already, which shows only if that is relative. */
    size_t length = strlen(folder);
    if (name[0] == '/' || (strncmp(name, folder, length) == 0 && name[length] == '/'))
        folder = "";
    AUTO_FREE char *path = NULL;
    TRY(ALLOCATE(path, length + strlen(name) + 2));
    sprintf(path, "%s%s%s", folder, *folder ? "/" : "", name);
    AUTO_FREE char *plain = NULL;
    TRY(source_path_simplify(path, &plain));
    TRY(add_path(reader, plain, file));
    return map_put(&reader->file_of_name, (uintptr_t)name, *file);
}

bool dwarf_range_is_live(const struct dwarf_reader *reader, uint64_t start, uint64_t end)
{
    if (start <= 1 || start >= end)
        return false;
    ARRAY_FOR(segment, reader->binary->segments)
        if (segment->is_executable && start >= segment->address &&
            end - segment->address <= segment->memory_size)
            return true;
    return false;
}
