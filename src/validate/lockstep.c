/* Expands each rewritten block into the original blocks that it holds, and ticks those off. */
#include <sys/param.h>

#include "store/load.h"
#include "validate/walker.h"

#define STEP_NAME "comparing"

enum {
    READS_PER_PROGRESS = 1 << 12
};

static void walker_free(struct walker *walker)
{
    FOR_SIDES(side)
        trace_cursor_free(walker->cursors[side]);
}

static enum step_kind kind_of(const struct event *event)
{
    static const uint8_t kinds[EVENT_KINDS] = {
        [EVENT_BLOCK] = STEP_BLOCK, [EVENT_SIGNAL_ENTER] = STEP_SIGNAL,
        [EVENT_EXEC] = STEP_EXEC,   [EVENT_SIGNAL_RETURN] = STEP_SIGNAL_RETURN,
        [EVENT_GAP] = STEP_GAP,     [EVENT_THREAD_END] = STEP_END,
    };
    return event ? kinds[event->kind] : STEP_GAP;
}

/* A trace that stops without an end, or cannot be read, has a gap there. */
static void read_step(struct walker *walker, enum side side)
{
    struct read_ahead *ahead = &walker->ahead[side];
    if (ahead->next < ahead->count) {
        walker->steps[side].block = ahead->blocks[ahead->next++];
        return;
    }
    const struct event *event = NULL;
    do {
        if (!walker->error)
            walker->error = trace_cursor_next(walker->cursors[side], &event);
    } while (!kind_of(event));
    struct validation_step *step = &walker->steps[side];
    *step = (struct validation_step){.kind = kind_of(event), .origin = NO_ID};
    if (!event)
        return;
    if (step->kind == STEP_BLOCK) {
        step->module = event->module;
        step->block = event->block;
        ahead->next = 0;
        if (side == BEFORE && ++walker->read_aheads % READS_PER_PROGRESS == 0)
            trace_cursor_report(walker->cursors[side], walker->rules->comparison->observer,
                                STEP_NAME);
        ahead->count = trace_cursor_next_blocks(walker->cursors[side], ahead->blocks, READ_AHEAD);
    } else if (step->kind == STEP_SIGNAL || step->kind == STEP_END) {
        step->value = event->value;
    }
}

static void note_layout(struct aside *aside, uint32_t block)
{
    if (!aside->first.kind && aside->layout_count < MOST_ASIDES)
        aside->layout[aside->layout_count++] = block;
}

void walker_note_step(struct walker *walker, enum side side)
{
    if (!walker->asides[side].first.kind)
        walker->asides[side].first = walker->steps[side];
}

static void clear_aside(struct aside *aside)
{
    aside->layout_count = 0;
    aside->first.kind = STEP_NONE;
}

void walker_advance_original(struct walker *walker)
{
    const struct validation_step *step = &walker->steps[BEFORE];
    for (read_step(walker, BEFORE); step->kind == STEP_BLOCK; read_step(walker, BEFORE)) {
        const struct module_rules *rules = &walker->rules->modules[step->module];
        walker->read_count++;
        if (step->block >= rules->block_count)
            walker->thunk_count++;
        else if (rules->is_silent[step->block])
            note_layout(&walker->asides[BEFORE], step->block);
        else
            break;
    }
}

const struct module_pair *walker_advance_rewritten(struct walker *walker)
{
    const struct module_pairs *pairs = walker->rules->comparison->pairs;
    struct validation_step *step = &walker->steps[AFTER];
    for (read_step(walker, AFTER); step->kind == STEP_BLOCK; read_step(walker, AFTER)) {
        const struct module_pair *pair = &pairs->list.items[pairs->of_rewritten[step->module]];
        if (step->block >= pair->translation->block_counts[AFTER])
            continue;
        step->origin_module = pair->modules[BEFORE];
        step->origin = pair->translation->translated_blocks[step->block].origin;
        return pair;
    }
    return NULL;
}

void walker_begin_block(struct walker *walker, const struct module_pair *pair)
{
    uint32_t block = walker->steps[AFTER].block;
    const struct translated_block *translated = &pair->translation->translated_blocks[block];
    walker->progress = (struct progress){
        .pair = pair,
        .block = block,
        .original = NO_ID,
        .next_held = translated->first_held,
        .end_held = translated->first_held + translated->held_count,
        .pieces_left = translated->piece_count,
        .next_piece = translated->next,
        .is_unfinished = translated->is_unfinished,
    };
}

