/* Maps an annex near its module, and fills each slot at its first use. */
#include "record/ptrace/annex.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum {
    /* This far from its module, an annex is seldom where the target's own memory would go. */
    DISTANCE = DISPLACED_REACH / 2 + 1,
    ATTEMPTS = 64,
    STEP = DISTANCE / ATTEMPTS,
};

/* The first address from `start` on that is clear of the other annexes. */
static uint64_t skip_annexes(const struct space *space, uint64_t start, uint64_t size)
{
    for (uint64_t before = 0; before != start;) {
        before = start;
        ARRAY_FOR(other, space->annexes)
            if (other->start && other->start < start + size && start < other->start + other->size)
                start = other->start + other->size;
    }
    return start;
}

/* Leaves `start` 0 if the target may not map code, or has no room. */
static struct error *map_memory(struct supervisor *supervisor, struct thread *thread,
                                struct annex *annex)
{
    const struct graph *graph = annex->module->plan->graph;
    uint64_t base = annex->bias + graph->base, end = annex->bias + graph->end;
    int64_t result = -EEXIST;
    annex->start = 0;
    CLEANUP(remote_end) struct remote remote = {0};
    struct error *error = supervisor_begin_calls(supervisor, thread, &remote);
    for (uint64_t attempt = 0; !error && attempt < ATTEMPTS && result == -EEXIST; attempt++) {
        uint64_t distance = DISTANCE - attempt * STEP;
        uint64_t start = base > DISTANCE + STEP ? base - distance : end + distance;
        start = skip_annexes(thread_space(thread), start / STEP * STEP, annex->size);
        error = REMOTE_CALL(&remote, &result, mmap, start, annex->size, PROT_READ | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE,
                            UINT64_MAX);
    }
    annex->start = !error && result > 0 ? (uint64_t)result : 0;
    if (error && error->code == ERROR_UNSUPPORTED)
        error_free(TAKE(error));
    return error;
}

static struct error *find_annex(struct supervisor *supervisor, struct thread *thread,
                                const struct placement *placement, struct annex **result)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(annex, space->annexes) {
        *result = annex;
        if (annex->module == placement->module && annex->bias == placement->bias)
            return NULL;
    }
    uint64_t size = (uint64_t)placement->module->plan->sites.count * DISPLACED_SIZE;
    TRY(ARRAY_PUSH(space->annexes, (struct annex){
                                       .module = placement->module,
                                       .bias = placement->bias,
                                       .size = roundup(size, (uint64_t)getpagesize()),
                                   }));
    *result = &space->annexes.items[space->annexes.count - 1];
    return map_memory(supervisor, thread, *result);
}

struct error *annex_map(struct supervisor *supervisor, struct thread *thread,
                        const struct placement *placement)
{
    struct annex *annex;
    return find_annex(supervisor, thread, placement, &annex);
}

struct error *annex_slot(struct supervisor *supervisor, struct thread *thread,
                         const struct placement *placement, uint32_t site, uint64_t *slot)
{
    struct annex *annex;
    TRY(find_annex(supervisor, thread, placement, &annex));
    uint64_t offset = (uint64_t)site * DISPLACED_SIZE, first_word = 0;
    /* A child lacks an annex that another thread of its parent mapped while it was being born. */
    if (annex->start && error_discard(memory_read(thread_memory(thread), annex->start + offset,
                                                  &first_word, sizeof(first_word))))
        TRY(map_memory(supervisor, thread, annex));
    *slot = annex->start ? annex->start + offset : 0;
    if (!*slot || first_word)
        return NULL;

    struct instruction instruction;
    const uint8_t *bytes = module_decode_site(annex->module, site, annex->bias, &instruction);
    uint8_t code[DISPLACED_SIZE];
    if (displaced_build(&instruction, bytes, *slot, code))
        return memory_write(thread_memory(thread), *slot, code, sizeof(code));
    *slot = 0;
    return NULL;
}

bool annex_leave(const struct space *space, struct registers *registers, bool *has_fired)
{
    *has_fired = false;
    ARRAY_FOR(annex, space->annexes) {
        uint64_t offset = registers_pointer(registers) - annex->start;
        if (!annex->start || offset / DISPLACED_SIZE >= annex->module->plan->sites.count)
            continue;
        struct instruction instruction;
        module_decode_site(annex->module, offset / DISPLACED_SIZE, annex->bias, &instruction);
        *has_fired = !displaced_leave(&instruction, offset % DISPLACED_SIZE, registers);
        return true;
    }
    return false;
}

struct error *annex_unmap_all(struct supervisor *supervisor, struct thread *thread)
{
    struct space *space = thread_space(thread);
    uint32_t count = space->annexes.count;
    space->annexes.count = 0;
    CLEANUP(remote_end) struct remote remote = {0};
    TRY(supervisor_begin_calls(supervisor, thread, &remote));
    for (const struct annex *annex = space->annexes.items; count--; annex++) {
        int64_t result;
        if (annex->start)
            TRY(REMOTE_CALL(&remote, &result, munmap, annex->start, annex->size));
    }
    return NULL;
}
