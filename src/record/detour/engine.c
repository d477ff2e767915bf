/* The detour engine: a module's blocks run as copies that count themselves. */
#include "record/engine.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "binary/dynamic.h"
#include "record/detour/counters.h"
#include "record/detour/detours.h"
#include "record/detour/keeper.h"
#include "record/detour/position.h"
#include "record/detour/suspended.h"
#include "record/detour/text.h"

enum {
    RING_SIZE = 4 << 20,
    RING_SEGMENTS_MIN = 4,
};

static uint32_t choose_ring_end(const struct record_options *options)
{
    if (options->mode != MODE_TRACE)
        return (uint32_t)getpagesize();
    size_t segments = (options->buffer_size ?: RING_SIZE) / RING_SEGMENT_SIZE;
    return (uint32_t)(MIN(MAX(segments, RING_SEGMENTS_MIN), RING_SEGMENTS_MAX) + 1) *
           RING_SEGMENT_SIZE;
}

static struct error *open_engine(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    if (!relocator_is_available())
        return error_new(ERROR_UNSUPPORTED, "there are no detours for this processor");
    if (session->use == USE_SELF)
        return error_new(ERROR_UNSUPPORTED, "a tracer has no detours");
    if (session_has_shadow_stacks(session))
        return error_new(ERROR_UNSUPPORTED, "detours are not safe under shadow stacks");
    TRY(ALLOCATE(supervisor->detours, 1));
    struct detours *detours = supervisor->detours;
    *detours = (struct detours){.keeper = -1, .ring_end = choose_ring_end(session->options)};
    detours->area_size = detours->ring_end;
    detours->file = memfd_create("ucov", MFD_CLOEXEC);
    if (detours->file < 0)
        return error_errno("cannot make a file for counters");
    return session->options->mode == MODE_HIT
               ? NULL
               : detour_keeper_start(detours->file, &detours->keeper);
}

static void free_moved_module(struct moved_module *moved)
{
    ARRAY_FOR(image, moved->images)
        image_free(*image);
    layout_release(&moved->layout);
    free(moved->images.items);
    free(moved->counters);
    free(moved->pairing.sites.items);
    free(moved->appended);
    free(moved->refusal);
    free(moved);
}
DEFINE_AUTO(moved_module, free_moved_module)

static struct error *prepare(struct supervisor *supervisor, struct probed_module *module)
{
    struct detours *detours = supervisor->detours;
    if (dynamic_relocates_code(module->binary))
        return error_new(ERROR_UNSUPPORTED, "the loader writes to its code");
    AUTO(moved_module) moved = NULL;
    TRY(ALLOCATE(moved, 1));
    moved->module = module;
    TRY(module_plan_moves(module));
    TRY(layout_make(&moved->layout, module->moved_plan, module->binary));
    TRY(counters_place(detours, moved));
    TRY(ARRAY_RESERVE(detours->modules, 1));
    detours->area_size = moved->end;
    detours->block_count += module->plan->graph->blocks.count;
    module->moved = detours->modules.items[detours->modules.count++] = TAKE(moved);
    return NULL;
}

static struct error *check_threads(const struct supervisor *supervisor, const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    ARRAY_FOR(other, supervisor->threads) {
        struct registers registers;
        if (thread_space(*other) == space && supervisor->joining &&
            !error_discard(tracee_get_registers((*other)->tid, &registers)) &&
            relocator_area(&registers))
            return error_new(ERROR_UNSUPPORTED, DETOURS_RIVAL);
    }
    return NULL;
}

static struct error *assign_areas(struct lender *lender)
{
    ARRAY_FOR(thread, lender->supervisor->threads)
        if (thread_space(*thread) == thread_space(lender->thread) && (*thread)->id != NO_ID)
            TRY(areas_assign(lender, *thread));
    return NULL;
}

static struct error *arm(struct supervisor *supervisor, struct thread *thread,
                         struct placement *placement, bool is_fresh)
{
    struct space_detours *own = &thread_space(thread)->detours;
    struct moved_module *moved = placement->module->moved;
    if (own->obstacle ||
        (placement->protection & PROT_WRITE && !supervisor->session->options->has_constant_code))
        return error_new(ERROR_UNSUPPORTED, "%s", own->obstacle ?: "its code is writable");
    TRY(check_threads(supervisor, thread));
    if (!is_fresh)
        TRY(text_check(thread, &moved->layout, placement));

    CLEANUP(lender_end) struct lender lender = {.supervisor = supervisor, .thread = thread};
    struct placement armed = *placement;
    TRY(copies_map(&lender, moved, placement, &armed.image));
    if (supervisor->joining)
        TRY(suspended_check(supervisor, thread, &armed));
    own->area_size = MAX(own->area_size, moved->end);
    own->is_on = true;
    struct error *error = assign_areas(&lender) ?: text_patch(thread, &armed);
    if (error) {
        error_discard(detours_restore(thread, &armed));
        own->obstacle = "its threads cannot be given counters";
        return error;
    }
    placement->image = armed.image;
    return NULL;
}

struct error *detours_welcome(struct supervisor *supervisor, struct thread *thread)
{
    CLEANUP(lender_end) struct lender lender = {.supervisor = supervisor, .thread = thread};
    return areas_assign(&lender, thread);
}

void detours_change_area(struct thread *thread)
{
    struct thread_detours *its = &thread->detours;
    if (its->area && its->area != its->next_area)
        its->area->is_taken = false;
    its->area = its->next_area;
    its->is_inside = its->area;
    its->known_arenas = thread_space(thread)->detours.arenas.count;
}

/* What the program has put there itself stays. */
void detours_point_at_area(const struct thread *thread, struct registers *registers)
{
    const struct space *space = thread_space(thread);
    if (thread->detours.area || detours_own_area(space, relocator_area(registers)))
        relocator_set_area(registers, area_address(space, thread->detours.area));
}

void detours_dismiss(struct thread *thread)
{
    struct thread_detours *its = &thread->detours;
    if (its->next_area && its->next_area != its->area)
        its->next_area->is_taken = false;
    its->next_area = NULL;
}

void detours_release(struct thread *thread)
{
    detours_dismiss(thread);
    detours_change_area(thread);
}

void detours_note_straggler(struct supervisor *supervisor)
{
    supervisor->detours->has_stragglers = true;
}

static struct error *take_hits(struct supervisor *supervisor)
{
    return supervisor->session->options->mode == MODE_TRACE ? rings_drain(supervisor) : NULL;
}

static struct error *withdraw(struct supervisor *supervisor, struct thread *thread)
{
    if (!thread_is_alone(thread) || thread->detours.is_inside ||
        thread_space(thread)->detours.is_on)
        return NULL;
    CLEANUP(lender_end) struct lender lender = {.supervisor = supervisor, .thread = thread};
    TRY(copies_unmap_all(&lender));
    return areas_unmap_all(&lender);
}

static void close_engine(struct supervisor *supervisor)
{
    struct detours *detours = TAKE(supervisor->detours);
    if (!detours)
        return;
    if (!detours->has_stragglers)
        detour_keeper_dismiss(detours->keeper);
    ARRAY_FOR(moved, detours->modules)
        free_moved_module(*moved);
    areas_free(detours);
    close_descriptor(&detours->keeper);
    close_descriptor(&detours->file);
    free(detours->modules.items);
    free(detours);
}

const struct engine detour_engine = {
    .name = "detour",
    .open = open_engine,
    .prepare = prepare,
    .arm = arm,
    .take_hits = take_hits,
    .read_counters = areas_add_up,
    .locate = position_locate,
    .withdraw = withdraw,
    .close = close_engine,
};
