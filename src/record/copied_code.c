/* Finds the site that a stray breakpoint was copied from, by the bytes around it. */
#include "record/copied_code.h"

#include <string.h>
#include <sys/param.h>

#include "record/sigtrap.h"
#include "record/sites.h"
#include "record/space.h"

enum {
    REACH = 48, /* bytes on either side of the breakpoint that are compared */
    /* A score counts equal bytes. Another breakpoint on a site, or a jump back, says more. */
    SCORE_OF_SITE = 4,
    SCORE_OF_JUMP_BACK = 16,
    SCORE_CONVINCING = 8,
    SCORE_SUSPICIOUS = 3,
};

bool copied_code_is_faithful(const struct thread *thread, const struct placement *placement,
                             uint64_t start, uint64_t end)
{
    size_t size = end - start, available = 0;
    const uint8_t *file =
        binary_bytes_at(placement->module->binary, start - placement->bias, &available);
    AUTO_FREE uint8_t *code = available >= size ? malloc(2 * size) : NULL;
    if (!code || error_discard(memory_read(thread_memory(thread), start, code, size)))
        return false;
    uint8_t *armed = memcpy(code + size, file, size);
    sites_mark(placement->module, start - placement->bias, armed, size, true);
    for (size_t at = 0; at < size; at++)
        if (code[at] != armed[at] && code[at] != BREAKPOINT_BYTE)
            return false;
    return true;
}

/* The memory around the breakpoint. */
struct surroundings {
    uint8_t *bytes;
    uint64_t pointer;
    int64_t before, after; /* how many bytes lie before it, and from it on */
};

/* Reads as far as `reach`, but only in the breakpoint's mapping. */
static struct error *read_surroundings(const struct thread *thread, uint64_t pointer,
                                       uint64_t reach, struct surroundings *around)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(thread->tid, &mappings));
    const struct mapping *mapping = mappings_find(&mappings, pointer);
    if (!mapping)
        return error_new(ERROR_NOT_FOUND, "the breakpoint is gone");
    uint64_t before = MIN(pointer - mapping->start, reach),
             after = MIN(mapping->end - pointer, reach);
    *around = (struct surroundings){NULL, pointer, (int64_t)before, (int64_t)after};
    TRY(ALLOCATE(around->bytes, before + after));
    return memory_read(thread_memory(thread), pointer - before, around->bytes, before + after);
}

/* Compares in one direction. Gives how far the bytes agree, and adds to the score. */
static int64_t compare(const struct surroundings *around, const struct placement *placement,
                       uint32_t site, int direction, unsigned *score)
{
    const struct probed_module *module = placement->module;
    uint64_t address = module->plan->sites.items[site].address, pointer = address + placement->bias;
    const uint8_t *file = module->binary->bytes + (pointer - placement->file_base);
    int64_t limit = direction > 0 ? MIN(around->after, (int64_t)(placement->end - pointer))
                                  : MIN(around->before, (int64_t)(pointer - placement->start)) + 1;
    int64_t distance = 1;
    for (; distance < limit; distance++) {
        int64_t step = direction * distance;
        uint8_t theirs = around->bytes[around->before + step];
        /* Any two pieces of code may have padding in common. */
        if (theirs == file[step])
            *score += theirs != BREAKPOINT_BYTE && theirs != 0;
        else if (theirs == BREAKPOINT_BYTE && plan_site_at(module->plan, address + step) != NO_ID)
            *score += SCORE_OF_SITE;
        else
            break;
    }
    return distance;
}

/* A trampoline ends in a jump, relative or through an address, to just after what it copied. */
static bool jumps_back(const struct surroundings *around, uint64_t original, int64_t copied)
{
    for (int at = 1; at + (int)sizeof(uint64_t) <= around->after; at++) {
        uint64_t absolute;
        int32_t relative;
        memcpy(&absolute, around->bytes + around->before + at, sizeof(absolute));
        memcpy(&relative, around->bytes + around->before + at, sizeof(relative));
        uint64_t target = around->pointer + (uint64_t)at + sizeof(relative) + (uint64_t)relative;
        if (absolute - original - 1 < (uint64_t)copied || target - original - 1 < (uint64_t)copied)
            return true;
    }
    return false;
}

static unsigned score_site(const struct surroundings *around, const struct placement *placement,
                           uint32_t site)
{
    unsigned score = 0;
    int64_t copied = compare(around, placement, site, 1, &score);
    compare(around, placement, site, -1, &score);
    uint64_t original = placement->module->plan->sites.items[site].address + placement->bias;
    return score + (score && jumps_back(around, original, copied)) * SCORE_OF_JUMP_BACK;
}

struct origin {
    const struct placement *placement;
    uint32_t site;
};

/* The sites that fit best. */
struct origins {
    ARRAY(struct origin) list;
    unsigned score;
    bool disagree; /* on the byte that the breakpoint stands for */
};

