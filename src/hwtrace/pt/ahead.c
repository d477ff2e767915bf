/* Cuts the window into parts at PSB packets, and checks each stretch against the walker. */
#include "hwtrace/pt/ahead.h"

#include <sys/param.h>

#include "base/parallel.h"

enum {
    CREW_MAX_SIZE = 16, /* each member learns all shortcuts anew, and the walker is only one */
    PART_SIZE = 8 << 10,
    PSB_SEARCH_SIZE = 80 << 10, /* processors offer periods of up to 64 KiB */
    /* The span starts small whenever the walker meets a new file, and then doubles. */
    LEAST_SPAN = 16 << 10,
    MOST_SPAN = 1 << 20,
    MOST_SPAN_OF_ALL_STREAMS = 8 << 20,
};

struct error *pt_crew_start(struct pt_crew *crew, struct traced_code *code)
{
    for (unsigned count = MIN(parallel_thread_count(), CREW_MAX_SIZE); count; count--)
        TRY(ARRAY_PUSH(crew->members, (struct shortcuts){.shared = code}));
    return NULL;
}

void pt_crew_free(struct pt_crew *crew)
{
    ARRAY_FOR(member, crew->members)
        shortcuts_free(member);
    ARRAY_FREE(crew->members);
}

void pt_crew_add_counts(const struct pt_crew *crew)
{
    ARRAY_FOR(member, crew->members)
        shortcuts_add_counts(member);
}

void pt_ahead_free(struct pt_ahead *ahead)
{
    ARRAY_FOR(part, ahead->parts)
        pt_part_free(part);
    ARRAY_FREE(ahead->parts);
    ahead->part_count = 0;
}

/* Drops the stretches that start before `position`, and gives the next one or NULL. */
static const struct pt_stretch *drop_before(struct pt_ahead *ahead, uint64_t position)
{
    for (; ahead->part < ahead->part_count; ahead->part++, ahead->stretch = 0) {
        const struct pt_part *part = &ahead->parts.items[ahead->part];
        for (; ahead->stretch < part->stretches.count; ahead->stretch++) {
            const struct pt_stretch *stretch = &part->stretches.items[ahead->stretch];
            if (stretch->start_position >= position)
                return stretch;
            pt_part_uncount(part, stretch);
        }
    }
    return NULL;
}

void pt_ahead_drop(struct pt_ahead *ahead)
{
    drop_before(ahead, UINT64_MAX);
    ahead->part = ahead->part_count = 0;
}

static struct error *cut_into_parts(struct pt_ahead *ahead, const struct pt_window *window)
{
    const struct pt_reader *reader = &window->reader;
    size_t from = reader->at, end = MIN(reader->at + ahead->span, reader->limit);
    do {
        size_t to = MIN(from + PART_SIZE, reader->limit);
        to += pt_find_psb(reader->bytes + to, reader->limit - to);
        if (ahead->part_count == ahead->parts.count)
            TRY(ARRAY_PUSH(ahead->parts, (struct pt_part){0}));
        struct pt_part *part = &ahead->parts.items[ahead->part_count++];
        part->from = from;
        part->to = from = to;
    } while (from < end);
    ahead->end_position = window->start + from;
    return NULL;
}

struct job {
    struct pt_ahead *ahead;
    const struct decoding *decoding;
    const struct pt_window *window;
    const struct pt_standpoint *standpoint;
    uint32_t next_part;
};

static struct error *decode_parts(void *context, uint32_t member)
{
    struct job *job = context;
    struct shortcuts *shortcuts = &job->ahead->crew->members.items[member];
    TRY(shortcuts_prepare(shortcuts));
    for (;;) {
        uint32_t index = __atomic_fetch_add(&job->next_part, 1, __ATOMIC_RELAXED);
        if (index >= job->ahead->part_count)
            return NULL;
        struct pt_part *part = &job->ahead->parts.items[index];
        part->shortcuts = shortcuts;
        TRY(pt_part_decode(part, job->decoding, job->window, index ? NULL : job->standpoint));
    }
}

