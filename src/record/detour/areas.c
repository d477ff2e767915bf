/*
 * Gives each thread an area of its own, since a locked increment would cost several times the
 * program's work. The areas are shared with us, so their counts outlast any end of the thread.
 */
#include <sys/mman.h>
#include <sys/param.h>

#include "record/detour/counters.h"
#include "record/detour/detours.h"
#include "record/detour/pair_sites.h"

/*
 * This far below the libraries, arenas leave the target's own mappings the addresses that they
 * would have. They still lie where the sanitizers allow a program to have memory.
 */
#define ARENA_DISTANCE (1ULL << 37)

enum {
    /* The first arena takes about this much of a process's address space. */
    FIRST_ARENA_SIZE = 32 << 20,
    FIRST_ARENA_AREAS_MIN = 4,
    FIRST_ARENA_AREAS_MAX = 64,
    ROOM_FOR_LATER_MODULES = 2 << 20,
};

/* A thread must be stopped to be given a larger area, so there is room for what may come. */
static uint64_t choose_area_size(const struct supervisor *supervisor)
{
    const struct detours *detours = supervisor->detours;
    uint64_t size = detours->area_size - detours->ring_end;
    ARRAY_FOR(module, supervisor->session->modules.loaded)
        if (!(*module)->moved_plan)
            size += (*module)->plan->graph->blocks.count * sizeof(uint64_t);
    if (!selection_is_closed(&supervisor->session->selection))
        size += MAX(size, ROOM_FOR_LATER_MODULES);
    return roundup(detours->ring_end + size, (uint64_t)getpagesize());
}

static struct error *add_arena(struct supervisor *supervisor, uint64_t least_size)
{
    struct detours *detours = supervisor->detours;
    uint64_t area_size = choose_area_size(supervisor);
    uint32_t count = (uint32_t)MAX(MIN(FIRST_ARENA_SIZE / area_size, FIRST_ARENA_AREAS_MAX),
                                   FIRST_ARENA_AREAS_MIN);
    uint32_t taken = 0;
    ARRAY_FOR(other, detours->arenas)
        taken += (*other)->area_size >= least_size ? (*other)->area_count : 0;
    count = MAX(count, taken);

    TRY(ARRAY_RESERVE(detours->arenas, 1));
    AUTO_FREE struct arena *arena = calloc(1, sizeof(*arena) + count * sizeof(struct area));
    if (!arena)
        return error_no_memory();
    *arena =
        (struct arena){.area_size = area_size, .area_count = count, .ring_end = detours->ring_end};
    TRY(detours_extend_file(detours, count * area_size, &arena->file_offset));
    arena->memory = mmap(NULL, count * area_size, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_NORESERVE, detours->file, (off_t)arena->file_offset);
    if (arena->memory == MAP_FAILED)
        return error_errno("cannot map counters");
    for (uint32_t index = 0; index < count; index++)
        arena->areas[index] = (struct area){
            arena, index * area_size, (void *)(arena->memory + index * area_size), 0, 0, 0};
    detours->arenas.items[detours->arenas.count++] = TAKE(arena);
    return NULL;
}

static struct area *find_free(struct arena *arena, uint64_t least_size)
{
    for (uint32_t index = 0; arena->area_size >= least_size && index < arena->area_count; index++)
        if (!arena->areas[index].is_taken)
            return &arena->areas[index];
    return NULL;
}

static struct error *map_free_area(struct lender *lender, struct area **area)
{
    struct space_detours *own = &thread_space(lender->thread)->detours;
    struct detours *detours = lender->supervisor->detours;
    struct arena *arena = NULL;
    for (uint32_t index = 0; !arena || !*area; index++) {
        if (index == detours->arenas.count)
            TRY(add_arena(lender->supervisor, own->area_size));
        arena = detours->arenas.items[index];
        *area = find_free(arena, own->area_size);
    }
    int64_t start;
    uint64_t size = arena->area_count * arena->area_size;
    uint64_t end = own->arenas.count ? own->arenas.items[own->arenas.count - 1].start
                                     : thread_space(lender->thread)->vdso - ARENA_DISTANCE;
    TRY(lender_map(lender, false, end - size, size, arena->file_offset, &start));
    TRY(remote_check(start, "map counters"));
    return ARRAY_PUSH(own->arenas, (struct mapped_arena){arena, (uint64_t)start});
}

