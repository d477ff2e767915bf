/* glibc's _start loads the address of main itself. That of musl first calls a function in C. */
#include "cfg/main_function.h"

#include <string.h>

#include "binary/dynamic.h"

enum {
    BLOCKS_MAX = 3
};

/* What the effect leaves in a register that held `before`, or 0. */
static uint64_t loaded_address(const struct finder *finder, const struct effect *effect,
                               uint64_t before)
{
    const struct operand *source = &effect->source;
    bool is_fixed = source->kind == OPERAND_MEMORY && source->base == REGISTER_NONE &&
                    source->index == REGISTER_NONE;
    if ((effect->operation == OPERATION_ADDRESS && is_fixed) ||
        (effect->operation == OPERATION_MOVE && source->kind == OPERAND_CONSTANT))
        return source->offset;
    if (effect->operation == OPERATION_INSERT)
        return (before & ~(0xffffULL << effect->shift)) | source->offset << effect->shift;
    uint64_t pointer;
    return effect->operation == OPERATION_MOVE && is_fixed &&
                   relocations_read_pointer(&finder->relocations, finder->binary, source->offset,
                                            &pointer)
               ? pointer
               : 0;
}

/* The address that the block leaves in the register of the first argument, or 0. */
static uint64_t first_argument(const struct finder *finder, const struct block *block)
{
    const struct code *code = &finder->code;
    uint32_t start = code_position(code, block->address);
    uint64_t address = 0;
    struct instruction instruction;
    struct effect effect;
    for (uint32_t at = start; at - start < block->size; at += instruction.size) {
        if (!code_decode(code, at, &instruction) || !code_effect(code, at, &effect))
            return 0;
        if (effect.written >> code->architecture->registers.arguments[0] & 1)
            address = loaded_address(finder, &effect, address);
    }
    return address;
}

/*
 * In AArch64 programs at a fixed address, glibc passes __wrap_main: a landing pad and a jump to
 * main. Only a call of abort lies between `caller` and it.
 */
static uint32_t skip_wrapper(const struct graph *graph, const struct block *caller, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    bool is_wrapper = block->address == caller->address + caller->size + caller->last_size &&
                      block->end == END_JUMP && block->instruction_count <= 2;
    return is_wrapper ? graph_successor(graph, id, EDGE_JUMP) : id;
}

static struct function *find_main(const struct finder *finder, const struct graph *graph)
{
    uint32_t id = graph_block_at(graph, finder->binary->entry);
    for (unsigned count = 0; id != NO_ID && count < BLOCKS_MAX; count++) {
        const struct block *block = &graph->blocks.items[id];
        uint64_t address = first_argument(finder, block);
        uint32_t entry = address ? graph_block_at(graph, address) : NO_ID;
        if (entry != NO_ID && (entry = skip_wrapper(graph, block, entry)) != NO_ID) {
            struct function *function =
                &graph->functions.items[graph->blocks.items[entry].function];
            return function->entry == entry ? function : NULL;
        }
        id = graph_successor(graph, id, block->end == END_CALL ? EDGE_CALL : EDGE_JUMP);
    }
    return NULL;
}

struct error *main_function_name(const struct finder *finder, struct graph *graph)
{
    struct function *function = find_main(finder, graph);
    if (!function || function->flags & (FUNCTION_NAMED | FUNCTION_IMPORT) ||
        binary_is_library(finder->binary))
        return NULL;
    for (uint32_t other = 0; other < graph->functions.count; other++)
        if (strcmp(graph_function_name(graph, other), "main") == 0)
            return NULL;
    function->flags |= FUNCTION_NAMED;
    return graph_add_text(graph, "main", &function->name);
}
