/* The signatures of all blocks, and the references between blocks and data. */
#include "cfg/signature.h"

#include <string.h>

#include "base/hash.h"
#include "base/reader.h"
#include "cfg/normalise.h"
#include "cfg/stored_pointers.h"

enum {
    LONGEST_HASHED_STRING = 256,
    WORD_SIZE = 8,
};

struct signer {
    struct graph *graph;
    const struct binary *binary;
    struct range absolute;
    stored_pointers pointers;
    ARRAY(struct reference) slots; /* by block */
};

static void signer_free(struct signer *signer)
{
    ARRAY_FREE(signer->pointers);
    ARRAY_FREE(signer->slots);
}

/* 0 is kept for "nothing is known". */
static uint32_t reference_hash(const void *bytes, size_t size)
{
    return (uint32_t)hash_bytes(bytes, size) ?: 1;
}

static const uint8_t *constant_bytes_at(const struct signer *signer, uint64_t address,
                                        size_t *available)
{
    ARRAY_FOR(segment, signer->binary->segments)
        if (address - segment->address < segment->file_size && !segment->is_writable)
            return binary_bytes_at(signer->binary, address, available);
    return NULL;
}

/* The first entry of a table of addresses or distances may look like text, and it does move. */
static bool starts_table(const struct signer *signer, uint64_t address, struct reader bytes)
{
    uint64_t word = read_u64(&bytes);
    return address % sizeof(int32_t) == 0 &&
           (word - signer->absolute.address < signer->absolute.size ||
            graph_block_at(signer->graph, address + (uint64_t)(int32_t)word) != NO_ID);
}

static uint32_t hash_string_at(const struct signer *signer, uint64_t address)
{
    size_t available, length = 0;
    const uint8_t *bytes = constant_bytes_at(signer, address, &available);
    if (!bytes)
        return 0;
    for (; length < available && length < LONGEST_HASHED_STRING && bytes[length]; length++)
        if (bytes[length] < ' ' && !strchr("\t\n\r\033", bytes[length]))
            return 0;
    if (!length || bytes[0] > 0x7e ||
        (length < WORD_SIZE && starts_table(signer, address, reader_of(bytes, available))))
        return 0;
    bool is_code = graph_block_containing(signer->graph, address) != NO_ID;
    return is_code ? 0 : reference_hash(bytes, length);
}

static uint32_t hash_operand(const struct signer *signer, struct named_address named)
{
    size_t available;
    const uint8_t *bytes = constant_bytes_at(signer, named.address, &available);
    if (bytes && named.constant_size)
        return available < named.constant_size ? 0 : reference_hash(bytes, named.constant_size);
    if (bytes)
        return hash_string_at(signer, named.address);
    const struct stored_pointer *pointer = stored_pointer_at(&signer->pointers, named.address);
    return pointer && pointer->symbol ? reference_hash(pointer->symbol, strlen(pointer->symbol))
                                      : 0;
}

/* Tables of functions mostly have a name before or after each pointer. */
static uint32_t hash_slot(const struct signer *signer, const struct stored_pointer *pointer)
{
    const struct stored_pointer *first = signer->pointers.items;
    const struct stored_pointer *last = first + signer->pointers.count - 1;
    uint32_t hash = 0;
    if (pointer > first && pointer[-1].address + WORD_SIZE == pointer->address)
        hash = hash_string_at(signer, pointer[-1].target);
    if (!hash && pointer < last && pointer[1].address == pointer->address + WORD_SIZE)
        hash = hash_string_at(signer, pointer[1].target);
    return hash;
}

static int compare_slots(const void *left, const void *right)
{
    const struct reference *first = left, *second = right;
    return COMPARE(first->block, second->block) ?: COMPARE(first->address, second->address);
}

/* The entry point counts as a slot at the start of the file, where the header has it. */
static struct error *find_slots(struct signer *signer)
{
    const struct graph *graph = signer->graph;
    uint32_t entry = graph_block_at(graph, signer->binary->entry);
    if (entry != NO_ID)
        TRY(ARRAY_PUSH(signer->slots, (struct reference){graph->base, entry, 0, REFERENCE_SLOT}));
    ARRAY_FOR(pointer, signer->pointers) {
        uint32_t block = graph_block_at(graph, pointer->target);
        if (block != NO_ID && pointer->address > graph->base && pointer->address < graph->end)
            TRY(ARRAY_PUSH(signer->slots,
                           (struct reference){pointer->address, block, hash_slot(signer, pointer),
                                              REFERENCE_SLOT}));
    }
    ARRAY_SORT(signer->slots, compare_slots);
    return NULL;
}

static struct error *add_operands(struct signer *signer, uint32_t block,
                                  const struct normal_instruction *normal)
{
    struct graph *graph = signer->graph;
    for (unsigned index = 0; index < normal->address_count; index++) {
        struct named_address named = normal->addresses[index];
        if (named.address >= graph->base && named.address <= graph->end)
            TRY(ARRAY_PUSH(graph->references,
                           (struct reference){named.address, block, hash_operand(signer, named),
                                              REFERENCE_OPERAND}));
    }
    return NULL;
}

static struct error *sign_block(struct signer *signer, uint32_t id, struct signature *signature)
{
    const struct block *block = &signer->graph->blocks.items[id];
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(signer->binary, block->address, &available);
    struct normal_instruction normal;
    *signature = (struct signature){0};
    for (uint32_t offset = 0; bytes && offset < block->size; offset += normal.size) {
        if (!instruction_normalise(bytes + offset, available - offset, block->address + offset,
                                   signer->absolute, &normal))
            break;
        signature->exact += normal.signature.exact;
        signature->loose += normal.signature.loose;
        signature->sketch |= normal.signature.sketch;
        TRY(add_operands(signer, id, &normal));
    }
    return NULL;
}

struct error *graph_add_signatures(struct graph *graph, const struct binary *binary)
{
    CLEANUP(signer_free) struct signer signer = {.graph = graph, .binary = binary};
    if (!binary->is_position_independent)
        signer.absolute = (struct range){graph->base, graph->end - graph->base + 1};
    TRY(stored_pointers_find(binary, signer.absolute, &signer.pointers));
    TRY(find_slots(&signer));
    TRY(ARRAY_RESERVE(graph->signatures, graph->blocks.count));
    uint32_t slot = 0;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        TRY(sign_block(&signer, block, &graph->signatures.items[graph->signatures.count++]));
        for (; slot < signer.slots.count && signer.slots.items[slot].block == block; slot++)
            TRY(ARRAY_PUSH(graph->references, signer.slots.items[slot]));
    }
    return NULL;
}
