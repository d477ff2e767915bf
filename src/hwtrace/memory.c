/* Looks an address up in the history of a space's mappings. */
#include "hwtrace/memory.h"

#include <inttypes.h>

static void clip(struct memory_range *range, uint64_t address, uint64_t edge)
{
    if (edge <= address && edge > range->start)
        range->start = edge;
    if (edge > address && edge < range->end)
        range->end = edge;
}

static bool map_alike(const struct perf_data *data, const struct perf_mapping *left,
                      const struct perf_mapping *right)
{
    return left->start - left->offset == right->start - right->offset &&
           strcmp(perf_text(data, left->path), perf_text(data, right->path)) == 0 &&
           memcmp(&left->id, &right->id, sizeof(left->id)) == 0;
}

/*
 * perf reports an mprotect() that makes code executable as a new mapping, and none that makes it
 * only writable. Part of a file's mapping that appears again has therefore been written to.
 */
static bool was_modified(const struct perf_data *data, const struct perf_mapping *newer,
                         const struct perf_mapping *older)
{
    return map_alike(data, newer, older) &&
           (older->is_writable || newer->start > older->start || newer->end < older->end);
}

/*
 * The latest mapping made by `time` holds. Trace time lags, so where there is none, the first that
 * is made later does.
 */
static void choose_mapping(const struct decoding *decoding, uint64_t address, uint64_t time,
                           struct memory_range *range)
{
    const struct perf_data *data = decoding->data;
    const struct task_mapping *mappings = decoding->tasks.mappings.items, *chosen = NULL;
    bool has_time = data->pt.has_time, is_user = !is_kernel_address(address);
    for (uint32_t id = decoding->tasks.spaces.items[range->space].newest; id != NO_ID;
         id = mappings[id].older) {
        const struct perf_mapping *mapping = &data->mappings.items[mappings[id].mapping];
        const struct perf_mapping *newer = chosen ? &data->mappings.items[chosen->mapping] : NULL;
        clip(range, address, mapping->start);
        clip(range, address, mapping->end);
        if (address < mapping->start || address >= mapping->end)
            continue;
        if (!chosen || (has_time && chosen->time > time)) {
            range->period.until = chosen ? chosen->time : UINT64_MAX;
            chosen = &mappings[id];
        } else if (is_user && was_modified(data, newer, mapping)) {
            range->obstacle = OBSTACLE_MODIFIED;
        } else if (!map_alike(data, newer, mapping)) {
            if (is_user && !has_time)
                range->obstacle = OBSTACLE_AMBIGUOUS;
            break;
        }
    }
    if (!chosen) {
        range->obstacle = OBSTACLE_UNMAPPED;
        return;
    }
    range->mapping = chosen->mapping;
    range->period.from = has_time && chosen->time <= time ? chosen->time : 0;
    const struct perf_mapping *mapping = &data->mappings.items[chosen->mapping];
    if (is_user && mapping->is_writable && !mapping_is_anonymous(perf_text(data, mapping->path)))
        range->obstacle = OBSTACLE_MODIFIED;
}

/* Narrows the range to the image's segment, and says whether there is one. */
static bool show_image(const struct decoding *decoding, uint32_t image, uint64_t address,
                       struct memory_range *range)
{
    const struct binary *binary = decoding->path.code.images.items[image].binary;
    ARRAY_FOR(segment, binary->segments) {
        clip(range, address, segment->address + range->bias);
        clip(range, address, segment->address + segment->file_size + range->bias);
    }
    range->image = image;
    return binary_segment_at(binary, address - range->bias) != NULL;
}

static void show_file(const struct decoding *decoding, const struct found_file *file,
                      uint64_t address, struct memory_range *range)
{
    const struct perf_mapping *mapping = &decoding->data->mappings.items[range->mapping];
    if (file->image == NO_ID) {
        range->obstacle = OBSTACLE_FILE;
        return;
    }
    const struct image *image = &decoding->path.code.images.items[file->image];
    uint64_t in_file = address - image->bias;
    if (!image->patches &&
        !binary_address_of(image->binary, address - mapping->start + mapping->offset, &in_file)) {
        *range = (struct memory_range){address, address + 1, .period = range->period,
                                       .space = range->space, .obstacle = OBSTACLE_UNMAPPED};
        return;
    }
    range->bias = address - in_file;
    if (!show_image(decoding, file->image, address, range))
        range->obstacle = OBSTACLE_UNMAPPED;
}

