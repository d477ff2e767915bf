/*
 * The bytes that no transfer or pointer leads to: finding code among them, and reporting the rest.
 */
#include "cfg/finder/trial.h"

enum {
    EXPLAINED = MARK_INSTRUCTION | MARK_INSIDE | MARK_DATA,
    NOPS_LIMIT = 16, /* bytes */
    NAMED = MARK_READ | MARK_POINTED_AT,
};

/* The next byte that is neither explained nor padding, or `end`. */
static uint32_t next_gap(const struct code *code, uint32_t position, uint32_t end)
{
    for (;;) {
        while (position < end && (code->marks[position] & EXPLAINED))
            position++;
        uint32_t after = code_skip_padding(code, position, end);
        if (after == position)
            return position;
        position = after;
    }
}

static bool stops_flow(const struct instruction *instruction)
{
    return instruction->end != END_FALL && instruction->end != END_BRANCH;
}

bool gaps_is_boundary(const struct finder *finder, uint32_t position)
{
    const struct code *code = &finder->code;
    const struct area *area = code_area(code, position);
    if (position == area->start || (code->marks[position - 1] & EXPLAINED))
        return true;
    if (!code->shapes[position])
        return !*code_bytes(code, position - 1) &&
               code_may_start_function(code, code_address(code, position));
    for (uint32_t size = 1; size <= INSTRUCTION_MAX_SIZE && size <= position - area->start;
         size++) {
        struct instruction instruction;
        if ((code->shapes[position - size] & SHAPE_SIZE) == size &&
            code_decode(code, position - size, &instruction))
            return (stops_flow(&instruction) && (instruction.end != END_INDIRECT_CALL)) ||
                   instruction.is_nop || !*code_bytes(code, position - 1);
    }
    return false;
}

/*
 * Where a call ends that only nops part from `position`, or NO_ID. The compiler did not know, or
 * ucov was wrong, that it never returns.
 */
static uint32_t end_of_call_before(const struct code *code, uint32_t position)
{
    uint32_t end = position;
    while (!(code->marks[end - 1] & EXPLAINED) && position - end < NOPS_LIMIT)
        end--;
    uint32_t previous = code_previous(code, end, end, 0), next = end;
    while (next < position && (code->shapes[next] & SHAPE_NOP))
        next = code_next(code, next);
    struct instruction instruction;
    return next == position && previous != NO_ID && code_decode(code, previous, &instruction) &&
                   (instruction.end == END_CALL || instruction.end == END_INDIRECT_CALL)
               ? end
               : NO_ID;
}

/* Compilers follow a call that cannot return with a trap. It is padding by another name. */
static bool is_lone_trap(const struct code *code, uint32_t start, uint32_t end)
{
    struct instruction instruction;
    return code_decode(code, start, &instruction) && instruction.end == END_STOP &&
           code_skip_padding(code, start + instruction.size, end) == end;
}

static struct error *try_gap(struct finder *finder, uint32_t position)
{
    struct code *code = &finder->code;
    struct region *region = region_at(finder, position);
    bool is_swept = code->marks[position] & MARK_SWEPT;
    if (region && region->is_clean && !is_swept)
        return NULL;
    /* As a block, a trap that takes no probe would only be unknown. */
    if (code->unit > 1 && is_lone_trap(code, position, position + code->unit))
        return NULL;
    enum trial_result verdict;
    TRY(trial_judge(finder, position, &verdict));
    uint32_t resumed = region ? end_of_call_before(code, position) : NO_ID;
    bool is_continuation = resumed != NO_ID && resumed > region->start;
    bool is_likely = verdict == TRIAL_POSSIBLE && is_swept && is_continuation &&
                     !(code->marks[position] & MARK_POINTED_AT);
    if (verdict != TRIAL_PROVEN && !(is_likely && trial_fills_gap(finder, position)))
        return NULL;
    if (region)
        region->has_strays |= !is_continuation;
    bool is_entry = !region || calls_stub_slot(finder, position);
    TRY(descent_reach(finder, is_continuation ? resumed : position,
                      is_entry ? MARK_OPEN | MARK_ENTRY : MARK_OPEN));
    return descent_finish(finder);
}

/* The end of a table often decodes, and would take the proof from a function that follows it. */
static bool may_start_after_data(const struct finder *finder, uint32_t position)
{
    return region_at(finder, position) ||
           code_may_start_function(&finder->code, code_address(&finder->code, position));
}

static struct error *fill_area(struct finder *finder, const struct area *area)
{
    const struct code *code = &finder->code;
    bool follows_data = false;
    for (uint32_t position = area->start;;) {
        uint32_t start = next_gap(code, position, area->end);
        if (start >= area->end)
            return NULL;
        unsigned passed = code_marks_of(code, position, start - position);
        follows_data = !(passed & EXPLAINED) && (follows_data || passed & NAMED);
        position = start;
        if (!follows_data || may_start_after_data(finder, position))
            TRY(try_gap(finder, position));
        if (code->marks[position] & EXPLAINED)
            continue;
        do
            follows_data |= code->marks[position++] & NAMED;
        while (position < area->end && !(code->marks[position] & EXPLAINED) &&
               !gaps_is_boundary(finder, position));
    }
}

struct error *gaps_fill(struct finder *finder)
{
    ARRAY_FOR(area, finder->code.areas)
        TRY(fill_area(finder, area));
    return NULL;
}

/*
 * If unexplained bytes are code after all, control enters known blocks from them unseen. Data is
 * full of what reads as short jumps, so those do not split a block.
 */
static void open_targets(struct code *code, uint32_t position, uint32_t end)
{
    while (position < end) {
        struct instruction instruction;
        if (!code_decode(code, position, &instruction)) {
            position++;
            continue;
        }
        position += instruction.size;
        uint32_t target = instruction.target ? code_position(code, instruction.target) : NO_ID;
        unsigned needed = MARK_INSTRUCTION | (instruction.is_far ? 0 : MARK_LEADER);
        if (target != NO_ID && (code->marks[target] & needed) == needed)
            code->marks[target] |= MARK_LEADER | MARK_OPEN;
    }
    if (code->marks[end] & MARK_LEADER)
        code->marks[end] |= MARK_OPEN;
}

struct error *gaps_report(struct finder *finder, struct graph *graph)
{
    const struct code *code = &finder->code;
    ARRAY_FOR(area, code->areas) {
        for (uint32_t start, end = area->start;
             (start = next_gap(code, end, area->end)) < area->end;) {
            for (end = start + 1; end < area->end && !(code->marks[end] & EXPLAINED);)
                end++;
            if (is_lone_trap(code, start, end))
                continue;
            open_targets(&finder->code, start, end);
            struct region *region = region_at(finder, start);
            if (region && !(code->marks[start] & MARK_READ))
                region->has_strays = true;
            TRY(ARRAY_PUSH(graph->unexplained,
                           (struct range){code_address(code, start), end - start}));
        }
    }
    return NULL;
}
