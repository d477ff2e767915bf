/* Relocating a vmlinux and finding its patch sites; making a program of a saved kcore. */
#include "hwtrace/kernel.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "binary/symbols.h"

/* A table whose entries each begin with the address of a site, or a 32-bit distance to it. */
struct site_table {
    const char *start, *end;
    bool is_relative;
    uint8_t entry_sizes[4]; /* that different versions have used */
};

static const struct site_table site_tables[] = {
    {"__start___jump_table", "__stop___jump_table", true, {16}},
    {"__start___jump_table", "__stop___jump_table", false, {24}},
    {"__alt_instructions", "__alt_instructions_end", true, {14, 12, 13}},
    {"__start_static_call_sites", "__stop_static_call_sites", true, {8}},
    {"__retpoline_sites", "__retpoline_sites_end", true, {4}},
    {"__return_sites", "__return_sites_end", true, {4}},
    {"__start_mcount_loc", "__stop_mcount_loc", false, {8}},
    {"__parainstructions", "__parainstructions_end", false, {16}},
};

/* Entries of the wrong size point outside the code sooner or later, and then none is kept. */
static struct error *add_sites(struct image *image, uint64_t start, uint64_t end, bool is_relative,
                               unsigned entry_size)
{
    uint32_t count_before = image->patch_sites.count;
    for (uint64_t entry = start; entry < end; entry += entry_size) {
        struct reader reader = binary_reader_at(image->binary, entry);
        uint64_t site =
            is_relative ? entry + (uint64_t)(int32_t)read_u32(&reader) : read_u64(&reader);
        if (!site && !reader.failed) /* the linker dropped its function */
            continue;
        const struct segment *segment = binary_segment_at(image->binary, site);
        if (reader.failed || !segment || !segment->is_executable) {
            image->patch_sites.count = count_before;
            return NULL;
        }
        TRY(ARRAY_PUSH(image->patch_sites, site));
    }
    return NULL;
}

static struct error *find_patch_sites(struct image *image, const symbol_array *symbols)
{
    for (const struct site_table *table = site_tables; table < site_tables + LENGTH_OF(site_tables);
         table++) {
        const struct symbol *start = symbols_named(symbols, table->start);
        const struct symbol *end = symbols_named(symbols, table->end);
        for (const uint8_t *size = table->entry_sizes; start && end && *size; size++)
            TRY(add_sites(image, start->address, end->address, table->is_relative, *size));
    }
    ARRAY_FOR(symbol, *symbols)
        if (strncmp(symbol->name, "__SCT__", strlen("__SCT__")) == 0) /* a static call's stub */
            TRY(ARRAY_PUSH(image->patch_sites, symbol->address));
    ARRAY_SORT(image->patch_sites, compare_addresses);
    return NULL;
}

struct error *kernel_prepare(struct image *image, const char *name, uint64_t address)
{
    AUTO_FREE symbol_array symbols = {0};
    TRY(symbols_read(image->binary, &symbols));
    const struct symbol *symbol = symbols_named(&symbols, name);
    if (!symbol)
        return error_new(
            ERROR_NOT_FOUND,
            "%s has no symbol %s, by which to place it. Give a vmlinux that is not stripped",
            image->binary->path, name);
    if (!address)
        return error_new(ERROR_NOT_FOUND, "perf was not allowed to see its address. Record as "
                                          "root, or with kernel.kptr_restrict=0");
    image->bias = address - symbol->address;
    return image->live ? NULL : find_patch_sites(image, &symbols);
}

/* Each line is "ADDRESS TYPE NAME", and for a module's symbol then a tab and the module. */
static void convert_kallsyms(char *text, struct buffer *symbols, struct buffer *names)
{
    put_bytes(symbols, &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    put_string(names, "");
    for (char *line; (line = strsep(&text, "\n"));) {
        Elf64_Sym symbol = {.st_value = strtoull(line, &line, 16),
                            .st_name = (Elf64_Word)names->size,
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            .st_shndx = 1};
        if (line[0] != ' ' || !line[1] || !strchr("tTwW", line[1]) || line[2] != ' ')
            continue;
        line += 3;
        put_string(names, strsep(&line, "\t "));
        put_bytes(symbols, &symbol, sizeof(symbol));
    }
}

static struct error *append_symbols(struct buffer *file, const char *kcore_path, Elf64_Ehdr *header)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*skallsyms", (int)(path_file_name(kcore_path) - kcore_path),
             kcore_path);
    AUTO_FREE struct buffer text = {0}, symbols = {0}, names = {0};
    if (error_discard(file_read(path, &text)))
        return NULL;
    put_string(&text, "");
    TRY(buffer_check(&text));
    convert_kallsyms((char *)text.bytes, &symbols, &names);
    TRY(buffer_check(&symbols) ?: buffer_check(&names));

    put_unsigned(file, 0, -file->size % sizeof(uint64_t));
    Elf64_Shdr sections[3] = {{0},
                              {.sh_type = SHT_SYMTAB,
                               .sh_link = 2,
                               .sh_info = 1,
                               .sh_entsize = sizeof(Elf64_Sym),
                               .sh_size = symbols.size},
                              {.sh_type = SHT_STRTAB, .sh_size = names.size}};
    header->e_shoff = file->size;
    header->e_shnum = LENGTH_OF(sections);
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shstrndx = 2;
    sections[1].sh_offset = file->size + sizeof(sections);
    sections[2].sh_offset = sections[1].sh_offset + symbols.size;
    put_bytes(file, sections, sizeof(sections));
    put_bytes(file, symbols.bytes, symbols.size);
    put_bytes(file, names.bytes, names.size);
    return buffer_check(file);
}

struct error *kernel_open_kcore(const char *path, struct binary **result)
{
    AUTO_FREE struct buffer file = {0};
    TRY(file_read(path, &file));
    Elf64_Ehdr header;
    if (file.size < sizeof(header))
        return error_new(ERROR_FORMAT, "%s is cut short. Remove it, and give --vmlinux", path);
    memcpy(&header, file.bytes, sizeof(header));
    header.e_type = ET_EXEC;
    TRY(append_symbols(&file, path, &header));
    memcpy(file.bytes, &header, sizeof(header));
    AUTO_CLOSE int descriptor = memfd_create("kcore", MFD_CLOEXEC);
    if (descriptor < 0)
        return error_errno("cannot make a copy of %s", path);
    TRY(file_write_all(descriptor, file.bytes, file.size, path));
    return binary_open_descriptor(descriptor, path, result);
}
