/*
 * Restartable sequences. A trap inside one restarts it for ever, and an instruction that is stepped
 * out of line runs without the kernel's protection. So each becomes blocks that take no probe.
 */
#include "binary/rseq.h"
#include "cfg/finder/finder.h"

enum {
    SET_UP_DISTANCE = 8 /* instructions */
};

/* A sequence ends with the store that commits it. Data that only has a descriptor's shape fails. */
static bool ends_with_store(const struct code *code, uint32_t position, uint32_t end)
{
    struct instruction instruction;
    struct effect effect;
    for (; position < end && code_decode(code, position, &instruction);
         position += instruction.size)
        if (position + instruction.size == end)
            return code_effect(code, position, &effect) &&
                   effect.destination.kind == OPERAND_MEMORY &&
                   effect.operation != OPERATION_COMPARE;
    return false;
}

static struct error *add_sequence(struct finder *finder, const struct rseq_descriptor *descriptor)
{
    struct code *code = &finder->code;
    uint32_t start = code_position(code, descriptor->start);
    uint32_t handler = code_position(code, descriptor->handler);
    if (start == NO_ID || handler == NO_ID ||
        descriptor->size > code_area(code, start)->end - start)
        return NULL;
    uint32_t end = start + (uint32_t)descriptor->size;
    if (!descriptor->has_libc_signature &&
        ((code->marks[handler] & MARK_REGION) || !ends_with_store(code, start, end)))
        return NULL;
    TRY(ARRAY_PUSH(finder->sequences, (struct sequence){descriptor->address, start, end}));
    if (!descriptor->has_libc_signature)
        return NULL; /* Its handler is code only if the rules for any pointer say so. */
    code_mark_bytes(code, descriptor->handler - RSEQ_SIGNATURE_SIZE, RSEQ_SIGNATURE_SIZE,
                    MARK_DATA);
    return roots_add_certain(finder, handler, MARK_OPEN);
}

struct error *restartable_find(struct finder *finder)
{
    AUTO_FREE rseq_descriptor_array descriptors = {0};
    TRY(rseq_descriptors_read(finder->binary, &finder->relocations, &descriptors));
    ARRAY_FOR(descriptor, descriptors)
        TRY(add_sequence(finder, descriptor));
    return NULL;
}

/*
 * The kernel forgets a descriptor when it interrupts a thread outside the sequence. So no trap may
 * come between the store that announces the descriptor and the sequence's start either.
 */
static uint32_t start_of_set_up(const struct code *code, const struct sequence *sequence)
{
    uint32_t position = sequence->start;
    for (unsigned count = 0; count < SET_UP_DISTANCE; count++) {
        struct instruction instruction;
        struct effect effect;
        position = code_falls_from(code, position);
        if (position == NO_ID || !code_decode(code, position, &instruction) ||
            !code_effect(code, position, &effect))
            break;
        if (instruction.data == sequence->descriptor ||
            effect.source.offset == sequence->descriptor)
            return position;
    }
    position = code_falls_from(code, sequence->start);
    return position == NO_ID ? sequence->start : position;
}

void restartable_cut(struct finder *finder)
{
    struct code *code = &finder->code;
    ARRAY_FOR(sequence, finder->sequences) {
        sequence->start = start_of_set_up(code, sequence);
        code->marks[sequence->start] |= MARK_LEADER;
        code->marks[sequence->end] |= MARK_LEADER;
    }
}

void restartable_flag(const struct finder *finder, struct graph *graph)
{
    ARRAY_FOR(sequence, finder->sequences) {
        uint64_t start = code_address(&finder->code, sequence->start);
        uint64_t last = start + (sequence->end - sequence->start) - 1;
        for (uint32_t count = ARRAY_COUNT_UP_TO(graph->blocks, address, last); count; count--) {
            struct block *block = &graph->blocks.items[count - 1];
            if (block->address + block->size <= start)
                break;
            blocks_forbid_probes(block, BLOCK_RESTARTABLE);
        }
    }
}
