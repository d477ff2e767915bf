/* Parses /proc/PID/maps. */
#include "process/mappings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "base/file.h"

void mapping_trim_path(char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length >= sizeof(suffix) && strcmp(path + length - strlen(suffix), suffix) == 0)
        path[length - strlen(suffix)] = 0;
}

/* Reads a number and the one character after it. sscanf() would take most of a scan's time. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != 0;
    return number;
}

static bool parse_line(char *line, struct mapping *mapping)
{
    mapping->start = take_number(&line, 16);
    mapping->end = take_number(&line, 16);
    if (strnlen(line, 5) < 5)
        return false;
    mapping->is_executable = line[2] == 'x';
    mapping->is_shared = line[3] == 's';
    mapping->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                          (mapping->is_executable ? PROT_EXEC : 0);
    line += 5;
    mapping->offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16), minor = (unsigned)take_number(&line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = take_number(&line, 10);
    line += strspn(line, " ");
    mapping_trim_path(line);
    mapping->path = line;
    return true;
}

struct error *mappings_read(pid_t pid, struct mappings *mappings)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/maps", pid);
    struct error *error = file_read(path, &mappings->text);
    if (error && error->number == ENOENT) {
        error_free(error);
        return error_new(ERROR_NOT_FOUND, "there is no process %d", pid);
    }
    TRY(error);
    put_string(&mappings->text, "");
    TRY(buffer_check(&mappings->text));

    char *rest = (char *)mappings->text.bytes;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (parse_line(line, &mapping))
            TRY(ARRAY_PUSH(mappings->list, mapping));
    }
    return NULL;
}

void mappings_free(struct mappings *mappings)
{
    ARRAY_FREE(mappings->list);
    buffer_free(&mappings->text);
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    ARRAY_FOR(mapping, mappings->list)
        if (mapping->start <= address && address < mapping->end)
            return mapping;
    return NULL;
}

void mapping_source(pid_t pid, const struct mapping *mapping, char source[MAPPING_SOURCE_SIZE])
{
    /* Only map_files still names a file that was replaced, but following it takes privilege. */
    snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
             mapping->start, mapping->end);
    if (eaccess(source, R_OK) < 0)
        snprintf(source, MAPPING_SOURCE_SIZE, "/proc/%d/root%s", pid, mapping->path);
}

bool mapping_bias(const struct mapping *mapping, const struct binary *binary, uint64_t *bias)
{
    uint64_t end = mapping->offset + (mapping->end - mapping->start), best_overlap = 0;
    /* Neighbouring segments may share a page of the file. */
    ARRAY_FOR(segment, binary->segments) {
        uint64_t from = MAX(segment->offset, mapping->offset);
        uint64_t to = MIN(segment->offset + segment->file_size, end);
        if (!segment->is_executable || to <= from)
            continue;
        /* The loader maps all of a file for its first segment, and the others over that. */
        bool starts_it = segment->offset - mapping->offset < (uint64_t)getpagesize() &&
                         to - from == segment->file_size;
        uint64_t overlap = to - from + ((uint64_t)starts_it << 62);
        if (overlap > best_overlap) {
            best_overlap = overlap;
            *bias = mapping->start - mapping->offset + segment->offset - segment->address;
        }
    }
    return best_overlap != 0;
}
