/* Trial descents. Each is bounded, so that trying many places stays linear. */
#include "cfg/finder/trial.h"

enum {
    TRIAL_LIMIT = 2048, /* instructions */
    START_LIMIT = 64,
    TEXT_LENGTH = 48, /* pushes and pops are printable too: those of all registers make 24 bytes */
};

enum trial_mark {
    TRIAL_INSTRUCTION = 1,
    TRIAL_INSIDE = 2,
};

struct trial {
    struct finder *finder;
    uint32_t pending[TRIAL_LIMIT + 1], pending_count;
    uint32_t visited[TRIAL_LIMIT], visited_count;
    bool has_proof;
};

static bool decode_usual(const struct code *code, uint32_t position,
                         struct instruction *instruction, struct effect *effect)
{
    const unsigned taken = MARK_INSIDE | MARK_DATA | MARK_READ;
    if (!code_decode(code, position, instruction) || !code_effect(code, position, effect) ||
        effect->is_unusual || (code->marks[position] & taken))
        return false;
    return !(code_marks_of(code, position + 1, instruction->size - 1U) &
             (taken | MARK_INSTRUCTION | MARK_REGION));
}

static bool has_target(const struct instruction *instruction)
{
    return (instruction->end == END_JUMP || instruction->end == END_BRANCH ||
            instruction->end == END_CALL) &&
           instruction->target != UINT64_MAX;
}

static bool can_be_target(const struct code *code, uint32_t position)
{
    return position != NO_ID && (code->marks[position] & MARK_INSTRUCTION ||
                                 !(code->marks[position] & (MARK_INSIDE | MARK_DATA)));
}

bool trial_is_decodable(const struct finder *finder, uint32_t position)
{
    struct instruction instruction;
    for (unsigned count = 0; count < START_LIMIT; count++, position += instruction.size) {
        if (!code_decode(&finder->code, position, &instruction))
            return false;
        if (instruction.end != END_FALL)
            return !has_target(&instruction) || instruction.end == END_CALL ||
                   code_position(&finder->code, instruction.target) != NO_ID;
    }
    return true;
}

bool trial_starts_well(const struct finder *finder, uint32_t position)
{
    const struct code *code = &finder->code;
    struct instruction instruction;
    struct effect effect;
    for (unsigned count = 0; count < START_LIMIT && !(code->marks[position] & MARK_INSTRUCTION);
         count++, position += instruction.size) {
        if (!decode_usual(code, position, &instruction, &effect))
            return false;
        if (instruction.end != END_FALL)
            return !has_target(&instruction) || instruction.end == END_CALL ||
                   code_position(code, instruction.target) != NO_ID;
    }
    return true;
}

/* Data that happens to decode seldom ends as code does: it runs on into whatever comes next. */
static bool can_fall_into(const struct code *code, uint32_t position)
{
    return (code->marks[position] & (MARK_INSTRUCTION | MARK_ENTRY | MARK_REGION)) ==
           MARK_INSTRUCTION;
}

bool trial_fills_gap(const struct finder *finder, uint32_t position)
{
    const struct code *code = &finder->code;
    const unsigned known = MARK_INSTRUCTION | MARK_REGION | MARK_DATA | MARK_READ;
    uint32_t end = code_area(code, position)->end;
    for (unsigned count = 0; count < TRIAL_LIMIT; count++) {
        struct instruction instruction;
        struct effect effect;
        if (!decode_usual(code, position, &instruction, &effect))
            return false;
        position += instruction.size;
        bool falls = instruction.end == END_FALL || instruction.end == END_BRANCH;
        if (!falls)
            position = code_skip_padding(code, position, position + TRIAL_LIMIT);
        if (position >= end || (code->marks[position] & known))
            return !falls || can_fall_into(code, position);
        if (!falls && (code->marks[position] & MARK_POINTED_AT))
            break;
    }
    return true;
}

/* Most strings decode, and one that is followed by a function would take the proof from that. */
static bool starts_string(const struct code *code, uint32_t position)
{
    const uint8_t *bytes = code_bytes(code, position);
    uint32_t room = code_area(code, position)->end - position, length = 0;
    while (length < room && length < TEXT_LENGTH &&
           ((bytes[length] >= ' ' && bytes[length] <= '~') || bytes[length] == '\t' ||
            bytes[length] == '\n' || bytes[length] == '\r'))
        length++;
    return length >= TEXT_LENGTH || (length >= code->unit && length < room && !bytes[length]);
}