static struct error *decode_ahead(struct pt_ahead *ahead, const struct decoding *decoding,
                                  struct pt_window *window, const struct pt_standpoint *standpoint)
{
    size_t most = MIN(MOST_SPAN, MOST_SPAN_OF_ALL_STREAMS / decoding->data->streams.count);
    bool is_used_up = pt_window_position(window) >= ahead->end_position;
    ahead->span = MAX(LEAST_SPAN, is_used_up ? MIN(2 * ahead->span, most) : 0);
    ahead->known_mappings = decoding->files.file_of_mapping.count;
    pt_ahead_drop(ahead);
    TRY(pt_window_fill(window, ahead->span + PSB_SEARCH_SIZE));
    TRY(cut_into_parts(ahead, window));
    struct job job = {ahead, decoding, window, standpoint, 0};
    TRY(parallel_for(MIN(ahead->crew->members.count, ahead->part_count), decode_parts, &job, NULL,
                     NULL));
    ARRAY_FOR(member, ahead->crew->members)
        TRY(shortcuts_share_runs(member));
    return NULL;
}

/* The stretch that starts at the standpoint, if what it assumed is so. */
static const struct pt_stretch *find_stretch(struct pt_ahead *ahead, const struct pt_window *window,
                                             const struct pt_standpoint *standpoint, uint64_t time)
{
    const struct pt_stretch *stretch = drop_before(ahead, pt_window_position(window));
    if (!stretch || stretch->start_position != pt_window_position(window) ||
        stretch->start_bit_count != window->reader.bit_count ||
        stretch->start_address != standpoint->address || stretch->space != standpoint->space ||
        stretch->reader.clock.is_set < window->reader.clock.is_set ||
        !period_holds(stretch->period, time) || !period_holds(stretch->period, stretch->end_time))
        return NULL;
    const address_array *addresses = &ahead->parts.items[ahead->part].addresses;
    for (uint32_t depth = 0; depth < stretch->pop_count; depth++) {
        uint64_t assumed = addresses->items[stretch->first_pop + depth];
        if (assumed && assumed != return_stack_peek(standpoint->returns, depth))
            return NULL;
    }
    return stretch;
}

static uint32_t last_run(const struct pt_part *part, const struct pt_stretch *stretch)
{
    uint32_t id = part->taken.items[stretch->first_shortcut + stretch->shortcut_count - 1];
    const struct shortcut *last = &part->shortcuts->list.items[id];
    return shortcuts_shared_run(part->shortcuts, last->first_run + last->run_count - 1);
}

static struct error *write_blocks(const struct pt_part *part, const struct pt_stretch *stretch,
                                  const struct walker *walker)
{
    struct path *path = &walker->decoding->path;
    const struct shortcuts *shortcuts = part->shortcuts;
    for (uint32_t index = 0; index < stretch->shortcut_count; index++) {
        const struct shortcut *shortcut =
            &shortcuts->list.items[part->taken.items[stretch->first_shortcut + index]];
        for (unsigned passed = 0; passed < shortcut->run_count; passed++) {
            uint32_t run = shortcuts_shared_run(shortcuts, shortcut->first_run + passed);
            TRY(path_write_run(path, walker->thread, &path->code.runs.items[run]));
        }
    }
    return NULL;
}

struct error *pt_ahead_use(struct pt_ahead *ahead, struct walker *walker, struct pt_window *window,
                           const struct token *token, struct return_stack *returns,
                           const struct pt_stretch **used)
{
    const struct decoding *decoding = walker->decoding;
    struct pt_standpoint standpoint = {walker_run(walker)->address + walker->range.bias,
                                       walker->range.space, token, returns};
    const struct pt_stretch *stretch = find_stretch(ahead, window, &standpoint, walker->time);
    if (!stretch && (pt_window_position(window) > ahead->end_position ||
                     ahead->known_mappings != decoding->files.file_of_mapping.count)) {
        TRY(decode_ahead(ahead, decoding, window, &standpoint));
        stretch = find_stretch(ahead, window, &standpoint, walker->time);
    }
    if (!(*used = stretch))
        return NULL;
    const struct pt_part *part = &ahead->parts.items[ahead->part];
    ahead->stretch++;
    walker_run(walker)->entries |= walker->entry;
    walker->run = last_run(part, stretch);
    for (uint32_t count = stretch->pop_count; count; count--)
        return_stack_pop(returns);
    for (uint32_t index = 0; index < stretch->push_count; index++)
        return_stack_push(returns,
                          part->addresses.items[stretch->first_pop + stretch->pop_count + index]);
    return decoding->path.writer ? write_blocks(part, stretch, walker) : NULL;
}
