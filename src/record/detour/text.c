/* Writing the jumps into a process's code, and taking them out. Its pages become private. */
#include <string.h>
#include <sys/param.h>

#include "record/detour/detours.h"
#include "record/detour/text.h"
#include "record/sites.h"

/* The part of a placement that an image covers. */
struct text {
    const struct layout *layout;
    uint64_t start; /* in the process */
    size_t offset, size;
};

static struct text text_of(const struct layout *layout, const struct placement *placement)
{
    uint64_t first = layout->start + placement->bias;
    uint64_t start = MAX(placement->start, first), end = MIN(placement->end, first + layout->size);
    return (struct text){layout, start, start < end ? start - first : 0,
                         start < end ? end - start : 0};
}

static struct error *read_text(const struct thread *thread, const struct text *text,
                               uint8_t **bytes)
{
    *bytes = malloc(text->size ?: 1);
    return *bytes ? memory_read(thread_memory(thread), text->start, *bytes, text->size)
                  : error_no_memory();
}

struct error *text_check(const struct thread *thread, const struct layout *layout,
                         const struct placement *placement)
{
    struct text text = text_of(layout, placement);
    AUTO_FREE uint8_t *present = NULL;
    TRY(read_text(thread, &text, &present));
    return memcmp(present, layout->original + text.offset, text.size) == 0
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "its code is not as the file has it");
}

struct error *text_patch(const struct thread *thread, const struct placement *placement)
{
    struct text text = text_of(&placement->image->moved->layout, placement);
    return memory_update(thread_memory(thread), text.start, text.layout->original + text.offset,
                         placement->image->patched + text.offset, text.size);
}

/* What the program has written or mapped there since is kept: a byte is ours only with its jump. */
static void restore_bytes(const struct text *text, const uint8_t *patched, const uint8_t *present,
                          uint8_t *wanted)
{
    const uint8_t *original = text->layout->original + text->offset;
    size_t page = (size_t)getpagesize();
    for (size_t done = 0, part; done < text->size; done += part) {
        part = MIN(page - (text->start + done) % page, text->size - done);
        size_t changed = 0, left = 0;
        for (size_t at = done; at < done + part; at++) {
            changed += patched[at] != original[at];
            left += patched[at] != original[at] && present[at] == patched[at];
        }
        for (size_t at = done; at < done + part; at++)
            wanted[at] =
                2 * left >= changed && present[at] == patched[at] ? original[at] : present[at];
    }
}

struct error *detours_restore(const struct thread *thread, const struct placement *placement)
{
    struct text text = text_of(&placement->image->moved->layout, placement);
    AUTO_FREE uint8_t *present = NULL, *wanted = NULL;
    TRY(read_text(thread, &text, &present));
    TRY(ALLOCATE(wanted, text.size));
    restore_bytes(&text, placement->image->patched + text.offset, present, wanted);
    return sites_update(thread_memory(thread), text.start, present, wanted, text.size);
}

/* detours_show_instruction() leaves original bytes in place of breakpoints. */
bool detours_are_intact(const struct thread *thread, const struct placement *placement)
{
    struct text text = text_of(&placement->image->moved->layout, placement);
    AUTO_FREE uint8_t *present = NULL;
    if (error_discard(read_text(thread, &text, &present)))
        return true;
    for (size_t at = 0, offset = text.offset; at < text.size; at++, offset++)
        if (present[at] != placement->image->patched[offset] &&
            !(role_is_trap(text.layout->roles[offset]) &&
              present[at] == text.layout->original[offset]) &&
            !(text.layout->roles[offset] == ROLE_ORIGINAL &&
              (present[at] == BREAKPOINT_BYTE ||
               graph_block_containing(text.layout->plan->graph, text.layout->start + offset) ==
                   NO_ID)))
            return false;
    return true;
}

void detours_show_instruction(const struct thread *thread, uint64_t pointer)
{
    ARRAY_FOR(placement, thread_space(thread)->placements) {
        if (placement->engine != &detour_engine ||
            !placement_overlaps(placement, pointer, pointer + 1))
            continue;
        const struct layout *layout = &placement->image->moved->layout;
        size_t offset = pointer - placement->bias - layout->start;
        struct instruction instruction;
        if (offset >= layout->size ||
            !instruction_decode(layout->original + offset, layout->size - offset, 0, &instruction))
            return;
        for (size_t at = offset; at < offset + instruction.size; at++)
            if (!role_is_trap(layout->roles[at]) || layout->roles[at] == ROLE_TRAP_ENTRY)
                return;
        error_discard(memory_write(thread_memory(thread), pointer, layout->original + offset,
                                   instruction.size));
    }
}

struct detoured_text detours_text(const struct placement *placement)
{
    const struct image *image = placement->image;
    struct text text = text_of(&image->moved->layout, placement);
    return (struct detoured_text){text.start,
                                  text.size,
                                  text.layout->original + text.offset,
                                  image->patched + text.offset,
                                  image->origin + placement->bias,
                                  image->size};
}
