/* Reaches a mapped file, whatever became of its name, and looks at each only once. */
#include "record/code_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/search.h"
#include "binary/dynamic.h"
#include "process/status.h"

enum {
    SOURCES = 5,
    /* A larger program takes longer to read than its hooks cost. */
    PLAIN_PROGRAM_MAX_SIZE = 2 << 20,
};

void code_files_release(struct code_files *files)
{
    ARRAY_FOR(file, files->list) {
        free((*file)->path);
        free((*file)->failure);
        free((*file)->hooks.items);
        free(*file);
    }
    ARRAY_FREE(files->list);
    map_free(&files->newest_of_inode);
}

/* The first three still lead to a file that was replaced, deleted or never had a name. */
static void name_source(const struct code_mapping *code, unsigned attempt,
                        char source[MAPPING_SOURCE_SIZE])
{
    const struct mapping *mapping = code->mapping;
    if (attempt == 0)
        snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, code->tid,
                 mapping->start, mapping->end);
    else if (attempt == 1)
        snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/fd/%d", code->tid, code->descriptor);
    else if (attempt == 2)
        snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/exe", code->tid);
    else if (attempt == 3)
        snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/root%s", code->tid, mapping->path);
    else
        snprintf(source, MAPPING_SOURCE_SIZE, "%s", mapping->path);
}

static int open_source(const char *source, struct stat *status)
{
    AUTO_CLOSE int file = open(source, O_PATH | O_CLOEXEC);
    return file >= 0 && fstat(file, status) == 0 && S_ISREG(status->st_mode)
               ? take_descriptor(&file)
               : -1;
}

/* A program that loads a memfd usually keeps it open. */
static int find_descriptor(const struct code_mapping *code, struct stat *status)
{
    char source[MAPPING_SOURCE_SIZE];
    snprintf(source, sizeof(source), "/proc/%d/fd", code->tid);
    AUTO_FREE id_array descriptors = {0};
    error_discard(proc_list_numbers(source, &descriptors));
    ARRAY_FOR(descriptor, descriptors) {
        snprintf(source, sizeof(source), "/proc/%d/fd/%u", code->tid, *descriptor);
        AUTO_CLOSE int file = open_source(source, status);
        if (file >= 0 && status->st_ino == code->mapping->inode &&
            status->st_dev == code->mapping->device)
            return take_descriptor(&file);
    }
    return -1;
}

/*
 * Gives a descriptor, which holds if another thread unmaps the file meanwhile, or -1. For a
 * mapping, overlayfs and btrfs show another device than stat(), and other high bits.
 */
static int reach(const struct code_mapping *code, struct stat *status)
{
    char source[MAPPING_SOURCE_SIZE];
    for (unsigned attempt = 0; attempt < SOURCES; attempt++) {
        name_source(code, attempt, source);
        AUTO_CLOSE int file =
            attempt != 1 || code->descriptor >= 0 ? open_source(source, status) : -1;
        if (file >= 0 &&
            (attempt == 0 || (uint32_t)status->st_ino == (uint32_t)code->mapping->inode))
            return take_descriptor(&file);
    }
    return find_descriptor(code, status);
}

/* A file that cannot be reached any more is taken for the last that had its inode and path. */
static struct error *look_up(struct code_files *files, const struct mapping *mapping,
                             const struct stat *status, struct code_file **file)
{
    uint64_t key = mapping->inode ^ (uint64_t)mapping->device << 40;
    uint32_t index = map_get(&files->newest_of_inode, key);
    *file = index == NO_ID ? NULL : files->list.items[index];
    if (*file && (status ? file_is_unchanged(&(*file)->status, status)
                         : (*file)->path && strcmp((*file)->path, mapping->path) == 0))
        return NULL;
    TRY(ARRAY_RESERVE(files->list, 1));
    struct code_file *new = calloc(1, sizeof(*new));
    if (!new)
        return error_no_memory();
    new->status = status ? *status : (struct stat){0};
    files->list.items[files->list.count++] = *file = new;
    return map_put(&files->newest_of_inode, key, files->list.count - 1);
}

static struct probed_module *find_namesake(const struct modules *modules,
                                           const struct mapping *mapping)
{
    ARRAY_FOR(module, modules->loaded)
        if ((uint32_t)(*module)->status.st_ino == (uint32_t)mapping->inode &&
            strcmp((*module)->path, mapping->path) == 0)
            return *module;
    return NULL;
}

/* A module stays one under every name, such as a hard link that was made since. */
static bool is_known_inode(const struct modules *modules, const struct stat *status)
{
    ARRAY_FOR(module, modules->loaded)
        if ((*module)->status.st_dev == status->st_dev &&
            (*module)->status.st_ino == status->st_ino)
            return true;
    return false;
}

