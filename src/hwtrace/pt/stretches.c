/* Follows tokens by shortcuts. Whatever is unusual ends a stretch or drops it, for the walker. */
#include "hwtrace/pt/stretches.h"

#include <sys/param.h>

enum {
    KNOWN_RANGES = 16,
    TAIL_MAX_RUNS = 256,
};

struct follower {
    const struct decoding *decoding;
    const struct pt_window *window;
    struct pt_part part; /* a copy, as neighbouring parts share a line of the processor's cache */
    struct pt_reader reader;
    struct token token; /* the next, which is not yet used up */
    uint64_t address;   /* of the next run */
    unsigned entry;     /* enum run_entry, or 0 at the start of a stretch */
    uint64_t time;      /* at the start of the stretch */
    struct pt_stretch stretch;
    struct memory_range range, known[KNOWN_RANGES];
    uint32_t known_count;
    uint32_t open_calls; /* how many of `returns` are the stretch's own */
    struct return_stack returns;
};

void pt_part_free(struct pt_part *part)
{
    ARRAY_FREE(part->stretches);
    ARRAY_FREE(part->taken);
    ARRAY_FREE(part->addresses);
}

void pt_part_uncount(const struct pt_part *part, const struct pt_stretch *stretch)
{
    for (uint32_t index = 0; index < stretch->shortcut_count; index++)
        part->shortcuts->list.items[part->taken.items[stretch->first_shortcut + index]].count--;
}

static uint64_t time_of(const struct follower *follower)
{
    uint64_t time = 0;
    pt_clock_read(&follower->reader.clock, follower->reader.settings, follower->window->reference,
                  &time);
    return time;
}

/* Sets the range to that of the address, and says whether its code is known. */
static bool enter_range(struct follower *follower)
{
    struct pt_stretch *stretch = &follower->stretch;
    struct memory_range *range = follower->known, *end = range + KNOWN_RANGES;
    while (range < end && (range->space != stretch->space ||
                           !memory_range_holds(range, follower->address, follower->time)))
        range++;
    if (range == end) {
        range = &follower->known[follower->known_count++ % KNOWN_RANGES];
        memory_peek(follower->decoding, stretch->space, follower->address, follower->time, range);
    }
    follower->range = *range;
    stretch->period.from = MAX(stretch->period.from, range->period.from);
    stretch->period.until = MIN(stretch->period.until, range->period.until);
    return !range->obstacle;
}

static inline bool is_in_known_code(struct follower *follower)
{
    const struct memory_range *range = &follower->range;
    return follower->address - range->start < range->end - range->start || enter_range(follower);
}

static inline struct error *take_return(struct follower *follower, bool is_compressed,
                                        uint64_t *address)
{
    *address = return_stack_pop(&follower->returns);
    if (!follower->open_calls)
        return ARRAY_PUSH(follower->part.addresses, is_compressed ? *address : 0);
    follower->open_calls--;
    return NULL;
}

/* Takes the token of a return or an indirect transfer. The address becomes 0 if there is none. */
static inline struct error *take_target(struct follower *follower, enum shortcut_end end)
{
    struct pt_reader *reader = &follower->reader;
    if (follower->token.kind == TOKEN_BIT)
        pt_reader_next(reader, &follower->token); /* in case the shortcut used up the bits */
    if (follower->token.kind > TOKEN_TARGET) {
        follower->address = 0;
        return NULL;
    }
    bool has_target = follower->token.kind == TOKEN_TARGET;
    follower->entry = RUN_ENTRY_TRANSFER;
    if (end == SHORTCUT_RETURN)
        TRY(take_return(follower, !has_target, &follower->address));
    if (has_target) {
        follower->address = follower->token.address;
    } else if (end == SHORTCUT_RETURN && pt_reader_bit(reader) &&
               reader->settings->compresses_returns) {
        reader->bit_count--;
    } else if (end == SHORTCUT_RETURN || !pt_reader_take_deferred(reader, &follower->address)) {
        follower->address = 0;
    }
    return NULL;
}