static void add_common(struct walker *walker)
{
    const struct progress *progress = &walker->progress;
    walker->common[walker->common_count++ % MOST_COMMON_BLOCKS] = (struct common_block){
        .modules = {progress->pair->modules[BEFORE], progress->pair->modules[AFTER]},
        .blocks = {progress->original, progress->block},
    };
}

static void agree(struct walker *walker)
{
    FOR_SIDES(side)
        clear_aside(&walker->asides[side]);
    walker->is_lost = false;
    walker->jump_count = 0;
    walker->has_executed = walker->steps[BEFORE].kind == STEP_EXEC;
    walker->position = walker->read_count;
    walker_advance_original(walker);
}

/* Passes the original's next block if the rewritten program need not show it. */
static bool skip_original(struct walker *walker)
{
    const struct validation_step *step = &walker->steps[BEFORE];
    if (step->kind != STEP_BLOCK)
        return false;
    const struct module_pair *pair = &walker->rules->comparison->pairs->list.items[step->module];
    uint8_t flags = pair->translation->flags[step->block];
    flags |=
        walker->rules->modules[step->module].may_be_unseen[step->block] ? ORIGINAL_OPTIONAL : 0;
    if (!(flags & ORIGINAL_OPTIONAL) && !(walker->is_lost && !(flags & ORIGINAL_HELD)))
        return false;
    walker->has_guessed |= !(flags & ORIGINAL_OPTIONAL);
    walker_note_step(walker, BEFORE);
    walker_advance_original(walker);
    return true;
}

static bool is_next(const struct walker *walker, uint32_t held)
{
    const struct module_pair *pair = walker->progress.pair;
    const struct validation_step *step = &walker->steps[BEFORE];
    return step->kind == STEP_BLOCK && step->module == pair->modules[BEFORE] &&
           translation_agrees(pair->translation, held, step->block);
}

/* A block of an ignored function may have been folded with one that counts, in either's place. */
static bool tick_off(struct walker *walker, uint32_t held)
{
    struct progress *progress = &walker->progress;
    const struct translation *translation = progress->pair->translation;
    if (walker->rules->modules[progress->pair->modules[BEFORE]].is_silent[held] &&
        !(translation->flags[held] & ORIGINAL_IGNORED && is_next(walker, held)))
        return true;
    while (!is_next(walker, held))
        if (!skip_original(walker))
            return translation->flags[translation->twins[held]] & ORIGINAL_HAS_IGNORED_TWIN;
    progress->original = walker->steps[BEFORE].block;
    add_common(walker);
    agree(walker);
    return true;
}

/* A signal can stop a joined block halfway, so the rest waits if the original has one there. */
static bool tick_off_held(struct walker *walker, bool has_begun)
{
    struct progress *progress = &walker->progress;
    for (; progress->next_held < progress->end_held; progress->next_held++) {
        if (has_begun && walker->steps[BEFORE].kind != STEP_BLOCK)
            return true;
        if (!tick_off(walker, progress->pair->translation->held.items[progress->next_held]))
            return false;
        has_begun = true;
    }
    return true;
}

/* The rewritten block goes on with the last common one. */
static bool go_on(struct walker *walker, const struct translated_block *translated)
{
    walker->progress.block = walker->steps[AFTER].block;
    walker->progress.next_piece = translated->next;
    if (walker->common_count)
        walker->common[(walker->common_count - 1) % MOST_COMMON_BLOCKS].blocks[AFTER] =
            walker->progress.block;
    clear_aside(&walker->asides[AFTER]);
    return true;
}

static bool follow_part(struct walker *walker, const struct module_pair *pair,
                        const struct translated_block *translated)
{
    struct progress *progress = &walker->progress;
    bool goes_on = progress->pair == pair && progress->is_unfinished &&
                   progress->original != NO_ID &&
                   translation_agrees(pair->translation, translated->origin, progress->original);
    progress->is_unfinished = translated->is_unfinished;
    if (goes_on)
        return go_on(walker, translated);
    progress->pair = pair;
    progress->block = walker->steps[AFTER].block;
    walker->has_guessed |= walker->is_lost;
    return (walker->is_lost ||
            walker->rules->modules[pair->modules[BEFORE]].is_silent[translated->origin]) &&
           tick_off(walker, translated->origin);
}

