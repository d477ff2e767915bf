/* Finds the jump that led to a fault, and the part of a module that it was copied with. */
#include "record/copied_jumps.h"

#include <string.h>
#include <sys/param.h>

#include "arch/relocator.h"
#include "base/search.h"
#include "record/copied_code.h"
#include "record/detour/detours.h"
#include "record/sigtrap.h"
#include "record/sites.h"
#include "record/space.h"

enum {
    /* A breakpoint is known by this many bytes from it on, if no other place has the same. */
    TRAP_CONTEXT_SIZE = 48,
    TELLING_BYTES_MIN = 4,
};

/* Part of an executable mapping. */
struct window {
    uint8_t *bytes;
    uint64_t start;
    size_t size;
};

/* Bytes of a window that equal those of a placement. */
struct match {
    const struct placement *placement;
    uint64_t start, end;
    uint64_t shift;   /* from the placement to the copy */
    uint64_t pointer; /* in the copy, of the instruction that the thread ran */
};

static struct error *read_window(const struct thread *thread, const struct mapping *mapping,
                                 uint64_t middle, uint64_t reach, struct window *window)
{
    window->start = MAX(mapping->start, middle - MIN(middle, reach));
    uint64_t end = MIN(mapping->end, middle + reach);
    window->size = mapping->is_executable && window->start < end ? end - window->start : 0;
    TRY(ALLOCATE(window->bytes, window->size));
    if (error_discard(
            memory_read(thread_memory(thread), window->start, window->bytes, window->size)))
        window->size = 0;
    return NULL;
}

/* Keeps the longest match of those that have the `length` bytes at `here`. Gives their number. */
static unsigned find_matches(const struct window *window, const struct placement *placement,
                             const uint8_t *here, size_t length, struct match *best)
{
    struct detoured_text text = detours_text(placement);
    size_t offset = (size_t)(here - window->bytes);
    unsigned count = 0;
    for (const uint8_t *at = text.patched, *end = at + text.size;
         offset + length <= window->size &&
         (at = search_bytes(at, (size_t)(end - at), here, length));
         at++) {
        size_t before = 0, after = length, in_text = (size_t)(at - text.patched);
        if (length == JUMP_SIZE && !detours_jump_origin(placement, text.start + in_text))
            continue;
        while (before < MIN(offset, in_text) && *(here - before - 1) == *(at - before - 1))
            before++;
        while (after < MIN(window->size - offset, text.size - in_text) && here[after] == at[after])
            after++;
        uint64_t pointer = window->start + offset;
        if (before + after > best->end - best->start && pointer != text.start + in_text)
            *best = (struct match){placement, pointer - before, pointer + after,
                                   pointer - (text.start + in_text), pointer};
        if (++count > 1 && length != JUMP_SIZE)
            break;
    }
    return count;
}

/* A block without a jump is known by the few original bytes after its breakpoint. */
static void find_trap_entry(const struct window *window, const struct placement *placement,
                            uint64_t pointer, struct match *best)
{
    struct detoured_text text = detours_text(placement);
    const uint8_t *here = window->bytes + (pointer - window->start);
    ARRAY_FOR(block, placement->module->plan->graph->blocks) {
        size_t offset = block->address + placement->bias - text.start, size = 0, telling = 0;
        if (offset >= text.size || !(block->flags & BLOCK_ENTRY))
            continue;
        for (size_t most = MIN(text.size - offset, window->size - (pointer - window->start));
             size < most && here[size] == text.patched[offset + size]; size++)
            telling += here[size] != BREAKPOINT_BYTE;
        if (telling >= TELLING_BYTES_MIN && size > best->end - best->start)
            *best = (struct match){placement, pointer, pointer + size,
                                   pointer - (text.start + offset), pointer};
    }
}

