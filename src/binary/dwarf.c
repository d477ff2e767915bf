/* Opening a binary's DWARF wherever it is, and naming the files that it mentions. */
#include "binary/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static bool has_compressed_sections(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    return debug_section(elf, ".zdebug_info") != NULL;
}

static struct error *open_own(struct dwarf_reader *reader)
{
    const struct binary *binary = reader->binary;
    uint8_t *bytes = binary->bytes;
    /* libelf rewrites the header of a section that it unpacks, and the binary must not change. */
    if (has_compressed_sections(binary->elf)) {
        TRY(ALLOCATE(reader->own_bytes, binary->size));
        bytes = memcpy(reader->own_bytes, bytes, binary->size);
    }
    reader->own_elf = elf_memory((char *)bytes, binary->size);
    return NULL;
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
    Elf *elf = reader->binary->elf;
    if (debug_section(elf, ".debug_line") || debug_section(elf, ".zdebug_line"))
        TRY(open_own(reader));
    else
        debug_file_find(reader->binary, &reader->separate);
    elf = reader->own_elf ?: reader->separate.elf;
    reader->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (reader->dwarf)
        open_shared(reader, reader->separate.path ?: reader->binary->path);
    return NULL;
}

void dwarf_reader_close(struct dwarf_reader *reader)
{
    dwarf_end(reader->dwarf);
    dwarf_end(reader->shared_dwarf);
    debug_file_close(&reader->separate);
    debug_file_close(&reader->shared);
    elf_end(reader->own_elf);
    free(reader->own_bytes);
    map_free(&reader->file_of_name);
    map_free(&reader->file_of_path);
    map_free(&reader->function_of_key);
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

/* Takes out ".", "x/.." and doubled slashes, so that one file has one name. */
static void simplify(char *path)
{
    char *root = path + (*path == '/'), *out = root;
    unsigned removable = 0;
    for (const char *at = root; *at;) {
        size_t length = strcspn(at, "/");
        bool is_up = length == 2 && at[0] == '.' && at[1] == '.';
        const char *next = at + length + (at[length] == '/');
        if (is_up && removable) {
            out = memrchr(root, '/', (size_t)(out - root)) ?: root;
            removable--;
        } else if (length > 1 || (length == 1 && *at != '.')) {
            if (out > root)
                *out++ = '/';
            out = (char *)memmove(out, at, length) + length;
            removable += !is_up;
        }
        at = next;
    }
    *out = 0;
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
    simplify(path);
    TRY(add_path(reader, path, file));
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
