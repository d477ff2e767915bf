/* Following the depth of the stack through a function. */
#include "cfg/finder/frames.h"

enum {
    SCAN_LIMIT = 64,      /* instructions */
    SEARCH_LIMIT = 128,   /* blocks */
    SEARCH_BUDGET = 4096, /* instructions */
    SLOT_SIZE = 8,
    NO_FRAME = -1,
};

/* How far below the return address the stack pointer and the frame pointer are. */
struct stack {
    int64_t depth, frame_depth;
};

/* The depth that a move of a register, or a sum with one, gives; or NO_FRAME. */
static int64_t depth_of_source(const struct stack *stack, const struct effect *effect)
{
    const struct operand *source = &effect->source;
    bool is_copy = effect->operation == OPERATION_MOVE && source->kind == OPERAND_REGISTER;
    bool is_sum = effect->operation == OPERATION_ADDRESS && operand_is_on_stack(source);
    if ((!is_copy && !is_sum) || effect->destination.size != SLOT_SIZE)
        return NO_FRAME;
    int64_t base = source->base == REGISTER_STACK   ? stack->depth
                   : source->base == REGISTER_FRAME ? stack->frame_depth
                                                    : NO_FRAME;
    return base == NO_FRAME ? NO_FRAME : base - (int64_t)source->offset;
}

/* Returns false if the depth is lost, or the return address is no longer on the stack. */
static bool step(struct stack *stack, const struct effect *effect)
{
    bool sets_stack = effect->written >> REGISTER_STACK & 1;
    bool sets_frame = effect->written >> REGISTER_FRAME & 1;
    if (sets_stack && sets_frame) /* leave */
        *stack = (struct stack){stack->frame_depth - SLOT_SIZE, NO_FRAME};
    else if (sets_stack)
        stack->depth = depth_of_source(stack, effect);
    else if (sets_frame)
        stack->frame_depth = depth_of_source(stack, effect);
    stack->depth -= effect->stack_change;
    return stack->depth >= 0;
}

static bool is_return_address(const struct stack *stack, const struct operand *operand)
{
    int64_t depth = operand->base == REGISTER_STACK ? stack->depth : stack->frame_depth;
    return operand_is_on_stack(operand) && depth != NO_FRAME && operand->offset == (uint64_t)depth;
}

/* Whether it reads through the link register, or gives it a value that is not from the stack. */
static bool may_move_link(const struct code *code, uint32_t position, unsigned link)
{
    struct instruction instruction;
    struct effect effect;
    for (unsigned count = 0; count < SCAN_LIMIT && code_decode(code, position, &instruction) &&
                             code_effect(code, position, &effect) &&
                             (instruction.end == END_FALL || instruction.end == END_BRANCH);
         count++, position += instruction.size) {
        bool is_read = effect.source.base == link || effect.left.base == link;
        if (operand_is_on_stack(&effect.destination) &&
            (is_read || (effect.is_pair && effect.second == link)))
            return false;
        if (is_read ||
            (effect.destination.kind == OPERAND_REGISTER && effect.destination.base == link))
            return true;
    }
    return false;
}

/* setjmp also reads its return address, but is seen to return with it untouched. */
bool frames_may_skip_data(const struct code *code, uint32_t position)
{
    unsigned link = code->architecture->registers.link;
    if (link != REGISTER_NONE)
        return may_move_link(code, position, link);
    struct stack stack = {0, NO_FRAME};
    bool has_read = false;
    struct instruction instruction;
    struct effect effect;
    for (unsigned count = 0; count < SCAN_LIMIT; count++, position += instruction.size) {
        if (!code_decode(code, position, &instruction) || !code_effect(code, position, &effect))
            break;
        if (instruction.end == END_RETURN)
            return false;
        if (effect.stack_change >= 0 && is_return_address(&stack, &effect.destination))
            return true;
        has_read |= is_return_address(&stack, &effect.source);
        if (!step(&stack, &effect) || instruction.end == END_JUMP ||
            instruction.end == END_INDIRECT_JUMP || instruction.end == END_STOP)
            break;
    }
    return has_read;
}

/* Returns false if the depth is lost, or if a guessed block is without a frame at any point. */
static bool pass_block(const struct code *code, const struct block *block, struct stack *stack)
{
    uint32_t position = code_position(code, block->address);
    for (uint32_t end = position + block->size; position < end;
         position = code_next(code, position)) {
        struct effect effect;
        if (!code_effect(code, position, &effect) || !step(stack, &effect) ||
            (!stack->depth && (block->flags & BLOCK_GUESSED) && !effect.is_landmark))
            return false;
    }
    return true;
}

struct visit {
    uint32_t block;
    struct stack stack;
};

static bool is_visited(const struct visit *visits, unsigned count, uint32_t block)
{
    while (count--)
        if (visits[count].block == block)
            return true;
    return false;
}

bool frames_is_needed(const struct code *code, const struct graph *graph, uint32_t block)
{
    struct visit visits[SEARCH_LIMIT];
    visits[0] = (struct visit){block, {0, NO_FRAME}};
    uint32_t budget = SEARCH_BUDGET;
    for (unsigned next = 0, count = 1; next < count; next++) {
        struct visit visit = visits[next];
        const struct block *current = &graph->blocks.items[visit.block];
        if (current->instruction_count > budget)
            continue;
        budget -= current->instruction_count;
        if (!pass_block(code, current, &visit.stack))
            continue;
        if (!visit.stack.depth && !(current->flags & BLOCK_GUESSED) &&
            (current->end == END_RETURN || current->end == END_JUMP))
            return true;
        FOR_EDGES(edge, graph, visit.block)
            if (edge->kind != EDGE_CALL && visit.stack.depth && count < SEARCH_LIMIT &&
                !is_visited(visits, count, edge->to))
                visits[count++] = (struct visit){edge->to, visit.stack};
    }
    return false;
}
