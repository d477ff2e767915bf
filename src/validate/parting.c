/* Says where and how two traces have parted. */
#include <signal.h>

#include "validate/walker.h"

/* Layout that both runs went through is common too, and a jump in it can be the fault. */
static void add_common_layout(struct walker *walker, uint32_t next[SIDES])
{
    const struct aside *asides = walker->asides;
    uint32_t used[SIDES] = {0, 0};
    struct common_block last = walker->common[(walker->common_count - 1) % MOST_COMMON_BLOCKS];
    const struct module_pair *pair =
        &walker->rules->comparison->pairs->list.items[last.modules[BEFORE]];
    uint32_t position = 0;
    for (uint32_t index = 0; index < asides[AFTER].layout_count; index++) {
        uint32_t block = asides[AFTER].layout[index];
        if (block >= pair->translation->block_counts[AFTER])
            break;
        for (uint32_t other = used[BEFORE]; other < asides[BEFORE].layout_count; other++) {
            if (asides[BEFORE].layout[other] != pair->translation->translated_blocks[block].origin)
                continue;
            last.blocks[BEFORE] = asides[BEFORE].layout[other];
            last.blocks[AFTER] = block;
            walker->common[walker->common_count++ % MOST_COMMON_BLOCKS] = last;
            position = used[BEFORE] = other + 1;
            used[AFTER] = index + 1;
            break;
        }
    }
    walker->position += position;
    FOR_SIDES(side) {
        const struct validation_step *first = &asides[side].first;
        next[side] = first->kind == STEP_BLOCK ? first->block : NO_ID;
        if (used[side] < asides[side].layout_count)
            next[side] = asides[side].layout[used[side]];
    }
}

static bool is_asynchronous(const struct validation_step *step)
{
    int64_t signal = step->value;
    return step->kind == STEP_SIGNAL && signal != SIGSEGV && signal != SIGBUS && signal != SIGILL &&
           signal != SIGFPE && signal != SIGTRAP && signal != SIGABRT;
}

/* The map file says that this is another block, but it has just the instructions that were due. */
static bool contradicts_map(const struct walker *walker)
{
    const struct comparison *comparison = walker->rules->comparison;
    uint32_t signatures[SIDES];
    FOR_SIDES(side) {
        const struct validation_step *step = &walker->steps[side];
        if (step->kind != STEP_BLOCK)
            return false;
        signatures[side] = comparison->recordings[side]
                               ->modules.items[step->module]
                               .graph->signatures.items[step->block]
                               .exact;
    }
    const struct validation_step *step = &walker->steps[AFTER];
    const struct translation *translation =
        comparison->pairs->list.items[step->origin_module].translation;
    return translation->means == MEANS_FILE && signatures[BEFORE] == signatures[AFTER] &&
           translated_is_changed(&translation->translated_blocks[step->block]);
}

static const char *find_doubt(const struct walker *walker)
{
    const struct validation_step *original = &walker->steps[BEFORE],
                                 *rewritten = &walker->steps[AFTER];
    if (original->kind == STEP_GAP || rewritten->kind == STEP_GAP)
        return "a trace has a gap";
    if (walker->is_lost)
        return "the rewritten program went into code that could not be mapped. --map, or BOLT's "
               "--enable-bat, can say what it is";
    if (contradicts_map(walker))
        return "the map file disagrees with the code. It may be for another build";
    if (is_asynchronous(original) || is_asynchronous(rewritten))
        return "a signal arrived at another point, which may be a matter of timing. --level count "
               "does not compare that";
    if (walker->has_executed && rewritten->kind != STEP_BLOCK)
        return "after an exec only the original ran traced code: it may have been started by name";
    return NULL;
}

void walker_describe(struct walker *walker, struct divergence *divergence)
{
    *divergence = (struct divergence){.exists = true, .doubt = find_doubt(walker)};
    FOR_SIDES(side) {
        walker_note_step(walker, side);
        divergence->next[side] = walker->asides[side].first;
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
