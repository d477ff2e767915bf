/* Decoding a block again, for people to read. */
#include "cfg/listing.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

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
    listing->architecture = architecture_of(binary->architecture);
    TRY(disassembler_new(listing->architecture, &listing->disassembler));
    *result = TAKE(listing);
    return NULL;
}

static uint32_t function_named_by(const struct graph *graph, const struct block *block,
                                  const struct instruction *instruction)
{
    bool jumps = instruction->end == END_JUMP || instruction->end == END_BRANCH;
    bool is_direct = jumps || instruction->end == END_CALL;
    if (!is_direct && !instruction->has_data)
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
static void append_string(char text[INSTRUCTION_TEXT_SIZE], const struct listing *listing,
                          uint64_t address)
{
    size_t available = 0, length = 0, used = 0;
    const uint8_t *bytes = binary_bytes_at(listing->binary, address, &available);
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
    snprintf(text + end, INSTRUCTION_TEXT_SIZE - end, "  %s \"%.*s\"%s",
             listing->architecture->syntax.comment, (int)used, shown, bytes[length] ? "..." : "");
}

/* Shows the addresses that the block makes from several instructions of its own. */
static struct error *pair_addresses(struct listing *listing, const struct block *block,
                                    const uint8_t *bytes, size_t available)
{
    uint32_t size = (uint32_t)MIN(block->size, available);
    TRY(ARRAY_RESERVE(listing->paired, size + 1));
    memset(listing->paired.items, 0, size * sizeof(*listing->paired.items));
    return listing->architecture->pair_addresses
               ? listing->architecture->pair_addresses(bytes, size, block->address,
                                                       listing->paired.items)
               : NULL;
}

struct error *listing_read_block(struct listing *listing, uint32_t id)
{
    const struct block *block = &listing->graph->blocks.items[id];
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(listing->binary, block->address, &available);
    listing->instructions.count = 0;
    unsigned unit = listing->architecture->abi->instruction_alignment;
    TRY(pair_addresses(listing, block, bytes, available));
    for (size_t offset = 0; bytes && offset < block->size && offset < available;) {
        TRY(ARRAY_RESERVE(listing->instructions, 1));
        struct listed_instruction *listed =
            &listing->instructions.items[listing->instructions.count++];
        struct instruction *instruction = &listed->instruction;
        uint64_t address = block->address + offset;
        if (listing->architecture->decode(bytes + offset, available - offset, address,
                                          instruction)) {
            disassembler_format(listing->disassembler, bytes + offset, instruction, listed->text);
        } else {
            *instruction = (struct instruction){.address = address, .size = unit, .end = END_STOP};
            snprintf(listed->text, sizeof(listed->text), "(bad)");
        }
        if (listing->paired.items[offset / unit]) {
            instruction->data = listing->paired.items[offset / unit];
            instruction->has_data = true;
        }
        listed->function = function_named_by(listing->graph, block, instruction);
        if (instruction->has_data && listed->function == NO_ID)
            append_string(listed->text, listing, instruction->data);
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
    free(listing->paired.items);
    free(listing->instructions.items);
    free(listing);
}