static struct error *search_mapping(const struct thread *thread, const struct placement *placement,
                                    const struct mapping *mapping, uint64_t pointer, bool is_trap,
                                    struct match *best)
{
    struct detoured_text text = detours_text(placement);
    AUTO_FREE struct window window = {0};
    uint64_t middle = is_trap ? pointer : pointer - (text.copies - text.start);
    TRY(read_window(thread, mapping, middle, 2 * text.size + text.copies_size, &window));
    struct match only = {0};
    if (is_trap && pointer - window.start < window.size &&
        find_matches(&window, placement, window.bytes + (pointer - window.start), TRAP_CONTEXT_SIZE,
                     &only) == 1)
        *best = only;
    else if (is_trap && pointer - window.start < window.size)
        find_trap_entry(&window, placement, pointer, best);
    for (size_t at = 0; !is_trap && at < window.size; at++) {
        const uint8_t *jump =
            relocator_find_jump(window.bytes + at, window.size - at, window.start + at, pointer);
        if (!jump)
            break;
        find_matches(&window, placement, jump, JUMP_SIZE, best);
        at = (size_t)(jump - window.bytes);
    }
    return NULL;
}

static struct error *note_small_copy(struct session *session, struct probed_module *module,
                                     uint64_t address, uint64_t size)
{
    for (uint64_t end = address + size; address < end; address++) {
        uint32_t block = graph_block_at(module->plan->graph, address);
        if (block != NO_ID && module->plan->site_of[block] != NO_ID)
            module->site_flags[module->plan->site_of[block]] |= SITE_COPIED;
    }
    return copied_code_note(session, module);
}

static struct error *follow_large_copy(struct supervisor *supervisor, struct thread *thread,
                                       const struct match *match)
{
    struct placement copy = *match->placement;
    copy.start = match->start;
    copy.end = match->end;
    copy.bias += match->shift;
    copy.file_base += match->shift;
    copy.has_hooks = false;
    sigtrap_refresh(thread);
    TRY(space_add_copy(supervisor, thread_space(thread), copy));
    return sites_write(thread_memory(thread), thread_space(thread)->placements.items, true);
}

static struct error *mend(struct supervisor *supervisor, struct thread *thread,
                          const struct match *match, bool *is_targets)
{
    struct detoured_text text = detours_text(match->placement);
    uint64_t original = match->pointer - match->shift;
    if (error_discard(memory_write(thread_memory(thread), match->start,
                                   text.original + (match->start - match->shift - text.start),
                                   match->end - match->start)))
        return recording_add_gap(supervisor->session->recording,
                                 "ucov caused a SIG%s: the target ran a copy of code of %s that "
                                 "has one of its changes. Leave that code out with --exclude",
                                 sigabbrev_np(WSTOPSIG(thread->status)),
                                 match->placement->module->path);
    *is_targets = false;
    TRY(tracee_set_pointer(
        thread->tid, (detours_jump_origin(match->placement, original) ?: original) + match->shift));
    return match->end - match->start < LARGE_COPY_SIZE
               ? note_small_copy(supervisor->session, match->placement->module,
                                 match->start - match->shift - match->placement->bias,
                                 match->end - match->start)
               : follow_large_copy(supervisor, thread, match);
}

struct error *copied_jumps_explain(struct supervisor *supervisor, struct thread *thread,
                                   bool *is_targets)
{
    const struct space *space = thread_space(thread);
    struct registers registers;
    siginfo_t signal;
    if (!space->detours.images.count)
        return NULL;
    TRY(tracee_get_signal(thread->tid, &signal));
    TRY(tracee_get_registers(thread->tid, &registers));
    bool is_trap = signal.si_signo == SIGTRAP && signal.si_code == SI_KERNEL;
    bool is_fault = signal.si_signo == SIGSEGV && signal.si_code > 0;
    uint64_t pointer = registers_pointer(&registers) - (is_trap ? BREAKPOINT_SIZE : 0);
    /* A hooking library aims the jump that it copies, and then has the detours end. */
    uint64_t address;
    struct probed_module *module = is_fault ? detours_skip_note(thread, pointer, &address) : NULL;
    *is_targets = !module;
    if (module)
        return note_small_copy(supervisor->session, module, address, 1);
    if (is_trap ? space_placement_at(space, pointer) || detours_find_original(space, pointer)
                : !is_fault || (uintptr_t)signal.si_addr != pointer)
        return NULL;

    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(thread->tid, &mappings));
    struct match best = {0};
    ARRAY_FOR(placement, space->placements)
        ARRAY_FOR(mapping, mappings.list)
            if (placement->image)
                TRY(search_mapping(thread, placement, mapping, pointer, is_trap, &best));
    if (best.placement && is_trap)
        TRY(sigtrap_repair(supervisor, thread));
    return best.placement ? mend(supervisor, thread, &best, is_targets) : NULL;
}
