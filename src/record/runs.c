/* Derives each run's results as those of a recording, and then zeroes all that counts. */
#include "record/runs.h"

#include <string.h>
#include <sys/param.h>

#include "record/detour/state.h"
#include "record/sites.h"
#include "record/space.h"

static struct tally *tally_of(const struct run_start *start)
{
    return start->is_detoured ? &start->module->moved_tally : &start->module->tally;
}

struct run_start runs_note_start(const struct thread *thread, uint64_t pointer)
{
    const struct placement *placement = space_placement_at(thread_space(thread), pointer);
    if (!placement || !placement->engine)
        return (struct run_start){0};
    struct run_start start = {placement->module, pointer - placement->bias,
                              placement->engine == &detour_engine};
    tally_turn_away(tally_of(&start), start.address);
    return start;
}

static void clear_tally(struct tally *tally)
{
    const struct plan *plan = tally->plan;
    if (!plan)
        return;
    memset(tally->hits, 0, plan->sites.count * sizeof(*tally->hits));
    memset(tally->corrections, 0, plan->graph->blocks.count * sizeof(*tally->corrections));
}

static void clear_areas(const struct detours *detours)
{
    ARRAY_FOR(arena, detours->arenas)
        for (const struct area *area = (*arena)->areas;
             area < (*arena)->areas + (*arena)->area_count; area++)
            if (area->was_taken)
                memset((uint8_t *)area->head + detours->ring_end, 0,
                       MIN((*arena)->area_size, detours->area_size) - detours->ring_end);
}

struct error *runs_take_results(struct supervisor *supervisor, const struct run_start *start)
{
    struct session *session = supervisor->session;
    TRY(supervisor_read_counters(supervisor));
    TRY(session_derive(session, 0, false));
    ARRAY_FOR(module, session->modules.list) {
        clear_tally(&(*module)->tally);
        clear_tally(&(*module)->moved_tally);
    }
    if (supervisor->detours)
        clear_areas(supervisor->detours);
    session->collector.fresh.count = 0;
    collector_forget_ended(&session->collector);
    if (start->module)
        tally_join(tally_of(start), start->address, true);
    return NULL;
}

struct error *runs_rearm(const struct thread *thread)
{
    ARRAY_FOR(placement, thread_space(thread)->placements)
        if (placement_has_probes(placement))
            TRY(sites_write(thread_memory(thread), placement, true));
    return NULL;
}