static bool follow_block(struct walker *walker, const struct module_pair *pair)
{
    const struct validation_step *step = &walker->steps[AFTER];
    struct progress *progress = &walker->progress;
    const struct translated_block *translated = &pair->translation->translated_blocks[step->block];
    walker->jump_count = translated->kind == TRANSLATED_LAYOUT ? walker->jump_count + 1 : 0;
    if (translated_is_silent(translated)) {
        note_layout(&walker->asides[AFTER], step->block);
        return !walker->has_hung || walker->jump_count <= pair->translation->block_counts[AFTER];
    }
    if (progress->pieces_left && progress->pair == pair && progress->next_piece == step->block) {
        progress->pieces_left--;
        return go_on(walker, translated);
    }
    if (progress->next_held < progress->end_held)
        return false;
    if (translated->kind == TRANSLATED_PART)
        return follow_part(walker, pair, translated);
    if (translated->kind == TRANSLATED_NONE) {
        if (translated->is_piece && !walker->is_lost)
            return false;
        walker_note_step(walker, AFTER);
        return walker->is_lost = true;
    }
    walker_begin_block(walker, pair);
    return tick_off_held(walker, false);
}

/* The processor's branch tracers see neither a signal's number nor how a thread ended. */
static bool knows_values(const struct comparison *comparison)
{
    FOR_SIDES(side) {
        const char *engine = comparison->recordings[side]->engine;
        if (strcmp(engine, "pt") == 0 || strcmp(engine, "bts") == 0)
            return false;
    }
    return true;
}

static bool follow_event(struct walker *walker)
{
    const struct validation_step *step = &walker->steps[AFTER];
    while (skip_original(walker))
        continue;
    if (step->kind != walker->steps[BEFORE].kind || step->kind == STEP_GAP ||
        (step->value != walker->steps[BEFORE].value && knows_values(walker->rules->comparison)))
        return false;
    if (step->kind == STEP_END)
        return true;
    agree(walker);
    if (step->kind == STEP_SIGNAL)
        walker->interrupted[walker->signal_depth++ % MOST_NESTED_SIGNALS] = walker->progress;
    walker->progress = (struct progress){0};
    if (step->kind == STEP_SIGNAL_RETURN && walker->signal_depth)
        walker->progress = walker->interrupted[--walker->signal_depth % MOST_NESTED_SIGNALS];
    return tick_off_held(walker, true);
}

/* The next block that is not silent, or NO_ID if that is not among those read ahead. */
static inline uint32_t peek_original(const struct read_ahead *ahead,
                                     const struct module_rules *rules, uint32_t *next)
{
    while (*next < ahead->count) {
        uint32_t block = ahead->blocks[(*next)++];
        if (block >= rules->block_count)
            break;
        if (!rules->is_silent[block])
            return block;
    }
    return NO_ID;
}

/*
 * The shortcut for most of a run: takes the rewritten blocks that have been read ahead, for as long
 * as each is whole and holds just what the original ran. It has the effect of follow_block().
 */
static void follow_plain_blocks(struct walker *walker, const struct module_pair *pair)
{
    struct read_ahead *ours = &walker->ahead[BEFORE], *theirs = &walker->ahead[AFTER];
    const struct module_rules *rules = &walker->rules->modules[pair->modules[BEFORE]];
    const struct translation *translation = pair->translation;
    const uint64_t first_common = walker->common_count;
    uint64_t common = first_common;
    uint32_t expected = walker->steps[BEFORE].block, read = ours->next, ticked = ours->next;
    for (uint32_t next = theirs->next; next < MIN(theirs->count, theirs->next + MOST_ASIDES);) {
        uint32_t block = theirs->blocks[next++];
        if (block >= translation->block_counts[AFTER])
            break;
        const struct translated_block *translated = &translation->translated_blocks[block];
        if (translated_is_silent(translated))
            continue;
        const uint32_t *held = &translation->held.items[translated->first_held];
        uint32_t index = 0, reached = ticked;
        for (; index < translated->held_count && held[index] == expected; index++) {
            reached = read;
            expected = peek_original(ours, rules, &read);
        }
        if (!index || index < translated->held_count || translated->piece_count ||
            translated->is_unfinished)
            break;
        for (index = 0; index < translated->held_count; index++)
            walker->common[common++ % MOST_COMMON_BLOCKS] = (struct common_block){
                {pair->modules[BEFORE], pair->modules[AFTER]}, {held[index], block}};
        ticked = reached;
        theirs->next = next;
    }
    if (common == first_common)
        return;
    walker->common_count = common;
    walker->read_count += ticked - ours->next;
    ours->next = ticked;
    const struct common_block *last = &walker->common[(common - 1) % MOST_COMMON_BLOCKS];
    walker->progress =
        (struct progress){pair, last->blocks[AFTER], .original = last->blocks[BEFORE]};
    agree(walker);
}

