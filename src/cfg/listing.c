/* Decoding a block again, for people to read. */
#include "cfg/listing.h"

#include <stdio.h>
#include <string.h>

enum {
    STRING_MIN_LENGTH = 3,
    STRING_MAX_SHOWN = 40,
};

struct error *listing_new(const struct graph *graph, const struct binary *binary,
                          struct listing **result)
{
    AUTO(listing) listing = NULL;
    TRY(ALLOCATE(listing, 1));
    listing->graph = graph;
    listing->binary = binary;
    TRY(disassembler_new(&listing->disassembler));
    *result = TAKE(listing);
    return NULL;
}

static uint32_t function_named_by(const struct graph *graph, const struct block *block,
                                  const struct instruction *instruction)
{
    bool jumps = instruction->end == END_JUMP || instruction->end == END_BRANCH;
    bool is_direct = jumps || instruction->end == END_CALL;
    if (!is_direct && !instruction->data_offset)
        return NO_ID;
    uint32_t target = graph_block_at(graph, is_direct ? instruction->target : instruction->data);
    if (target == NO_ID)
        return NO_ID;
    uint32_t function = graph->blocks.items[target].function;
    if (function == block->function)
        return !jumps && graph->functions.items[function].entry == target ? function : NO_ID;
    return function;
}

/* In a stripped program, its strings are the best hint at what code is for. */
static void append_string(char text[INSTRUCTION_TEXT_SIZE], const struct binary *binary,
                          uint64_t address)
{
    size_t available = 0, length = 0, used = 0;
    const uint8_t *bytes = binary_bytes_at(binary, address, &available);
    char shown[2 * STRING_MAX_SHOWN + 1];
    for (; bytes && length < available && length < STRING_MAX_SHOWN && bytes[length]; length++) {
        static const char special[] = "\n\t\"\\", letters[] = "nt\"\\";
        const char *found = strchr(special, bytes[length]);
        if (!found && (bytes[length] < ' ' || bytes[length] > '~'))
            return;
        if (found)
            shown[used++] = '\\';
        shown[used++] = (char)(found ? letters[found - special] : bytes[length]);
    }
    if (length < STRING_MIN_LENGTH || length == available)
        return;
    size_t end = strlen(text);
    snprintf(text + end, INSTRUCTION_TEXT_SIZE - end, "  # \"%.*s\"%s", (int)used, shown,
             bytes[length] ? "..." : "");
}

struct error *listing_read_block(struct listing *listing, uint32_t id)
{
    const struct block *block = &listing->graph->blocks.items[id];
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(listing->binary, block->address, &available);
    listing->instructions.count = 0;
    for (size_t offset = 0; bytes && offset < block->size && offset < available;) {
        TRY(ARRAY_RESERVE(listing->instructions, 1));
        struct listed_instruction *listed =
            &listing->instructions.items[listing->instructions.count++];
        struct instruction *instruction = &listed->instruction;
        uint64_t address = block->address + offset;
        if (instruction_decode(bytes + offset, available - offset, address, instruction)) {
            disassembler_format(listing->disassembler, bytes + offset, instruction, listed->text);
        } else {
            *instruction = (struct instruction){.address = address, .size = 1, .end = END_STOP};
            snprintf(listed->text, sizeof(listed->text), "(bad)");
        }
        listed->function = function_named_by(listing->graph, block, instruction);
        if (instruction->data_offset && listed->function == NO_ID)
            append_string(listed->text, listing->binary, instruction->data);
        offset += instruction->size;
    }
    return NULL;
}

void listing_free(struct listing *listing)
{
    if (!listing)
        return;
    if (listing->disassembler)
        disassembler_free(listing->disassembler);
    free(listing->instructions.items);
    free(listing);
}