static bool claim(struct trial *trial, uint32_t position, unsigned size)
{
    uint8_t *marks = trial->finder->trial_marks + position;
    trial->visited[trial->visited_count++] = position;
    bool is_free = true;
    for (unsigned index = 0; index < size; index++) {
        is_free &= !marks[index];
        marks[index] = index ? TRIAL_INSIDE : TRIAL_INSTRUCTION;
    }
    return is_free;
}

static bool weigh_references(struct trial *trial, const struct instruction *instruction)
{
    const struct code *code = &trial->finder->code;
    if (instruction->has_data && instruction->is_far &&
        code_position(code, instruction->data) == NO_ID)
        trial->has_proof |= binary_loads(trial->finder->binary, instruction->data);
    if (!has_target(instruction))
        return true;
    uint32_t target = code_position(code, instruction->target);
    if (instruction->end == END_CALL && !instruction->target)
        return true; /* a weak function that is absent */
    if (!can_be_target(code, target))
        return false;
    if (instruction->is_far)
        trial->has_proof |=
            code->marks[target] & (instruction->end == END_CALL ? MARK_ENTRY : MARK_INSTRUCTION);
    if (instruction->end == END_CALL)
        return trial_starts_well(trial->finder, target);
    trial->pending[trial->pending_count++] = target;
    return true;
}

/* The descent may not resume after this call, so what follows it cannot count against the trial. */
static bool ends_at_call(const struct trial *trial, const struct instruction *instruction,
                         uint32_t next)
{
    const struct code *code = &trial->finder->code;
    uint32_t callee =
        instruction->end == END_CALL ? code_position(code, instruction->target) : NO_ID;
    if (callee != NO_ID &&
        (code->marks[callee] & (MARK_INSTRUCTION | MARK_RETURNS)) == MARK_INSTRUCTION)
        return true;
    if (calls_may_precede_data(trial->finder, next))
        return true;
    uint32_t after = code_skip_padding(code, next, next + START_LIMIT);
    return after >= code_area(code, next)->end ||
           (code->marks[after] & (MARK_ENTRY | MARK_REGION)) ||
           (after > next && !(code->shapes[next] & SHAPE_NOP));
}

static bool walk(struct trial *trial, uint32_t position)
{
    const struct code *code = &trial->finder->code;
    while (trial->visited_count < TRIAL_LIMIT && !(code->marks[position] & MARK_INSTRUCTION) &&
           trial->finder->trial_marks[position] != TRIAL_INSTRUCTION) {
        struct instruction instruction;
        struct effect effect;
        if (!decode_usual(code, position, &instruction, &effect) ||
            !claim(trial, position, instruction.size) || !weigh_references(trial, &instruction))
            return false;
        trial->has_proof |= effect.is_landmark || effect.is_prologue;
        position += instruction.size;
        if (block_end_resumes(instruction.end)
                ? ends_at_call(trial, &instruction, position)
                : instruction.end != END_FALL && instruction.end != END_BRANCH)
            break;
        if (code->marks[position] & MARK_REGION)
            return false; /* It runs into another function. */
    }
    return true;
}

struct error *trial_judge(struct finder *finder, uint32_t position, enum trial_result *verdict)
{
    struct trial trial;
    trial.finder = finder;
    trial.pending[0] = position;
    trial.pending_count = 1;
    trial.visited_count = 0;
    trial.has_proof = false;
    bool is_possible =
        (finder->code.marks[position] & MARK_SWEPT) || !starts_string(&finder->code, position);
    while (is_possible && trial.pending_count)
        is_possible = walk(&trial, trial.pending[--trial.pending_count]);
    for (uint32_t index = 0; index < trial.visited_count; index++)
        memset(finder->trial_marks + trial.visited[index], 0, INSTRUCTION_MAX_SIZE);
    *verdict = !is_possible ? TRIAL_NOT_CODE : trial.has_proof ? TRIAL_PROVEN : TRIAL_POSSIBLE;
    return NULL;
}
