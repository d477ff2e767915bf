/* Maps an annex near its module when it is first needed, and fills each slot at its first use. */
#include "record/ptrace/annex.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "record/ptrace/breakpoints.h"
#include "record/ptrace/remote_call.h"

enum {
    /* This far from its module, an annex is seldom where the target's own memory would go. */
    DISTANCE = DISPLACED_REACH / 2 + 1,
    STEP = 16 << 20,
    ATTEMPTS = DISTANCE / STEP,
};

/* Leaves `start` 0 if the target may not map code, or has no room. */
static struct error *map_annex(struct tracer *tracer, struct thread *thread, struct annex *annex)
{
    const struct graph *graph = annex->module->plan->graph;
    uint64_t base = annex->bias + graph->base, end = annex->bias + graph->end;
    int64_t result = -EEXIST;
    for (uint64_t attempt = 0; attempt < ATTEMPTS && result == -EEXIST; attempt++) {
        uint64_t distance = DISTANCE - attempt * STEP;
        uint64_t start = base > DISTANCE + STEP ? base - distance : end + distance;
        const uint64_t arguments[CALL_ARGUMENTS] = {
            start / STEP * STEP, annex->size, PROT_READ | PROT_EXEC,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, UINT64_MAX};
        TRY(remote_call(tracer, thread, SYS_mmap, arguments, &result));
    }
    annex->start = result > 0 ? (uint64_t)result : 0;
    return NULL;
}

static struct error *find_annex(struct tracer *tracer, struct thread *thread,
                                const struct placement *placement, struct annex **result)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(annex, space->annexes) {
        *result = annex;
        if (annex->module == placement->module && annex->bias == placement->bias)
            return NULL;
    }
    TRY(ARRAY_PUSH(space->annexes,
                   (struct annex){
                       .module = placement->module,
                       .bias = placement->bias,
                       .size = (uint64_t)placement->module->plan->sites.count * DISPLACED_SIZE,
                   }));
    *result = &space->annexes.items[space->annexes.count - 1];
    return map_annex(tracer, thread, *result);
}

struct error *annex_slot(struct tracer *tracer, struct thread *thread,
                         const struct placement *placement, uint32_t site, uint64_t *slot)
{
    struct annex *annex;
    TRY(find_annex(tracer, thread, placement, &annex));
    uint64_t offset = (uint64_t)site * DISPLACED_SIZE, first_word = 0;
    /* A child lacks an annex that another thread of its parent mapped while it was being born. */
    if (annex->start && error_discard(tracee_read(thread->tid, annex->start + offset, &first_word,
                                                  sizeof(first_word))))
        TRY(map_annex(tracer, thread, annex));
    *slot = annex->start ? annex->start + offset : 0;
    if (!*slot || first_word)
        return NULL;

    struct instruction instruction;
    const uint8_t *bytes = site_decode(annex->module, site, annex->bias, &instruction);
    uint8_t code[DISPLACED_SIZE];
    if (displaced_build(&instruction, bytes, *slot, code))
        return tracee_write(thread->tid, *slot, code, sizeof(code));
    *slot = 0;
    return NULL;
}

bool annex_leave(const struct space *space, struct registers *registers, bool *has_fired)
{
    *has_fired = false;
    ARRAY_FOR(annex, space->annexes) {
        uint64_t offset = registers_pointer(registers) - annex->start;
        if (!annex->start || offset >= annex->size)
            continue;
        struct instruction instruction;
        site_decode(annex->module, offset / DISPLACED_SIZE, annex->bias, &instruction);
        *has_fired = !displaced_leave(&instruction, offset % DISPLACED_SIZE, registers);
        return true;
    }
    return false;
}

struct error *annex_unmap_all(struct tracer *tracer, struct thread *thread)
{
    struct space *space = thread_space(thread);
    while (space->annexes.count) {
        const struct annex *annex = &space->annexes.items[--space->annexes.count];
        int64_t result;
        if (annex->start)
            TRY(remote_call(tracer, thread, SYS_munmap,
                            (uint64_t[CALL_ARGUMENTS]){annex->start, annex->size}, &result));
    }
    return NULL;
}
