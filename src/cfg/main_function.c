/* glibc's _start loads the address of main itself. That of musl first calls a function in C. */
#include "cfg/main_function.h"

#include <string.h>

#include "arch/effect.h"
#include "binary/dynamic.h"

enum {
    BLOCKS_MAX = 3
};

static uint64_t loaded_address(const struct binary *binary, const relocation_array *relocations,
                               const struct effect *effect)
{
    const struct operand *source = &effect->source;
    bool is_fixed = source->kind == OPERAND_MEMORY && source->base == REGISTER_NONE &&
                    source->index == REGISTER_NONE;
    if ((effect->operation == OPERATION_ADDRESS && is_fixed) ||
        (effect->operation == OPERATION_MOVE && source->kind == OPERAND_CONSTANT))
        return source->offset;
    uint64_t pointer;
    return effect->operation == OPERATION_MOVE && is_fixed &&
                   relocations_read_pointer(relocations, binary, source->offset, &pointer)
               ? pointer
               : 0;
}

/* The address that the block leaves in the register of the first argument, or 0. */
static uint64_t first_argument(const struct binary *binary, const relocation_array *relocations,
                               const struct block *block)
{
    uint64_t address = 0;
    struct instruction instruction;
    struct effect effect;
    for (uint64_t at = block->address; at < block->address + block->size; at += instruction.size) {
        size_t available;
        const uint8_t *bytes = binary_bytes_at(binary, at, &available);
        if (!bytes || !instruction_decode(bytes, available, at, &instruction) ||
            !effect_decode(bytes, available, at, &effect))
            return 0;
        if (effect.written >> effect_argument_register(0) & 1)
            address = loaded_address(binary, relocations, &effect);
    }
    return address;
}

static struct function *find_main(const struct binary *binary, const relocation_array *relocations,
                                  const struct graph *graph)
{
    uint32_t id = graph_block_at(graph, binary->entry);
    for (unsigned count = 0; id != NO_ID && count < BLOCKS_MAX; count++) {
        const struct block *block = &graph->blocks.items[id];
        uint64_t address = first_argument(binary, relocations, block);
        uint32_t entry = address ? graph_block_at(graph, address) : NO_ID;
        if (entry != NO_ID) {
            struct function *function =
                &graph->functions.items[graph->blocks.items[entry].function];
            return function->entry == entry ? function : NULL;
        }
        id = graph_successor(graph, id, block->end == END_CALL ? EDGE_CALL : EDGE_JUMP);
    }
    return NULL;
}

struct error *main_function_name(const struct binary *binary, const relocation_array *relocations,
                                 struct graph *graph)
{
    struct function *function = find_main(binary, relocations, graph);
    if (!function || function->flags & (FUNCTION_NAMED | FUNCTION_IMPORT) ||
        binary_is_library(binary))
        return NULL;
    for (uint32_t other = 0; other < graph->functions.count; other++)
        if (strcmp(graph_function_name(graph, other), "main") == 0)
            return NULL;
    function->flags |= FUNCTION_NAMED;
    return graph_add_text(graph, "main", &function->name);
}