static uint8_t original_byte(struct origin origin)
{
    const struct probed_module *module = origin.placement->module;
    return module->binary->bytes[module_site_offset(module, origin.site)];
}

static struct error *find_origins(const struct space *space, const struct surroundings *around,
                                  struct origins *origins)
{
    ARRAY_FOR(placement, space->placements) {
        for (uint32_t site = 0;
             placement_has_probes(placement) && site < placement->module->plan->sites.count;
             site++) {
            uint64_t pointer = placement->module->plan->sites.items[site].address + placement->bias;
            unsigned score =
                placement_overlaps(placement, pointer, pointer + 1) && !placement->is_moved
                    ? score_site(around, placement, site)
                    : 0;
            if (score < MAX(origins->score, SCORE_SUSPICIOUS))
                continue;
            if (score > origins->score)
                origins->list.count = origins->disagree = 0;
            origins->score = score;
            struct origin origin = {placement, site};
            TRY(ARRAY_PUSH(origins->list, origin));
            origins->disagree |= original_byte(origin) != original_byte(origins->list.items[0]);
        }
    }
    return NULL;
}

struct error *copied_code_note(struct session *session, struct probed_module *module)
{
    if (session->options->mode != MODE_HIT)
        TRY(recording_add_gap(session->recording,
                              "code of %s ran from a copy, where it is not counted", module->path));
    else if (!module->was_copied)
        observer_notice(session->options->observer,
                        "warning: code of %s ran from a copy; those of its blocks that did not "
                        "also run in place are unknown",
                        module->path);
    module->was_copied = true;
    return NULL;
}

static struct error *note_copy(struct session *session, const struct origins *origins)
{
    ARRAY_FOR(origin, origins->list)
        origin->placement->module->site_flags[origin->site] |= SITE_COPIED;
    return copied_code_note(session, origins->list.items[0].placement->module);
}

/* Whole pages of code, as V8 copies its built-in functions, are the module at a second address. */
static struct error *follow_large_copy(struct supervisor *supervisor, const struct thread *thread,
                                       uint64_t pointer, const struct origins *origins,
                                       enum stray_finding *finding)
{
    const struct placement *first = origins->list.items[0].placement;
    AUTO_FREE struct surroundings around = {0};
    if (error_discard(read_surroundings(thread, pointer, first->end - first->start, &around)))
        return NULL;
    struct placement best = {0};
    ARRAY_FOR(origin, origins->list) {
        unsigned score = 0;
        uint64_t start =
            pointer + 1 - (uint64_t)compare(&around, origin->placement, origin->site, -1, &score);
        uint64_t end =
            pointer + (uint64_t)compare(&around, origin->placement, origin->site, 1, &score);
        if (end - start <= best.end - best.start)
            continue;
        best = *origin->placement;
        uint64_t bias = pointer - best.module->plan->sites.items[origin->site].address;
        best.file_base += bias - best.bias;
        best.bias = bias;
        best.start = start;
        best.end = end;
    }
    if (best.end - best.start < LARGE_COPY_SIZE)
        return NULL;
    *finding = STRAY_PLACED;
    return space_add_copy(supervisor, thread_space(thread), best);
}

struct error *copied_code_explain(struct supervisor *supervisor, const struct thread *thread,
                                  uint64_t pointer, enum stray_finding *finding)
{
    AUTO_FREE struct surroundings around = {0};
    AUTO_FREE struct origins origins = {0};
    *finding = STRAY_TARGETS;
    if (error_discard(read_surroundings(thread, pointer, REACH, &around)) ||
        around.bytes[around.before] != BREAKPOINT_BYTE)
        return NULL;
    TRY(find_origins(thread_space(thread), &around, &origins));
    if (!origins.list.count)
        return NULL;
    if (origins.score >= REACH / 2)
        TRY(follow_large_copy(supervisor, thread, pointer, &origins, finding));
    if (*finding == STRAY_PLACED)
        return NULL;
    uint8_t byte = original_byte(origins.list.items[0]);
    if (origins.score >= SCORE_CONVINCING && !origins.disagree &&
        !error_discard(memory_write(thread_memory(thread), pointer, &byte, 1))) {
        *finding = STRAY_REMOVED;
        return note_copy(supervisor->session, &origins);
    }
    /* A program that catches the signal has breakpoints of its own. */
    if (origins.score < SCORE_CONVINCING && sigtrap_is_used(thread->process))
        return NULL;
    return recording_add_gap(supervisor->session->recording,
                             "ucov %s a SIGTRAP: the target ran a copy of code of %s that has one "
                             "of its breakpoints. Leave that code out with --exclude",
                             origins.score >= SCORE_CONVINCING ? "caused" : "may have caused",
                             origins.list.items[0].placement->module->path);
}
