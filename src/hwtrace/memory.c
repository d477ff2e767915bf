/* Looks an address up in the history of a space's mappings. */
#include "hwtrace/memory.h"

#include <inttypes.h>

static void clip(struct view *view, uint64_t address, uint64_t edge)
{
    if (edge <= address && edge > view->start)
        view->start = edge;
    if (edge > address && edge < view->end)
        view->end = edge;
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
                           struct view *view)
{
    const struct perf_data *data = decoding->data;
    const struct placement *placements = decoding->tasks.placements.items, *chosen = NULL;
    bool has_time = data->pt.has_time, is_user = !is_kernel_address(address);
    for (uint32_t id = decoding->tasks.spaces.items[view->space].newest; id != NO_ID;
         id = placements[id].older) {
        const struct perf_mapping *mapping = &data->mappings.items[placements[id].mapping];
        const struct perf_mapping *newer = chosen ? &data->mappings.items[chosen->mapping] : NULL;
        clip(view, address, mapping->start);
        clip(view, address, mapping->end);
        if (address < mapping->start || address >= mapping->end)
            continue;
        if (!chosen || (has_time && chosen->time > time)) {
            view->period.until = chosen ? chosen->time : UINT64_MAX;
            chosen = &placements[id];
        } else if (is_user && was_modified(data, newer, mapping)) {
            view->obstacle = OBSTACLE_MODIFIED;
        } else if (!map_alike(data, newer, mapping)) {
            if (is_user && !has_time)
                view->obstacle = OBSTACLE_AMBIGUOUS;
            break;
        }
    }
    if (!chosen) {
        view->obstacle = OBSTACLE_UNMAPPED;
        return;
    }
    view->mapping = chosen->mapping;
    view->period.from = has_time && chosen->time <= time ? chosen->time : 0;
    const struct perf_mapping *mapping = &data->mappings.items[chosen->mapping];
    if (is_user && mapping->is_writable && !mapping_is_anonymous(perf_text(data, mapping->path)))
        view->obstacle = OBSTACLE_MODIFIED;
}

/* Narrows the view to the image's segment, and says whether there is one. */
static bool show_image(const struct decoding *decoding, uint32_t image, uint64_t address,
                       struct view *view)
{
    const struct binary *binary = decoding->path.code.images.items[image].binary;
    ARRAY_FOR(segment, binary->segments) {
        clip(view, address, segment->address + view->bias);
        clip(view, address, segment->address + segment->file_size + view->bias);
    }
    view->image = image;
    return binary_segment_at(binary, address - view->bias) != NULL;
}

static struct error *find_image(struct decoding *decoding, uint64_t address, struct view *view)
{
    const struct perf_mapping *mapping = &decoding->data->mappings.items[view->mapping];
    struct found_file *file;
    TRY(files_find(&decoding->files, view->mapping, &file));
    if (file->image == NO_ID) {
        view->obstacle = OBSTACLE_FILE;
        return NULL;
    }
    const struct image *image = &decoding->path.code.images.items[file->image];
    uint64_t in_file = address - image->bias;
    if (!image->patches &&
        !binary_address_of(image->binary, address - mapping->start + mapping->offset, &in_file)) {
        *view = (struct view){address, address + 1, .period = view->period, .space = view->space,
                              .obstacle = OBSTACLE_UNMAPPED};
        return NULL;
    }
    view->bias = address - in_file;
    if (!show_image(decoding, file->image, address, view))
        view->obstacle = OBSTACLE_UNMAPPED;
    return NULL;
}

struct error *memory_view(struct decoding *decoding, uint32_t space, uint64_t address,
                          uint64_t time, struct view *view)
{
    *view = (struct view){.end = UINT64_MAX, .period = ALWAYS, .space = space};
    clip(view, address, 1ULL << 63);
    choose_mapping(decoding, address, time, view);
    if (!view->obstacle)
        TRY(find_image(decoding, address, view));
    if (!view->obstacle || !is_kernel_address(address))
        return NULL;
    uint32_t kcore;
    TRY(files_kcore(&decoding->files, &kcore));
    view->bias = 0;
    if (kcore != NO_ID && show_image(decoding, kcore, address, view))
        view->obstacle = OBSTACLE_NONE;
    return NULL;
}

static const char *name_of(const struct decoding *decoding, const struct view *view)
{
    return perf_text(decoding->data, decoding->data->mappings.items[view->mapping].path);
}

bool memory_is_wanted(const struct decoding *decoding, const struct view *view)
{
    if (view->obstacle == OBSTACLE_UNMAPPED)
        return !is_kernel_address(view->start) || path_wants_module(&decoding->path, "vmlinux");
    return path_wants_module(&decoding->path, name_of(decoding, view));
}

struct error *memory_report(struct decoding *decoding, const struct view *view)
{
    struct recording *recording = decoding->path.recording;
    struct found_file *file;
    switch (view->obstacle) {
    case OBSTACLE_FILE:
        TRY(files_find(&decoding->files, view->mapping, &file));
        if (file->is_reported)
            return NULL;
        file->is_reported = true;
        return recording_add_gap(recording, "%s", file->problem);
    case OBSTACLE_MODIFIED:
        return recording_add_gap(recording,
                                 "code of %s was not decoded where it had been made writable: it "
                                 "may differ from the file",
                                 name_of(decoding, view));
    case OBSTACLE_AMBIGUOUS:
        return recording_add_gap(recording,
                                 "%s was not decoded where it replaced another mapping: the trace "
                                 "has no timestamps that tell which ran",
                                 name_of(decoding, view));
    default:
        return recording_add_gap(recording,
                                 "%s code ran at addresses for which the recording names no file",
                                 is_kernel_address(view->start) ? "kernel" : "user");
    }
}
