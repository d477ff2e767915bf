/* The search for a recorded module's file. */
#include "binary/locate.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "binary/build_id.h"

struct search {
    const char *path;
    const struct identity *identity;
    struct binary *found;
    struct error *refusal; /* why the first candidate was not taken */
};

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool try_file(struct search *search, const char *path)
{
    if (!has_type(path, S_IFREG))
        return false;
    AUTO(binary) binary = NULL;
    struct error *error = binary_open(path, &binary);
    if (!error && identity_compare(&binary->identity, search->identity) == 0) {
        search->found = TAKE(binary);
        return true;
    }
    if (search->refusal)
        error_discard(error);
    else
        search->refusal = error ?: error_new(ERROR_NOT_FOUND, "%s is another build", path);
    return false;
}

static bool try_inside(struct search *search, const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof(path), "%s/%s", folder, name + (*name == '/')) < PATH_MAX &&
           try_file(search, path);
}

static bool try_build_id(struct search *search, const char *folder)
{
    char path[PATH_MAX];
    /* The second is the form of perf's cache. */
    return (build_id_path(path, folder, search->identity, "") && try_file(search, path)) ||
           (build_id_path(path, folder, search->identity, "/elf") && try_file(search, path));
}

/* Reads only the headers, so that a large folder is cheap to go through. */
static bool has_build_id(const char *path, const struct identity *identity)
{
    AUTO_CLOSE int descriptor = has_type(path, S_IFREG) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    elf_version(EV_CURRENT);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ, NULL);
    const void *build_id = NULL;
    ssize_t size = elf_kind(elf) == ELF_K_ELF ? dwelf_elf_gnu_build_id(elf, &build_id) : -1;
    bool is_same = size == identity->build_id_size &&
                   (!size || memcmp(build_id, identity->build_id, (size_t)size) == 0);
    elf_end(elf);
    return is_same;
}

static bool try_renamed(struct search *search, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    char path[PATH_MAX];
    for (struct dirent *entry; !search->found && (entry = readdir(listing));)
        if (snprintf(path, sizeof(path), "%s/%s", folder, entry->d_name) < PATH_MAX &&
            has_build_id(path, search->identity))
            try_file(search, path);
    closedir(listing);
    return search->found != NULL;
}

static bool try_place(struct search *search, const char *place)
{
    if (!has_type(place, S_IFDIR))
        return try_file(search, place);
    return try_inside(search, place, path_file_name(search->path)) ||
           try_inside(search, place, search->path) || try_build_id(search, place) ||
           try_renamed(search, place);
}

static bool try_usual_places(struct search *search)
{
    if (try_file(search, search->path) || try_inside(search, ".", path_file_name(search->path)) ||
        try_build_id(search, "/usr/lib"))
        return true;
    char folder[PATH_MAX];
    for (unsigned index = 0; debug_folder(index, folder); index++)
        if (try_build_id(search, folder))
            return true;
    const char *home = getenv("HOME");
    if (home && snprintf(folder, sizeof(folder), "%s/.debug", home) < PATH_MAX &&
        try_build_id(search, folder))
        return true;
    AUTO_FREE char *download = build_id_download(search->identity, DOWNLOAD_EXECUTABLE);
    return download && try_file(search, download);
}

struct error *binary_locate(const char *path, const struct identity *identity,
                            const binary_places *places, struct binary **result)
{
    struct search search = {.path = path, .identity = identity};
    for (uint32_t index = 0; places && index < places->count && !search.found; index++)
        try_place(&search, places->items[index]);
    struct error *error = NULL;
    if (search.found || try_usual_places(&search))
        *result = search.found;
    else
        error = error_new(ERROR_NOT_FOUND,
                          "cannot find the recorded build of %s%s%s. If it still exists, give "
                          "it or its folder with --binary",
                          path, search.refusal ? ": " : "",
                          search.refusal ? search.refusal->message : "");
    error_discard(search.refusal);
    return error;
}