static inline struct error *find_shortcut(struct follower *follower, uint32_t *id)
{
    const struct pt_reader *reader = &follower->reader;
    struct shortcuts *shortcuts = follower->part.shortcuts;
    uint32_t image = follower->range.image;
    unsigned count = MIN(reader->bit_count, SHORTCUT_MAX_BITS);
    struct shortcut_start start = {
        follower->address - follower->range.bias, follower->entry,
        (reader->bits >> (reader->bit_count - count) & ((1U << count) - 1)) | 1U << count,
        count && count == reader->bit_count && reader->at < reader->limit &&
            pt_is_tip(reader->bytes[reader->at])};
    *id = map_get(&shortcuts->of_image.items[image], shortcut_key(start));
    return *id == NO_ID ? shortcuts_add(shortcuts, image, start, id) : NULL;
}

/* Goes on to a token that is no bit or near target, or to unknown code, unless it gets stuck. */
static struct error *take_shortcuts(struct follower *follower, bool *is_stuck)
{
    struct shortcuts *shortcuts = follower->part.shortcuts;
    const struct memory_range *range = &follower->range;
    *is_stuck = true;
    while (follower->token.kind <= TOKEN_TARGET && is_in_known_code(follower)) {
        uint32_t id;
        TRY(find_shortcut(follower, &id));
        struct shortcut *shortcut = &shortcuts->list.items[id];
        if (shortcut->end == SHORTCUT_STUCK || shortcut->low + range->bias < range->start ||
            shortcut->high + range->bias > range->end)
            return NULL;
        if (shortcut->end == SHORTCUT_FAR) {
            *is_stuck = follower->token.kind == TOKEN_BIT;
            return NULL;
        }
        TRY(ARRAY_PUSH(follower->part.taken, id));
        shortcut->count++;
        for (unsigned index = 0; index < shortcut->call_count; index++)
            return_stack_push(&follower->returns,
                              shortcuts->calls.items[shortcut->first_call + index] + range->bias);
        follower->open_calls += shortcut->call_count;
        follower->reader.bit_count -= shortcut->bits_used;
        follower->address = shortcut->next + range->bias;
        follower->entry = shortcut->next_entry;
        if (shortcut->end != SHORTCUT_BRANCH)
            TRY(take_target(follower, shortcut->end));
        if (!follower->address)
            return NULL;
        pt_reader_next(&follower->reader, &follower->token);
    }
    *is_stuck = false;
    return NULL;
}

/*
 * The few runs between a stretch and its event are the walker's. They are followed here too, since
 * only the event confirms the stretch, and since their calls are needed for the next one.
 */
static struct error *follow_tail(struct follower *follower, bool *fits)
{
    struct traced_code *code = &follower->part.shortcuts->code;
    const struct token *token = &follower->token;
    bool names_place = token->kind != TOKEN_TARGET && token->kind != TOKEN_DISABLE;
    *fits = false;
    for (unsigned count = 0; !*fits && count < TAIL_MAX_RUNS && is_in_known_code(follower);
         count++) {
        uint64_t bias = follower->range.bias;
        uint32_t id;
        TRY(traced_code_run_at(code, follower->range.image, follower->address - bias, 0, &id));
        const struct code_run *run = &code->runs.items[id];
        struct run_position position;
        if (run->barrier || run->is_patched)
            break;
        if (names_place && run_holds(run, token_place(token) - bias)) {
            *fits = traced_code_find_position(code, run, token_place(token) - bias, &position);
            break;
        }
        if (names_place && run_needs_packet(run))
            break;
        if (run_calls(run))
            return_stack_push(&follower->returns, run_end(run) + bias);
        if (run->transfer == TRANSFER_RETURN)
            return_stack_pop(&follower->returns);
        *fits = run_needs_packet(run) || token_disables_after(token, run, bias);
        follower->address = run_successor(run) + bias;
    }
    return NULL;
}

