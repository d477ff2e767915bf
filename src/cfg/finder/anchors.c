/* References by a long distance that hit what the file is known to have. */
#include "cfg/finder/anchors.h"

#include "cfg/finder/doubts.h"

/*
 * Many bytes pass for an instruction with a relative operand, and a table of offsets has distances
 * that stay in the file. So more must be right, and these say how unlikely each thing is, in bits.
 */
enum {
    OPCODE_BITS = 5, /* the opcode is one of the few that compilers use most */
    PREFIX_BITS = 4, /* a prefix or an escape precedes it */
    ALIGNMENT_BITS_LIMIT = 4,
    NEEDED_BITS = 7,
};

enum {
    PLAIN_DATA_OFFSET = 2, /* after an opcode and its ModRM byte */
    PLAIN_TRANSFER_SIZE = 5,
    PAGE_END = 0xfff,
};

/* `.quad 1000` reads as a call to whatever follows it. The rest of such a number gives it away. */
static bool may_be_small_number(const struct code *code, uint32_t end)
{
    if (end >= code_area(code, end - 1)->end)
        return false;
    const uint8_t *after = code_bytes(code, end);
    return (*after == 0 || *after == UINT8_MAX) && after[-1] == *after && after[-2] == *after;
}

static bool names_data(const struct finder *finder, uint32_t position,
                       const struct instruction *instruction)
{
    struct effect effect;
    if (finder->code.paired)
        return code_effect(&finder->code, position, &effect) && effect.is_page &&
               (binary_loads(finder->binary, effect.source.offset) ||
                binary_loads(finder->binary, effect.source.offset | PAGE_END));
    if (!instruction->data_offset || code_position(&finder->code, instruction->data) != NO_ID ||
        !binary_loads(finder->binary, instruction->data) ||
        !code_effect(&finder->code, position, &effect))
        return false;
    bool is_common = effect.operation == OPERATION_ADDRESS || effect.operation == OPERATION_MOVE ||
                     effect.operation == OPERATION_TRANSFER;
    unsigned bits = (is_common ? OPCODE_BITS : 0) +
                    (instruction->data_offset > PLAIN_DATA_OFFSET ? PREFIX_BITS : 0) +
                    (unsigned)__builtin_ctzll(instruction->data | 1 << ALIGNMENT_BITS_LIMIT);
    return bits >= NEEDED_BITS || calls_slot(finder, instruction);
}

/* Any place that a call leads to counts as an entry, so a guessed one must look the part. */
static bool is_function(const struct code *code, const struct graph *graph, const uint8_t *doubts,
                        uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    if ((block->flags & (BLOCK_ENTRY | BLOCK_HIDDEN_START)) != BLOCK_ENTRY)
        return false;
    if (!(block->flags & BLOCK_GUESSED))
        return true;
    return code_may_start_function(code, block->address) &&
           !(doubts[id] & (DOUBT_FLAWED | DOUBT_NAMED)) && !graph_is_fallen_into(graph, id);
}

static bool names_function(const struct code *code, const struct graph *graph,
                           const uint8_t *doubts, const struct instruction *instruction)
{
    if ((instruction->end != END_CALL && instruction->end != END_JUMP) || !instruction->is_far ||
        instruction->target == instruction->address + instruction->size)
        return false;
    uint32_t callee = graph_block_at(graph, instruction->target);
    return callee != NO_ID && is_function(code, graph, doubts, callee);
}

/* The last byte of data may pass for a prefix of the instruction after it. Only `lea` needs one. */
static bool may_start_later(const struct code *code, uint32_t position,
                            const struct instruction *instruction)
{
    struct effect effect;
    if (!instruction->data_offset)
        return instruction->size > PLAIN_TRANSFER_SIZE;
    bool is_address = code_effect(code, position, &effect) && effect.operation == OPERATION_ADDRESS;
    return instruction->data_offset > PLAIN_DATA_OFFSET + is_address;
}

enum anchor anchors_find(const struct finder *finder, const struct graph *graph,
                         const uint8_t *doubts, uint32_t block)
{
    const struct code *code = &finder->code;
    uint32_t start = code_position(code, graph->blocks.items[block].address);
    uint32_t end = start + graph->blocks.items[block].size;
    struct effect effect;
    if (!code_effect(code, start, &effect))
        return ANCHOR_NONE;
    if (effect.is_prologue)
        return ANCHOR_FIRST;
    bool has_landmark = effect.is_landmark;
    if (has_landmark)
        start = code_next(code, start);
    struct instruction instruction;
    for (uint32_t position = start; position < end && code_decode(code, position, &instruction);
         position += instruction.size)
        if ((names_data(finder, position, &instruction) ||
             names_function(code, graph, doubts, &instruction)) &&
            !may_be_small_number(code, position + instruction.size))
            return position == start &&
                           (has_landmark || !may_start_later(code, position, &instruction))
                       ? ANCHOR_FIRST
                       : ANCHOR_LATER;
    return ANCHOR_NONE;
}
