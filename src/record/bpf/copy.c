/* A copy is a sparse file that holds only the pages of code. */
#include "record/bpf/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "arch/machine.h"
#include "base/file.h"

enum {
    NAME_SIZE = 32,
    PIECE_SIZE = 1 << 16,
};

/* The name that a copy keeps, while those of its paths may pass to a newer build. */
static void own_name(const struct probed_module *module, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, ".ucov-module-%u", module->id);
}

static struct error *write_code(const struct copy *copy, const struct probed_module *module)
{
    const struct binary *binary = module->binary;
    size_t page = (size_t)getpagesize();
    ARRAY_FOR(segment, binary->segments) {
        size_t start = segment->offset / page * page;
        size_t end = MIN(roundup(segment->offset + segment->file_size, page), binary->size);
        for (size_t half = 0; segment->is_executable && half < 2; half++) {
            lseek(copy->descriptor, (off_t)(half * copy->size + start), SEEK_SET);
            TRY(file_write_all(copy->descriptor, binary->bytes + start, end - start,
                               "a private copy"));
        }
    }
    lseek(copy->descriptor, (off_t)(2 * copy->size), SEEK_SET);
    return file_write_all(copy->descriptor, PRIVATE_COPY_MARK, sizeof(PRIVATE_COPY_MARK),
                          "a private copy");
}

struct error *copy_create(int folder, const struct probed_module *module, struct copy *copy)
{
    char name[NAME_SIZE];
    own_name(module, name);
    *copy = (struct copy){.size = roundup(module->binary->size, (size_t)getpagesize())};
    copy->descriptor = folder < 0
                           ? memfd_create(path_file_name(module->path), MFD_CLOEXEC)
                           : openat(folder, name, O_CREAT | O_TRUNC | O_RDWR | O_CLOEXEC, 0600);
    struct stat status;
    if (copy->descriptor < 0 || fstat(copy->descriptor, &status) < 0)
        return error_errno("cannot make a private copy");
    copy->device = status.st_dev;
    copy->inode = status.st_ino;
    TRY(write_code(copy, module));
    void *bytes = mmap(NULL, copy->size, PROT_READ | PROT_WRITE, MAP_SHARED, copy->descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot map a private copy");
    copy->bytes = bytes;
    return NULL;
}

void copy_free(struct copy *copy)
{
    if (copy->bytes)
        munmap(TAKE(copy->bytes), copy->size);
    close_descriptor(&copy->descriptor);
}

/* The kernel plants in any private mapping that is not writable, and skips what it refuses. */
struct error *copy_plant(struct copy *copy, struct probed_module *module, uint32_t first,
                         uint32_t end, bool keeps)
{
    size_t low = SIZE_MAX, high = 0, page = (size_t)getpagesize();
    for (uint32_t site = first; site < end; site++) {
        low = MIN(low, module_site_offset(module, site) / page * page);
        high = MAX(high, module_site_offset(module, site) + 1);
    }
    uint8_t *planted = mmap(NULL, high - low, PROT_READ, MAP_PRIVATE, copy->descriptor, (off_t)low);
    if (planted == MAP_FAILED)
        return error_errno("cannot map a private copy");
    for (uint32_t site = first; site < end; site++) {
        size_t offset = module_site_offset(module, site);
        if (module->site_flags[site] & SITE_HOOKED)
            continue;
        module->tally.is_unarmed[site] = planted[offset - low] != BREAKPOINT_BYTE;
        if (keeps)
            copy->bytes[offset] = planted[offset - low];
    }
    munmap(planted, high - low);
    return NULL;
}

static void link_name(int folder, const char *name, const char *path)
{
    char partial[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(partial, sizeof(partial), "%.*s", (int)(slash - path), path);
        mkdirat(folder, partial, 0700);
    }
    unlinkat(folder, path, 0);
    linkat(folder, name, folder, path, 0);
}

int copy_open_as(const struct copy *copy, int folder, const struct probed_module *module,
                 const char *path)
{
    if (folder < 0)
        return fcntl(copy->descriptor, F_DUPFD_CLOEXEC, 0);
    char name[NAME_SIZE];
    own_name(module, name);
    path += strspn(path, "/");
    struct stat status;
    /* The path must not lead out of the folder. A target can give a memfd any name. */
    bool is_plain = *path && !strstr(path, "../");
    if (is_plain && (fstatat(folder, path, &status, 0) < 0 || status.st_ino != copy->inode))
        link_name(folder, name, path);
    bool is_linked =
        is_plain && fstatat(folder, path, &status, 0) == 0 && status.st_ino == copy->inode;
    return openat(folder, is_linked ? path : name, O_RDONLY | O_CLOEXEC);
}

void copy_restore(int descriptor)
{
    static char piece[PIECE_SIZE];
    off_t half = (lseek(descriptor, 0, SEEK_END) - (off_t)sizeof(PRIVATE_COPY_MARK)) / 2;
    for (off_t at = half; (at = lseek(descriptor, at, SEEK_DATA)) >= 0 && at < 2 * half;) {
        off_t hole = MIN(lseek(descriptor, at, SEEK_HOLE), 2 * half);
        ssize_t size = pread(descriptor, piece, (size_t)MIN(hole - at, PIECE_SIZE), at);
        if (size <= 0 || pwrite(descriptor, piece, (size_t)size, at - half) != size)
            return;
        at += size;
    }
}
