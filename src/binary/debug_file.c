/* Finding and checking separate debug files, and unpacking MiniDebugInfo. */
#include "binary/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "binary/build_id.h"

enum {
    CHUNK_SIZE = 1 << 16,
    /* MiniDebugInfo holds only function symbols: more than this is a decompression bomb. */
    MINI_MAX_SIZE = 256 << 20,
};

/* What a candidate must agree with. */
struct wanted {
    const struct identity *identity;
    Elf *original; /* NULL for a shared file, which has no code */
    bool has_checksum;
    uint32_t checksum;
};

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *debug_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(elf, name, &header);
    return section && header.sh_type != SHT_NOBITS && header.sh_size ? section : NULL;
}

static bool has_checksum(int descriptor, uint32_t checksum)
{
    uint8_t chunk[CHUNK_SIZE];
    uint32_t sum = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(descriptor, chunk, sizeof(chunk), at)) > 0; at += size)
        sum = lzma_crc32(chunk, (size_t)size, sum);
    return size == 0 && sum == checksum;
}

/* A rewriter may move the code and keep the build id. The old names would then mislead. */
static bool has_same_layout(Elf *original, Elf *candidate)
{
    GElf_Shdr left, right;
    return !find_section(original, ".text", &left) || !find_section(candidate, ".text", &right) ||
           (left.sh_addr == right.sh_addr && left.sh_size == right.sh_size);
}

static bool is_wanted(const struct debug_file *file, const struct wanted *wanted)
{
    if (!file->path || elf_kind(file->elf) != ELF_K_ELF || gelf_getclass(file->elf) != ELFCLASS64 ||
        !has_same_layout(wanted->original, file->elf))
        return false;
    if (wanted->original && !debug_section(file->elf, ".symtab") &&
        !debug_section(file->elf, ".debug_line"))
        return false;
    const void *build_id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    if (size > 0 && wanted->identity->build_id_size)
        return size == wanted->identity->build_id_size &&
               memcmp(build_id, wanted->identity->build_id, (size_t)size) == 0;
    return wanted->has_checksum && has_checksum(file->descriptor, wanted->checksum);
}

PRINTF_LIKE(3)
static bool try_path(struct debug_file *file, const struct wanted *wanted, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    /* The binary chooses the name, and opening a device or a pipe could block or have effects. */
    struct stat status;
    if (length >= PATH_MAX || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ, NULL);
    if (!elf)
        return false;
    *file = (struct debug_file){elf, take_descriptor(&descriptor), strdup(path)};
    if (!is_wanted(file, wanted))
        debug_file_close(file);
    return file->elf != NULL;
}

static bool try_build_id(struct debug_file *file, const struct wanted *wanted)
{
    char folder[PATH_MAX], path[PATH_MAX];
    for (unsigned index = 0; debug_folder(index, folder); index++)
        if (build_id_path(path, folder, wanted->identity, ".debug") &&
            try_path(file, wanted, "%s", path))
            return true;
    return false;
}

static bool try_download(struct debug_file *file, const struct wanted *wanted)
{
    AUTO_FREE char *path = build_id_download(wanted->identity, DOWNLOAD_DEBUG_FILE);
    return path && try_path(file, wanted, "%s", path);
}

/* Looks for `name` where gdb would, for the file at `referrer`. */
static bool try_link(struct debug_file *file, const struct wanted *wanted, const char *referrer,
                     const char *name)
{
    if (name[0] == '/')
        return try_path(file, wanted, "%s", name);
    AUTO_FREE char *home = realpath(referrer, NULL);
    if (!home)
        return false;
    home[path_file_name(home) - home - 1] = 0;
    if (try_path(file, wanted, "%s/%s", home, name) ||
        try_path(file, wanted, "%s/.debug/%s", home, name))
        return true;
    char folder[PATH_MAX];
    for (unsigned index = 0; debug_folder(index, folder); index++)
        if (try_path(file, wanted, "%s%s/%s", folder, home, name) ||
            try_path(file, wanted, "%s/%s", folder, name))
            return true;
    return false;
}

void debug_file_find(const struct binary *binary, struct debug_file *file)
{
    *file = (struct debug_file){0};
    if (debug_section(binary->elf, ".symtab") && debug_section(binary->elf, ".debug_line"))
        return;
    struct wanted wanted = {.identity = &binary->identity, .original = binary->elf};
    const char *link = binary->elf ? dwelf_elf_gnu_debuglink(binary->elf, &wanted.checksum) : NULL;
    wanted.has_checksum = link != NULL;
    elf_version(EV_CURRENT);
    if (!try_build_id(file, &wanted) && !(link && try_link(file, &wanted, binary->path, link)))
        try_download(file, &wanted);
}

void debug_file_find_shared(const char *referrer, const char *name, const struct identity *identity,
                            struct debug_file *file)
{
    *file = (struct debug_file){0};
    struct wanted wanted = {.identity = identity};
    if (!try_build_id(file, &wanted) && !try_link(file, &wanted, referrer, name))
        try_download(file, &wanted);
}

void debug_file_reopen(const struct binary *binary, struct debug_file *file)
{
    *file = (struct debug_file){0};
    struct wanted wanted = {.identity = &binary->identity,
                            .original = binary->elf,
                            .has_checksum = true,
                            .checksum = lzma_crc32(binary->bytes, binary->size, 0)};
    try_path(file, &wanted, "%s", binary->path);
}

void debug_file_close(struct debug_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    close(file->descriptor);
    free(file->path);
    *file = (struct debug_file){0};
}

static bool unpack(const Elf_Data *packed, struct buffer *plain)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_MAX_SIZE, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && plain->size < MINI_MAX_SIZE) {
        stream.next_out = buffer_reserve(plain, CHUNK_SIZE);
        if (!stream.next_out)
            return false;
        stream.avail_out = CHUNK_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
        plain->size = stream.total_out;
    }
    return status == LZMA_STREAM_END;
}

static struct error *open_mini(const struct binary *binary, struct debug_files *files)
{
    Elf_Data *packed = elf_rawdata(debug_section(binary->elf, ".gnu_debugdata"), NULL);
    AUTO_FREE struct buffer plain = {0};
    if (!packed || !packed->d_buf || !unpack(packed, &plain))
        return buffer_check(&plain);
    Elf *elf = elf_memory((char *)plain.bytes, plain.size);
    if (gelf_getclass(elf) != ELFCLASS64 || !has_same_layout(binary->elf, elf)) {
        elf_end(elf);
        return NULL;
    }
    files->mini = elf;
    files->mini_bytes = TAKE(plain.bytes);
    return NULL;
}

struct error *debug_files_open(const struct binary *binary, struct debug_files **result)
{
    AUTO(debug_files) files = NULL;
    TRY(ALLOCATE(files, 1));
    debug_file_find(binary, &files->separate_file);
    files->separate = files->separate_file.elf;
    TRY(open_mini(binary, files));
    *result = TAKE(files);
    return NULL;
}

void debug_files_free(struct debug_files *files)
{
    if (!files)
        return;
    debug_file_close(&files->separate_file);
    elf_end(files->mini);
    free(files->mini_bytes);
    free(files);
}

uint64_t debug_files_fingerprint(const struct binary *binary)
{
    CLEANUP(debug_file_close) struct debug_file file;
    debug_file_find(binary, &file);
    struct stat status;
    if (!file.elf || fstat(file.descriptor, &status) < 0)
        return 0;
    int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return XXH3_64bits_withSeed(file.path, strlen(file.path), XXH3_64bits(facts, sizeof(facts))) |
           1;
}
