/* Expands each rewritten block into the original blocks that it holds, and ticks those off. */
#include "validate/lockstep.h"

#include <signal.h>

#include "store/load.h"

enum {
    MOST_NESTED_SIGNALS = 8,
    MOST_DETOURS = 8,
};

/* How far the latest rewritten block has been ticked off. A signal handler sets it aside. */
struct progress {
    const struct module_pair *pair;
    uint32_t block, original;
    uint32_t next_held, end_held;
    uint32_t pieces_left, next_piece;
    bool is_unfinished;
};

/* What one side has done since the last common block. */
struct detour {
    uint32_t layout[MOST_DETOURS], layout_count;
    struct validation_step first; /* that was not layout */
};

struct lockstep_walker {
    const struct lockstep_rules *rules;
    struct trace_cursor *cursors[SIDES];
    struct validation_step steps[SIDES]; /* the original's is the next to be ticked off */
    struct detour detours[SIDES];
    struct progress progress, interrupted[MOST_NESTED_SIGNALS];
    uint32_t signal_depth;
    struct common_block common[MOST_COMMON_BLOCKS]; /* a ring */
    uint64_t common_count, read_count, position;
    bool is_lost;         /* unexplained code ran since the last common block */
    bool may_be_overlaid; /* unexplained code made a system call */
    bool has_executed;    /* the last common step was an exec */
    struct error *error;
};

static void walker_free(struct lockstep_walker *walker)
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
static void read_step(struct lockstep_walker *walker, enum side side)
{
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
    } else if (step->kind == STEP_SIGNAL || step->kind == STEP_END) {
        step->value = event->value;
    }
}

static void note_layout(struct detour *detour, uint32_t block)
{
    if (!detour->first.kind && detour->layout_count < MOST_DETOURS)
        detour->layout[detour->layout_count++] = block;
}

static void note_step(struct lockstep_walker *walker, enum side side)
{
    if (!walker->detours[side].first.kind)
        walker->detours[side].first = walker->steps[side];
}

static void clear_detour(struct detour *detour)
{
    detour->layout_count = 0;
    detour->first.kind = STEP_NONE;
}

static void advance_original(struct lockstep_walker *walker)
{
    const struct validation_step *step = &walker->steps[BEFORE];
    for (read_step(walker, BEFORE); step->kind == STEP_BLOCK; read_step(walker, BEFORE)) {
        walker->read_count++;
        if (!walker->rules->is_silent[step->module][step->block])
            break;
        note_layout(&walker->detours[BEFORE], step->block);
    }
}

static void add_common(struct lockstep_walker *walker)
{
    const struct progress *progress = &walker->progress;
    walker->common[walker->common_count++ % MOST_COMMON_BLOCKS] = (struct common_block){
        .modules = {progress->pair->modules[BEFORE], progress->pair->modules[AFTER]},
        .blocks = {progress->original, progress->block},
    };
}

static void agree(struct lockstep_walker *walker)
{
    FOR_SIDES(side)
        clear_detour(&walker->detours[side]);
    walker->is_lost = false;
    walker->has_executed = walker->steps[BEFORE].kind == STEP_EXEC;
    walker->position = walker->read_count;
    advance_original(walker);
}

/* Passes the original's next block if the rewritten program need not show it. */
static bool skip_original(struct lockstep_walker *walker)
{
    const struct validation_step *step = &walker->steps[BEFORE];
    if (step->kind != STEP_BLOCK)
        return false;
    const struct module_pair *pair = &walker->rules->comparison->pairs->list.items[step->module];
    uint8_t flags = pair->translation->flags[step->block];
    if (!(flags & ORIGINAL_OPTIONAL) && !(walker->is_lost && !(flags & ORIGINAL_HELD)))
        return false;
    note_step(walker, BEFORE);
    advance_original(walker);
    return true;
}

static bool is_next(const struct lockstep_walker *walker, uint32_t held)
{
    const struct module_pair *pair = walker->progress.pair;
    const struct validation_step *step = &walker->steps[BEFORE];
    return step->kind == STEP_BLOCK && step->module == pair->modules[BEFORE] &&
           translation_agrees(pair->translation, held, step->block);
}

