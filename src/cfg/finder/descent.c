/*
 * Recursive descent. What follows a call is walked only once the callee is known to return, and
 * that knowledge spreads backwards from each return, so one linear pass reaches the fixed point.
 */
#include "cfg/finder/trial.h"

enum {
    PROGRESS_INTERVAL = 1 << 18
};

struct error *descent_reach(struct finder *finder, uint32_t position, unsigned marks)
{
    if (position == NO_ID)
        return NULL;
    unsigned before = finder->code.marks[position];
    finder->code.marks[position] |= marks | MARK_LEADER;
    return before & MARK_INSTRUCTION ? NULL : ARRAY_PUSH(finder->unwalked, position);
}

struct error *descent_mark_returning(struct finder *finder, uint32_t position)
{
    if (finder->code.marks[position] & MARK_RETURNS)
        return NULL;
    finder->code.marks[position] |= MARK_RETURNS;
    return ARRAY_PUSH(finder->returning, position);
}

static bool returns(const struct finder *finder, uint32_t position)
{
    return position == NO_ID || (finder->code.marks[position] & MARK_RETURNS);
}

struct error *descent_jump(struct finder *finder, uint32_t source, uint32_t target, unsigned marks)
{
    if (returns(finder, target))
        TRY(descent_mark_returning(finder, source));
    if (target == NO_ID)
        return NULL;
    TRY(code_link(&finder->code, source, target, LINK_JUMP));
    return descent_reach(finder, target, marks);
}

static struct error *fall(struct finder *finder, uint32_t source, unsigned marks)
{
    uint32_t next = code_next(&finder->code, source);
    finder->code.marks[source] |= MARK_FALLS;
    if (returns(finder, next))
        TRY(descent_mark_returning(finder, source));
    return descent_reach(finder, next, marks);
}

static struct error *resume(struct finder *finder, uint32_t call)
{
    if (!calls_can_resume(finder, call))
        return NULL;
    return calls_may_precede_data(finder, code_next(&finder->code, call))
               ? ARRAY_PUSH(finder->doubted_calls, call)
               : fall(finder, call, MARK_OPEN);
}

static struct error *follow_call(struct finder *finder, uint32_t position,
                                 const struct instruction *instruction, uint32_t callee)
{
    TRY(descent_reach(finder, callee, MARK_OPEN | MARK_ENTRY | MARK_CALLED));
    if (callee != NO_ID && callee > finder->last_called)
        finder->last_called = callee;
    uint32_t pad = calls_landing_pad(finder, position);
    if (pad != NO_ID)
        TRY(descent_jump(finder, position, pad, MARK_OPEN | MARK_LANDING_PAD));
    if (calls_never_return(finder, position, instruction))
        return NULL;
    /* Go's run time resumes callers by switching stacks, from functions that have no return. */
    return returns(finder, callee) || finder->go_functions.count
               ? resume(finder, position)
               : code_link(&finder->code, position, callee, LINK_CALL);
}

static struct error *follow_indirect_jump(struct finder *finder, uint32_t position,
                                          const struct instruction *instruction)
{
    if (!instruction->has_data)
        return ARRAY_PUSH(finder->jumps, (struct indirect_jump){.position = position});
    if (calls_never_return(finder, position, instruction))
        return NULL;
    return descent_jump(finder, position, calls_fixed_target(finder, instruction), MARK_OPEN);
}

static struct error *follow_transfer(struct finder *finder, uint32_t position,
                                     const struct instruction *instruction)
{
    uint32_t target = code_position(&finder->code, instruction->target);
    TRY(callbacks_note_transfer(finder, position, instruction));
    switch (instruction->end) {
    case END_BRANCH:
        TRY(descent_jump(finder, position, target, 0));
        return fall(finder, position, 0);
    case END_JUMP:
        return descent_jump(finder, position, target, 0);
    case END_CALL:
        return follow_call(finder, position, instruction, target);
    case END_INDIRECT_CALL:
        return follow_call(finder, position, instruction, calls_fixed_target(finder, instruction));
    case END_SYSTEM:
        return calls_never_return(finder, position, instruction) ? NULL : resume(finder, position);
    case END_INDIRECT_JUMP:
        return follow_indirect_jump(finder, position, instruction);
    case END_RETURN:
        return descent_mark_returning(finder, position);
    default:
        return NULL;
    }
}

