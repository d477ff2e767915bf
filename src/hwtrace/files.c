/* Searches --symfs, perf's build-id cache and the recorded path. */
#include "hwtrace/files.h"

#include <elf.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/format.h"
#include "binary/build_id.h"
#include "hwtrace/kernel.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define VDSO_NAME "[vdso]"

struct search {
    const struct perf_build_id *id;
    struct binary *binary;
    bool keeps_recorded_name;     /* it was found under a name that says nothing */
    char refusal[PATH_MAX + 200]; /* the first file that was there but would not do, and why */
};

void files_free(struct files *files)
{
    ARRAY_FOR(file, files->found)
        free(file->problem);
    ARRAY_FREE(files->found);
    map_free(&files->file_of_mapping);
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool mapping_is_anonymous(const char *name)
{
    static const char *const prefixes[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"};
    for (unsigned index = 0; index < LENGTH_OF(prefixes); index++)
        if (has_prefix(name, prefixes[index]))
            return true;
    return !*name;
}

static void consider(struct search *search, struct error *error, struct binary *binary)
{
    if (!error && (!search->id->is_known ||
                   memcmp(binary->identity.build_id, search->id->bytes, PERF_BUILD_ID_SIZE) == 0)) {
        search->binary = binary;
        return;
    }
    if (!*search->refusal && error) {
        snprintf(search->refusal, sizeof(search->refusal), "%s", error->message);
    } else if (!*search->refusal) {
        char hex[2 * BUILD_ID_MAX_SIZE + 1];
        format_hex(hex, binary->identity.build_id, binary->identity.build_id_size);
        snprintf(search->refusal, sizeof(search->refusal), "%s has %s%s", binary->path,
                 *hex ? "another build id, " : "no build id", hex);
    }
    error_free(error);
    binary_free(binary);
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (search->binary || length >= PATH_MAX || access(path, F_OK) != 0)
        return;
    struct binary *binary = NULL;
    struct error *error = binary_open(path, &binary);
    consider(search, error, binary);
}

/* An entry is a folder that holds the file or, from older versions of perf, the file itself. */
static void try_cache(struct search *search, const char *folder, const char *subfolder)
{
    if (search->binary || !folder || !search->id->is_known)
        return;
    char hex[2 * PERF_BUILD_ID_SIZE + 1];
    for (unsigned size = PERF_BUILD_ID_SIZE; size > 1 && !search->binary; size--) {
        format_hex(hex, search->id->bytes, size);
        try_path(search, "%s%s/.build-id/%.2s/%s/elf", folder, subfolder, hex, hex + 2);
        try_path(search, "%s%s/.build-id/%.2s/%s/vdso", folder, subfolder, hex, hex + 2);
        struct search as_file = {.id = search->id, .binary = search->binary};
        try_path(&as_file, "%s%s/.build-id/%.2s/%s", folder, subfolder, hex, hex + 2);
        search->binary = as_file.binary;
        if (search->id->bytes[size - 1])
            break;
    }
    search->keeps_recorded_name = search->binary != NULL;
}

static void try_caches(const struct files *files, struct search *search)
{
    try_cache(search, files->symfs, "/.debug");
    try_cache(search, getenv("PERF_BUILDID_DIR"), "");
    try_cache(search, getenv("HOME"), "/.debug");
}

/* A trace from this very kernel ran the vDSO that ucov has too. */
static void try_own_vdso(struct search *search)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (search->binary || !header || !search->id->is_known)
        return;
    AUTO_CLOSE int descriptor = memfd_create(VDSO_NAME, MFD_CLOEXEC);
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct binary *binary = NULL;
    struct error *error = file_write_all(descriptor, header, size, VDSO_NAME)
                              ?: binary_open_descriptor(descriptor, "this system's vDSO", &binary);
    consider(search, error, binary);
    search->keeps_recorded_name = true;
}

static void search_user_file(const struct files *files, const char *name, struct search *search)
{
    if (files->symfs) {
        try_path(search, "%s/%s", files->symfs, name + (*name == '/'));
        try_path(search, "%s/%s", files->symfs, path_file_name(name));
    }
    /* The path comes before the cache, whose copy has no debug file beside it. */
    if (*name != '[' && (search->id->is_known || !files->symfs))
        try_path(search, "%s", name);
    try_caches(files, search);
    if (strcmp(name, VDSO_NAME) == 0)
        try_own_vdso(search);
}

static void search_kernel(const struct files *files, struct search *search)
{
    const char *release = perf_text(files->data, files->data->release);
    if (files->vmlinux) {
        try_path(search, "%s", files->vmlinux);
        return;
    }
    if (!search->id->is_known)
        return;
    try_caches(files, search);
    try_path(search, "%s/boot/vmlinux-%s", files->symfs ?: "", release);
    try_path(search, "%s/usr/lib/debug/boot/vmlinux-%s", files->symfs ?: "", release);
    try_path(search, "%s/usr/lib/debug/lib/modules/%s/vmlinux", files->symfs ?: "", release);
    try_path(search, "%s/lib/modules/%s/build/vmlinux", files->symfs ?: "", release);
}

static struct perf_build_id recorded_id(const struct perf_data *data,
                                        const struct perf_mapping *mapping)
{
    const char *name = perf_text(data, mapping->path);
    if (mapping->id.is_known)
        return mapping->id;
    bool is_kernel = has_prefix(name, KERNEL_NAME);
    ARRAY_FOR(named, data->build_ids) {
        const char *other = perf_text(data, named->path);
        /* The kernel is listed under the path of its image if perf found one. */
        if (is_kernel ? has_prefix(other, KERNEL_NAME) ||
                            (named->is_kernel && has_prefix(path_file_name(other), "vmlinux"))
                      : strcmp(other, name) == 0)
            return named->id;
    }
    return (struct perf_build_id){0};
}

PRINTF_LIKE(2) static struct error *set_problem(struct found_file *file, const char *format, ...)
{
    file->problem = FORMAT_ARGUMENTS(format);
    return file->problem ? NULL : error_no_memory();
}

static struct error *describe_failure(struct found_file *file, const struct search *search,
                                      bool is_kernel)
{
    char id[sizeof(" (build id )") + 2 * PERF_BUILD_ID_SIZE] = "", hex[2 * PERF_BUILD_ID_SIZE + 1];
    format_hex(hex, file->id.bytes, PERF_BUILD_ID_SIZE);
    if (file->id.is_known)
        snprintf(id, sizeof(id), " (build id %s)", hex);
    size_t length = strlen(search->refusal);
    return set_problem(
        file, "%s%s was not decoded: %.*s. %s", is_kernel ? "the kernel" : file->name, id,
        length ? (int)length - (search->refusal[length - 1] == '.') : INT_MAX,
        length ? search->refusal : "the file is missing",
        is_kernel ? "Give its image with --vmlinux, or record with 'perf record --kcore'"
                  : "Give the folder that holds the right file with --symfs");
}

struct error *files_kcore(struct files *files, uint32_t *image)
{
    if (!files->has_opened_kcore) {
        files->has_opened_kcore = true;
        files->kcore = NO_ID;
        if (files->data->kcore_path) {
            struct binary *binary;
            TRY(kernel_open_kcore(files->data->kcore_path, &binary));
            TRY(traced_code_add_image(files->code, binary, files->data->kcore_path, &files->kcore));
            files->code->images.items[files->kcore].patches = files->data;
        }
    }
    *image = files->kcore;
    return NULL;
}

/* The mapping is named after a symbol, and its offset is that symbol's run-time address. */
static struct error *place_kernel(struct files *files, const struct perf_mapping *mapping,
                                  struct found_file *file)
{
    uint32_t kcore;
    TRY(files_kcore(files, &kcore));
    struct image *image = &files->code->images.items[file->image];
    const char *symbol = file->name + strlen(KERNEL_NAME);
    image->patches = files->data;
    image->live = kcore == NO_ID ? NULL : files->code->images.items[kcore].binary;
    struct error *error = kernel_prepare(image, *symbol ? symbol : "_text", mapping->offset);
    if (!error || error->code == ERROR_NO_MEMORY)
        return error;
    file->image = NO_ID;
    struct error *failure = set_problem(file, "the kernel was not decoded: %s", error->message);
    error_free(error);
    return failure;
}

static struct error *search_file(struct files *files, const struct perf_mapping *mapping,
                                 struct found_file *file)
{
    bool is_kernel = has_prefix(file->name, KERNEL_NAME);
    if (mapping_is_anonymous(file->name))
        return set_problem(file, "generated code ran in %s, for which there is no file to decode",
                           *file->name ? file->name : "anonymous memory");
    if (!is_kernel && mapping->start >> 63 && strcmp(file->name, "[vsyscall]") != 0)
        return set_problem(
            file, "the kernel module %s was not decoded. Record with 'perf record --kcore'",
            file->name);
    struct search search = {.id = &file->id};
    if (is_kernel)
        search_kernel(files, &search);
    else
        search_user_file(files, file->name, &search);
    if (!search.binary)
        return describe_failure(file, &search, is_kernel);
    AUTO_FREE char *found_path =
        search.keeps_recorded_name ? NULL : realpath(search.binary->path, NULL);
    file->is_unchecked = !file->id.is_known;
    TRY(traced_code_add_image(files->code, search.binary,
                              found_path
                                  ?: is_kernel ? "vmlinux"
                                               : file->name,
                              &file->image));
    return is_kernel ? place_kernel(files, mapping, file) : NULL;
}

struct error *files_find(struct files *files, uint32_t mapping_id, struct found_file **file)
{
    uint32_t id = map_get(&files->file_of_mapping, mapping_id);
    if (id == NO_ID) {
        const struct perf_mapping *mapping = &files->data->mappings.items[mapping_id];
        struct found_file wanted = {.name = perf_text(files->data, mapping->path),
                                    .id = recorded_id(files->data, mapping),
                                    .image = NO_ID};
        for (id = 0; id < files->found.count; id++)
            if (strcmp(files->found.items[id].name, wanted.name) == 0 &&
                memcmp(&files->found.items[id].id, &wanted.id, sizeof(wanted.id)) == 0)
                break;
        if (id == files->found.count) {
            TRY(ARRAY_PUSH(files->found, wanted));
            TRY(search_file(files, mapping, &files->found.items[id]));
        }
        TRY(map_put(&files->file_of_mapping, mapping_id, id));
    }
    *file = &files->found.items[id];
    return NULL;
}