static struct error *note_end(struct follower *follower)
{
    struct pt_stretch *stretch = &follower->stretch;
    struct pt_part *part = &follower->part;
    stretch->shortcut_count = part->taken.count - stretch->first_shortcut;
    stretch->pop_count = part->addresses.count - stretch->first_pop;
    stretch->push_count = MIN(follower->open_calls, follower->returns.count);
    for (uint32_t depth = stretch->push_count; depth-- > 0;)
        TRY(ARRAY_PUSH(part->addresses, return_stack_peek(&follower->returns, depth)));
    stretch->end_address = follower->address;
    stretch->end_entry = follower->entry;
    stretch->end_position = follower->window->start + follower->reader.at;
    stretch->end_time = time_of(follower);
    stretch->token = follower->token;
    stretch->reader = follower->reader;
    return NULL;
}

/* As the walker does, it takes a path for true that leads into unknown code or up to a loss. */
static struct error *confirm(struct follower *follower, bool *fits)
{
    if (follower->range.obstacle || follower->token.kind >= TOKEN_LOSS) {
        follower->returns.count = 0;
        *fits = true;
        return NULL;
    }
    return follow_tail(follower, fits);
}

/* The token is the first after `address`. */
static struct error *add_stretch(struct follower *follower, uint64_t address, uint32_t space)
{
    struct pt_part *part = &follower->part;
    struct pt_stretch *stretch = &follower->stretch;
    stretch->start_position = follower->window->start + follower->reader.at;
    stretch->start_address = follower->address = address;
    stretch->start_bit_count = follower->reader.bit_count;
    stretch->space = is_kernel_address(address) ? KERNEL_SPACE : space;
    stretch->period = ALWAYS;
    stretch->first_pop = part->addresses.count;
    stretch->first_shortcut = part->taken.count;
    follower->entry = follower->open_calls = 0;
    follower->time = time_of(follower);
    if (!enter_range(follower))
        return NULL;
    bool is_stuck, fits = false;
    TRY(take_shortcuts(follower, &is_stuck));
    TRY(note_end(follower));
    if (!is_stuck)
        TRY(confirm(follower, &fits));
    if (fits && stretch->shortcut_count)
        return ARRAY_PUSH(part->stretches, *stretch);
    pt_part_uncount(part, stretch);
    part->taken.count = stretch->first_shortcut;
    part->addresses.count = stretch->first_pop;
    follower->returns.count = fits ? follower->returns.count : 0;
    return NULL;
}

/* A guess, from the switches and execs that perf recorded. NO_ID if there is none. */
static uint32_t likely_space(const struct follower *follower)
{
    const struct tasks *tasks = &follower->decoding->tasks;
    const struct pt_window *window = follower->window;
    uint32_t stream = (uint32_t)(window->stream - window->data->streams.items);
    uint64_t time = time_of(follower), until;
    uint32_t task = tasks_running(tasks, stream, time, &until);
    if (task == NO_ID)
        return NO_ID;
    uint32_t space = tasks->tasks.items[task].space;
    return window->data->pt.has_time ? tasks_space_at(tasks, space, time) : space;
}

static struct error *follow_part(struct follower *follower, const struct pt_standpoint *standpoint)
{
    struct token *token = &follower->token;
    if (standpoint) {
        *token = *standpoint->token;
        follower->returns = *standpoint->returns;
        TRY(add_stretch(follower, standpoint->address, standpoint->space));
    } else {
        follower->reader.at = follower->part.from;
        follower->reader.clock = (struct pt_clock){0};
        pt_reader_forget(&follower->reader);
        pt_reader_next(&follower->reader, token);
    }
    while (token->kind != TOKEN_END && follower->reader.at <= follower->part.to) {
        bool goes_on = token->kind != TOKEN_BIT && token->kind != TOKEN_DISABLE && token->address;
        uint64_t address = token->address;
        uint32_t space = goes_on ? likely_space(follower) : NO_ID;
        follower->reader.bit_count = 0;
        pt_reader_next(&follower->reader, token);
        if (space != NO_ID)
            TRY(add_stretch(follower, address, space));
    }
    return NULL;
}

struct error *pt_part_decode(struct pt_part *part, const struct decoding *decoding,
                             const struct pt_window *window, const struct pt_standpoint *standpoint)
{
    part->stretches.count = part->taken.count = part->addresses.count = 0;
    struct follower follower = {decoding, window, *part, .reader = window->reader};
    struct error *error = follow_part(&follower, standpoint);
    *part = follower.part;
    return error;
}