/* A block of an ignored function may have been folded with one that counts, in either's place. */
static bool tick_off(struct lockstep_walker *walker, uint32_t held)
{
    struct progress *progress = &walker->progress;
    const struct translation *translation = progress->pair->translation;
    if (walker->rules->is_silent[progress->pair->modules[BEFORE]][held] &&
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
static bool tick_off_held(struct lockstep_walker *walker, bool has_begun)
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
static bool go_on(struct lockstep_walker *walker, const struct translated_block *translated)
{
    walker->progress.block = walker->steps[AFTER].block;
    walker->progress.next_piece = translated->next;
    if (walker->common_count)
        walker->common[(walker->common_count - 1) % MOST_COMMON_BLOCKS].blocks[AFTER] =
            walker->progress.block;
    clear_detour(&walker->detours[AFTER]);
    return true;
}

static bool follow_part(struct lockstep_walker *walker, const struct module_pair *pair,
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
    return (walker->is_lost ||
            walker->rules->is_silent[pair->modules[BEFORE]][translated->origin]) &&
           tick_off(walker, translated->origin);
}

static bool follow_block(struct lockstep_walker *walker)
{
    const struct comparison *comparison = walker->rules->comparison;
    struct validation_step *step = &walker->steps[AFTER];
    struct progress *progress = &walker->progress;
    const struct module_pair *pair =
        &comparison->pairs->list.items[comparison->pairs->of_rewritten[step->module]];
    const struct translated_block *translated = &pair->translation->translated_blocks[step->block];
    step->origin_module = pair->modules[BEFORE];
    step->origin = translated->origin;
    if (translated->kind == TRANSLATED_LAYOUT) {
        note_layout(&walker->detours[AFTER], step->block);
        return true;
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
        const struct graph *graph = comparison_module(comparison, pair, AFTER)->graph;
        walker->may_be_overlaid |= graph->blocks.items[step->block].end == END_SYSTEM;
        note_step(walker, AFTER);
        return walker->is_lost = true;
    }
    *progress = (struct progress){
        .pair = pair,
        .block = step->block,
        .original = NO_ID,
        .next_held = translated->first_held,
        .end_held = translated->first_held + translated->held_count,
        .pieces_left = translated->piece_count,
        .next_piece = translated->next,
        .is_unfinished = translated->is_unfinished,
    };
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

static bool follow_event(struct lockstep_walker *walker)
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

/* Layout that both runs went through is common too, and a jump in it can be the fault. */
static void add_common_layout(struct lockstep_walker *walker, uint32_t next[SIDES])
{
    const struct detour *detours = walker->detours;
    uint32_t used[SIDES] = {0, 0};
    struct common_block last = walker->common[(walker->common_count - 1) % MOST_COMMON_BLOCKS];
    const struct module_pair *pair =
        &walker->rules->comparison->pairs->list.items[last.modules[BEFORE]];
    uint32_t position = 0;
    for (uint32_t index = 0; index < detours[AFTER].layout_count; index++) {
        uint32_t block = detours[AFTER].layout[index];
        if (block >= pair->translation->block_counts[AFTER])
            break;
        for (uint32_t other = used[BEFORE]; other < detours[BEFORE].layout_count; other++) {
            if (detours[BEFORE].layout[other] != pair->translation->translated_blocks[block].origin)
                continue;
            last.blocks[BEFORE] = detours[BEFORE].layout[other];
            last.blocks[AFTER] = block;
            walker->common[walker->common_count++ % MOST_COMMON_BLOCKS] = last;
            position = used[BEFORE] = other + 1;
            used[AFTER] = index + 1;
            break;
        }
    }
    walker->position += position;
    FOR_SIDES(side) {
        const struct validation_step *first = &detours[side].first;
        next[side] = first->kind == STEP_BLOCK ? first->block : NO_ID;
        if (used[side] < detours[side].layout_count)
            next[side] = detours[side].layout[used[side]];
    }
}

static bool is_asynchronous(const struct validation_step *step)
{
    int64_t signal = step->value;
    return step->kind == STEP_SIGNAL && signal != SIGSEGV && signal != SIGBUS && signal != SIGILL &&
           signal != SIGFPE && signal != SIGTRAP && signal != SIGABRT;
}

static const char *find_doubt(const struct lockstep_walker *walker)
{
    const struct validation_step *original = &walker->steps[BEFORE],
                                 *rewritten = &walker->steps[AFTER];
    if (original->kind == STEP_GAP || rewritten->kind == STEP_GAP)
        return "a trace has a gap";
    if (walker->may_be_overlaid)
        return "code that the original lacks made system calls, and may have mapped other code "
               "over the probed code";
    if (walker->is_lost)
        return "the rewritten program went into code that could not be mapped";
    if (is_asynchronous(original) || is_asynchronous(rewritten))
        return "a signal arrived at another point, which may be a matter of timing";
    if (walker->has_executed && rewritten->kind != STEP_BLOCK)
        return "after an exec only the original ran traced code: it may have been started by name";
    return NULL;
}

static void describe(struct lockstep_walker *walker, struct divergence *divergence)
{
    *divergence = (struct divergence){.exists = true, .doubt = find_doubt(walker)};
    FOR_SIDES(side) {
        note_step(walker, side);
        divergence->next[side] = walker->detours[side].first;
    }
    if (!walker->common_count)
        return;
    uint32_t next[SIDES];
    add_common_layout(walker, next);
    uint64_t count = walker->common_count;
    for (uint64_t index = count < MOST_COMMON_BLOCKS ? 0 : count - MOST_COMMON_BLOCKS;
         index < count; index++)
        divergence->common[divergence->common_count++] = walker->common[index % MOST_COMMON_BLOCKS];
    divergence->position = walker->position;
    if (!divergence->doubt)
        divergence->cause = cause_of_turn(walker->rules->comparison,
                                          &divergence->common[divergence->common_count - 1], next);
}

struct error *lockstep_follow(const struct lockstep_rules *rules, const uint32_t threads[SIDES],
                              struct divergence *divergence, uint64_t *compared)
{
    CLEANUP(walker_free) struct lockstep_walker walker = {.rules = rules};
    FOR_SIDES(side)
        TRY(trace_cursor_open("a recording", rules->comparison->recordings[side], threads[side],
                              &walker.cursors[side]));
    advance_original(&walker);
    bool agrees;
    do {
        read_step(&walker, AFTER);
        agrees =
            walker.steps[AFTER].kind == STEP_BLOCK ? follow_block(&walker) : follow_event(&walker);
    } while (agrees && walker.steps[AFTER].kind != STEP_END);
    if (!agrees)
        describe(&walker, divergence);
    *compared += agrees ? walker.read_count : walker.position;
    return walker.error;
}