static bool is_between_blocks(const struct walker *walker, const struct module_pair *pair)
{
    const struct progress *progress = &walker->progress;
    return progress->next_held >= progress->end_held && !progress->pieces_left &&
           walker->steps[BEFORE].kind == STEP_BLOCK &&
           walker->steps[BEFORE].module == pair->modules[BEFORE];
}

/* Follows both traces from the rewritten step on. Tells whether they agree to their end. */
static bool follow(struct walker *walker)
{
    for (;;) {
        const struct module_pair *pair = walker_advance_rewritten(walker);
        if (!(pair ? follow_block(walker, pair) : follow_event(walker)))
            return false;
        if (walker->steps[AFTER].kind == STEP_END)
            return true;
        if (pair && is_between_blocks(walker, pair))
            follow_plain_blocks(walker, pair);
    }
}

/* The same from where walker_rejoin() has left them. */
static bool follow_again(struct walker *walker)
{
    FOR_SIDES(side)
        clear_aside(&walker->asides[side]);
    if (walker->steps[AFTER].kind == STEP_BLOCK)
        return tick_off_held(walker, false) && follow(walker);
    return follow_event(walker) && (walker->steps[AFTER].kind == STEP_END || follow(walker));
}

/* Clears `exists` if the divergence lies in noise, and the traces meet again after it. */
static struct error *step_over_noise(struct walker *walker, struct divergence *divergence,
                                     struct finding *finding, uint64_t *left_out)
{
    if (!divergence->common_count || divergence->doubt || divergence->cause == CAUSE_CODE)
        return NULL;
    const struct common_block last = divergence->common[divergence->common_count - 1];
    bool is_noise;
    TRY(comparison_leave_out(walker->rules->comparison, last.modules[BEFORE], last.blocks[BEFORE],
                             finding, &is_noise));
    if (!is_noise)
        return NULL;
    uint64_t start = walker->read_count - walker->thunk_count;
    TRY(walker_rejoin(walker, divergence));
    *left_out += divergence->exists ? 0 : walker->read_count - walker->thunk_count - start;
    return NULL;
}

struct error *lockstep_follow(const struct lockstep_rules *rules, const uint32_t threads[SIDES],
                              struct divergence *divergence, struct finding *finding)
{
    CLEANUP(walker_free)
    struct walker walker = {.rules = rules, .has_hung = finding->timed_out[AFTER]};
    FOR_SIDES(side)
        TRY(trace_cursor_open("a recording", rules->comparison->recordings[side], threads[side],
                              &walker.cursors[side]));
    walker_advance_original(&walker);
    uint64_t left_out = 0, reached = 0, rejoined_at = UINT64_MAX;
    for (bool agrees = follow(&walker); !agrees; agrees = follow_again(&walker)) {
        walker_describe(&walker, divergence);
        reached = walker.position - walker.thunk_count;
        /* Without a common block since the last meeting, as at two endings, nothing is left to try.
         */
        if (rejoined_at != walker.common_count)
            TRY(step_over_noise(&walker, divergence, finding, &left_out));
        if (divergence->exists)
            break;
        rejoined_at = walker.common_count;
    }
    if (walker.read_aheads >= READS_PER_PROGRESS)
        observer_progress(rules->comparison->observer, STEP_NAME, 1, 1);
    reached = divergence->exists ? reached : walker.read_count - walker.thunk_count;
    finding->compared_blocks += reached > left_out ? reached - left_out : 0;
    finding->left_out_blocks += left_out;
    finding->has_guessed |= walker.has_guessed;
    finding->has_unchecked_edit |= walker.has_passed_edit;
    return walker.error;
}