struct error *areas_assign(struct lender *lender, struct thread *thread)
{
    const struct space_detours *own = &thread_space(thread)->detours;
    struct thread_detours *its = &thread->detours;
    if (its->next_area && its->next_area->arena->area_size >= own->area_size)
        return NULL;
    struct area *area = NULL;
    ARRAY_FOR(mapped, own->arenas)
        area = area ?: find_free(mapped->arena, own->area_size);
    if (!area)
        TRY(map_free_area(lender, &area));
    if (its->next_area && its->next_area != its->area)
        its->next_area->is_taken = false;
    its->next_area = area;
    area->is_taken = area->was_taken = true;
    ring_reset(area);
    return NULL;
}

uint64_t area_address(const struct space *space, const struct area *area)
{
    ARRAY_FOR(mapped, space->detours.arenas)
        if (area && mapped->arena == area->arena)
            return mapped->start + area->offset;
    return 0;
}

bool detours_own_area(const struct space *space, uint64_t pointer)
{
    ARRAY_FOR(mapped, space->detours.arenas)
        if (pointer - mapped->start < mapped->arena->area_count * mapped->arena->area_size)
            return true;
    return false;
}

struct error *areas_unmap_all(struct lender *lender)
{
    __auto_type arenas = &thread_space(lender->thread)->detours.arenas;
    while (arenas->count) {
        struct mapped_arena mapped = arenas->items[--arenas->count];
        TRY(lender_unmap(lender, mapped.start, mapped.arena->area_count * mapped.arena->area_size));
    }
    return NULL;
}

/* Reading a page that was never written would make one. Marks are bytes, so they are not added. */
static void add_area(const struct detours *detours, const struct area *area, bool has_marks,
                     uint64_t *sums)
{
    off_t base = (off_t)(area->arena->file_offset + area->offset);
    off_t end = base + (off_t)MIN(area->arena->area_size, detours->area_size);
    const volatile uint64_t *words = (const void *)area->head;
    for (off_t at = base + detours->ring_end;
         (at = lseek(detours->file, at, SEEK_DATA)) >= 0 && at < end;) {
        off_t hole = MIN(lseek(detours->file, at, SEEK_HOLE), end);
        for (size_t word = (size_t)(at - base) / sizeof(*sums);
             word < (size_t)(hole - base) / sizeof(*sums); word++)
            sums[word] = has_marks ? sums[word] | words[word] : sums[word] + words[word];
        at = MAX(hole, at + 1);
    }
}

struct error *areas_add_up(struct supervisor *supervisor)
{
    const struct detours *detours = supervisor->detours;
    AUTO_FREE uint64_t *sums = NULL;
    TRY(ALLOCATE(sums, detours->area_size / sizeof(*sums)));
    ARRAY_FOR(arena, detours->arenas)
        for (uint32_t index = 0; index < (*arena)->area_count; index++)
            if ((*arena)->areas[index].was_taken)
                add_area(detours, &(*arena)->areas[index],
                         supervisor->session->options->mode == MODE_HIT, sums);
    ARRAY_FOR(moved, detours->modules)
        counters_read(*moved, sums);
    return pair_sites_add_up(supervisor);
}

void areas_free(struct detours *detours)
{
    ARRAY_FOR(arena, detours->arenas) {
        munmap((*arena)->memory, (*arena)->area_count * (*arena)->area_size);
        free(*arena);
    }
    ARRAY_FREE(detours->arenas);
}