static void show_kcore(const struct decoding *decoding, uint32_t kcore, uint64_t address,
                       struct memory_range *range)
{
    range->bias = 0;
    if (kcore != NO_ID && show_image(decoding, kcore, address, range))
        range->obstacle = OBSTACLE_NONE;
}

static struct memory_range mapped_range(const struct decoding *decoding, uint32_t space,
                                        uint64_t address, uint64_t time)
{
    struct memory_range range = {.end = UINT64_MAX, .period = ALWAYS, .space = space};
    clip(&range, address, 1ULL << 63);
    choose_mapping(decoding, address, time, &range);
    return range;
}

struct error *memory_find(struct decoding *decoding, uint32_t space, uint64_t address,
                          uint64_t time, struct memory_range *range)
{
    *range = mapped_range(decoding, space, address, time);
    if (!range->obstacle) {
        struct found_file *file;
        TRY(files_find(&decoding->files, range->mapping, &file));
        show_file(decoding, file, address, range);
    }
    if (range->obstacle && is_kernel_address(address)) {
        uint32_t kcore;
        TRY(files_kcore(&decoding->files, &kcore));
        show_kcore(decoding, kcore, address, range);
    }
    return NULL;
}

void memory_peek(const struct decoding *decoding, uint32_t space, uint64_t address, uint64_t time,
                 struct memory_range *range)
{
    const struct files *files = &decoding->files;
    *range = mapped_range(decoding, space, address, time);
    uint32_t file = range->obstacle ? NO_ID : map_get(&files->file_of_mapping, range->mapping);
    if (is_kernel_address(address) != (space == KERNEL_SPACE) ||
        (!range->obstacle && file == NO_ID)) {
        range->obstacle = OBSTACLE_FILE;
        return;
    }
    if (!range->obstacle)
        show_file(decoding, &files->found.items[file], address, range);
    if (range->obstacle && is_kernel_address(address) && files->has_opened_kcore)
        show_kcore(decoding, files->kcore, address, range);
    if (!range->obstacle && !decoding->path.code.images.items[range->image].has_run)
        range->obstacle = OBSTACLE_FILE;
}

static const char *name_of(const struct decoding *decoding, const struct memory_range *range)
{
    return perf_text(decoding->data, decoding->data->mappings.items[range->mapping].path);
}

bool memory_is_wanted(const struct decoding *decoding, const struct memory_range *range)
{
    if (range->obstacle == OBSTACLE_UNMAPPED)
        return !is_kernel_address(range->start) || path_wants_module(&decoding->path, "vmlinux");
    return path_wants_module(&decoding->path, name_of(decoding, range));
}

struct error *memory_report(struct decoding *decoding, const struct memory_range *range)
{
    struct recording *recording = decoding->path.recording;
    struct found_file *file;
    switch (range->obstacle) {
    case OBSTACLE_FILE:
        TRY(files_find(&decoding->files, range->mapping, &file));
        if (file->is_reported)
            return NULL;
        file->is_reported = true;
        return recording_add_gap(recording, "%s", file->problem);
    case OBSTACLE_MODIFIED:
        return recording_add_gap(recording,
                                 "code of %s was not decoded where it had been made writable: it "
                                 "may differ from the file",
                                 name_of(decoding, range));
    case OBSTACLE_AMBIGUOUS:
        return recording_add_gap(recording,
                                 "%s was not decoded where it replaced another mapping: the trace "
                                 "has no timestamps that tell which ran",
                                 name_of(decoding, range));
    default:
        return recording_add_gap(recording,
                                 "%s code ran at addresses for which the recording names no file, "
                                 "or a file that has no code there",
                                 is_kernel_address(range->start) ? "kernel" : "user");
    }
}