/* Marks instructions up to a transfer of control, or up to those that are marked already. */
static struct error *walk(struct finder *finder, uint32_t position)
{
    struct code *code = &finder->code;
    for (uint32_t previous = NO_ID;; previous = position, position = code_next(code, position)) {
        if (code->marks[position] & MARK_INSTRUCTION) {
            code->marks[position] |= MARK_LEADER;
            return previous != NO_ID && returns(finder, position)
                       ? descent_mark_returning(finder, previous)
                       : NULL;
        }
        uint8_t shape = code->shapes[position] ?: code_shape(code, position);
        if (!shape) /* A newer processor may know it, so callers must not be cut short. */
            return descent_mark_returning(finder, previous != NO_ID ? previous : position);
        code->marks[position] |= MARK_INSTRUCTION;
        for (unsigned index = 1; index < (shape & SHAPE_SIZE); index++)
            code->marks[position + index] |= MARK_INSIDE;
        finder->walked_size += shape & SHAPE_SIZE;
        struct instruction instruction;
        if ((shape & SHAPE_NOTABLE) && code_decode(code, position, &instruction)) {
            if (instruction.end != END_FALL)
                return follow_transfer(finder, position, &instruction);
            if (instruction.exclusive == EXCLUSIVE_STORE)
                TRY(ARRAY_PUSH(finder->exclusive_stores, position));
            TRY(pointers_note_instruction(finder, position, &instruction));
        }
        code->marks[position] |= MARK_FALLS;
    }
}

static struct error *spread_returning(struct finder *finder, uint32_t position)
{
    struct code *code = &finder->code;
    while (!(code->marks[position] & MARK_LEADER)) {
        position = code_falls_from(code, position);
        if (returns(finder, position))
            return NULL;
        code->marks[position] |= MARK_RETURNS;
    }
    for (uint32_t source = position;
         (source = code_previous(code, position, source, MARK_FALLS)) != NO_ID;)
        TRY(descent_mark_returning(finder, source));
    for (uint32_t id = code->first_links[position]; id; id = code->links.items[id].next) {
        struct link link = code->links.items[id];
        TRY(link.kind == LINK_CALL ? resume(finder, link.source)
                                   : descent_mark_returning(finder, link.source));
    }
    return NULL;
}

struct error *descent_run(struct finder *finder)
{
    for (;;) {
        if (finder->returning.count) {
            TRY(spread_returning(finder, finder->returning.items[--finder->returning.count]));
        } else if (finder->unwalked.count) {
            uint64_t before = finder->walked_size;
            TRY(walk(finder, finder->unwalked.items[--finder->unwalked.count]));
            if (before / PROGRESS_INTERVAL != finder->walked_size / PROGRESS_INTERVAL)
                descent_show_progress(finder, false);
        } else if (finder->resolved_count < finder->jumps.count) {
            uint32_t first = finder->resolved_count;
            finder->resolved_count = finder->jumps.count;
            TRY(tables_resolve(finder, first));
        } else {
            return NULL;
        }
    }
}

struct error *descent_finish(struct finder *finder)
{
    TRY(descent_run(finder));
    while (finder->doubted_calls.count) {
        uint32_t call = finder->doubted_calls.items[--finder->doubted_calls.count];
        uint32_t next = code_next(&finder->code, call);
        enum trial_result verdict = TRIAL_PROVEN;
        if (!(finder->code.marks[next] & MARK_INSTRUCTION))
            TRY(trial_judge(finder, next, &verdict));
        if (verdict == TRIAL_PROVEN || (verdict == TRIAL_POSSIBLE && trial_fills_gap(finder, next)))
            TRY(fall(finder, call, MARK_OPEN));
        TRY(descent_run(finder));
    }
    return NULL;
}

void descent_show_progress(const struct finder *finder, bool is_done)
{
    uint64_t total = finder->code.size;
    if (is_done || finder->walked_size < total)
        observer_progress(finder->observer, "Finding blocks", is_done ? total : finder->walked_size,
                          total);
}