/* `source` is NULL if the file cannot be reached. */
static struct error *judge(struct session *session, const struct code_mapping *code,
                           const char *source, struct code_file *file)
{
    const char *path = code->mapping->path;
    free(file->path);
    file->path = strdup(path);
    if (!file->path)
        return error_no_memory();
    bool is_wanted = selection_wants_file(&session->selection, path, source ? &file->status : NULL,
                                          code->is_program);
    if (file->module ||
        !(is_wanted || (source && is_known_inode(&session->modules, &file->status))))
        return NULL;

    struct probed_module *module = source ? NULL : find_namesake(&session->modules, code->mapping);
    struct error *error = source   ? modules_load(&session->modules, source, path, &module)
                          : module ? NULL
                                   : error_new(ERROR_NOT_FOUND, "only root can reach a mapped "
                                                                "file that has lost its name");
    error = error ?: modules_enrol(&session->modules, module);
    if (!error) {
        file->module = module;
        return NULL;
    }
    free(file->failure);
    file->failure = strdup(error->message);
    error_free(error);
    return file->failure ? NULL : error_no_memory();
}

/* A file that we cannot read has no hooks, and the exit's look at the mappings makes up for it. */
static struct error *search_calls(const struct session *session, const struct mapping *mapping,
                                  const char *source, struct code_file *file)
{
    file->was_searched = true;
    size_t size = MIN(mapping->end - mapping->start, (size_t)file->status.st_size);
    AUTO_FREE uint8_t *code = malloc(size ?: 1);
    AUTO_CLOSE int descriptor = open(source, O_RDONLY | O_CLOEXEC);
    ssize_t length = code ? pread(descriptor, code, size, (off_t)mapping->offset) : 0;
    if (length <= 0)
        return NULL;
    unsigned needs = session->modules.hook_needs;
    file->rivals_detours = hooks_find_rival(code, (size_t)length, needs);
    return hooks_find_calls(code, (size_t)length, mapping->offset, mapping->path, needs,
                            &file->hooks);
}

/* The names that a file imports come before its code, or at the start of the same segment. */
static void search_imports(const struct mapping *mapping, const char *source,
                           struct code_file *file)
{
    static const uint8_t name[] = "mprotect";
    size_t size =
        mapping->offset ?: MIN(mapping->end - mapping->start, (size_t)file->status.st_size);
    AUTO_FREE uint8_t *head = malloc(size ?: 1);
    AUTO_CLOSE int descriptor = open(source, O_RDONLY | O_CLOEXEC);
    ssize_t length = head ? pread(descriptor, head, size, 0) : -1;
    file->was_searched_for_imports = true;
    file->names_mprotect = length < 0 || search_bytes(head, (size_t)length, name, sizeof(name));
}

static struct error *search_loader(const char *source, struct code_file *file)
{
    file->was_searched_as_loader = true;
    AUTO(binary) binary = NULL;
    return error_discard(binary_open(source, &binary)) ? NULL
                                                       : hooks_find_loader(binary, &file->hooks);
}

static void search_program(const struct code_mapping *code, const char *source,
                           struct code_file *file)
{
    file->was_searched_as_program = true;
    AUTO(binary) binary = NULL;
    if (!file->module && (!code->is_program || file->status.st_size <= PLAIN_PROGRAM_MAX_SIZE))
        error_discard(binary_open(source, &binary));
    const struct binary *program = file->module ? file->module->binary : binary;
    file->is_program = program ? !binary_is_library(program) : code->is_program;
    file->is_plain_program = program && file->is_program && hooks_are_needless(program);
}

struct error *code_files_identify(struct code_files *files, struct session *session,
                                  const struct code_mapping *code, struct code_file **result)
{
    struct stat status;
    AUTO_CLOSE int descriptor = reach(code, &status);
    bool is_reached = descriptor >= 0;
    char source[DESCRIPTOR_PATH_SIZE];
    descriptor_path(source, descriptor);
    struct code_file *file;
    TRY(look_up(files, code->mapping, is_reached ? &status : NULL, &file));
    *result = file;
    bool is_new_module = is_reached && !file->module && !file->failure &&
                         modules_find_file(&session->modules, &status);
    if (!file->path || strcmp(file->path, code->mapping->path) != 0 || is_new_module)
        TRY(judge(session, code, is_reached ? source : NULL, file));
    if ((code->is_program || code->may_be_guest) && is_reached && !file->was_searched_as_program)
        search_program(code, source, file);
    if (is_reached && session->modules.hook_needs & HOOKS_ON_CHANGES &&
        !file->was_searched_for_imports)
        search_imports(code->mapping, source, file);
    if (file->module || !is_reached || !session->modules.has_hooks)
        return NULL;
    if (!file->was_searched)
        TRY(search_calls(session, code->mapping, source, file));
    return code->is_start && !file->was_searched_as_loader ? search_loader(source, file) : NULL;
}
