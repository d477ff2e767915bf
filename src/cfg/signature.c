/* The signatures of all blocks, and the references between blocks and data. */
#include "cfg/signature.h"

#include <string.h>

#include "arch/normalise.h"
#include "base/hash.h"
#include "base/reader.h"
#include "binary/relocations.h"

enum {
    LONGEST_HASHED_STRING = 256,
    LARGEST_CLASS = 1 << 20,
    WORD_SIZE = 8,
};

struct signer {
    struct graph *graph;
    const struct binary *binary;
    struct range absolute;
    relocation_array relocations;
    ARRAY(struct reference) slots; /* by block */
};

static void signer_free(struct signer *signer)
{
    ARRAY_FREE(signer->relocations);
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

/* UTF-8 has no byte above f4. */
static bool is_text(uint8_t byte)
{
    return byte < ' ' ? strchr("\t\n\r\033", byte) != NULL : byte <= 0xf4;
}

static uint32_t hash_string_at(const struct signer *signer, uint64_t address)
{
    size_t available, length = 0;
    const uint8_t *bytes = constant_bytes_at(signer, address, &available);
    if (!bytes)
        return 0;
    for (; length < available && length < LONGEST_HASHED_STRING && bytes[length]; length++)
        if (!is_text(bytes[length]))
            return 0;
    if (!length || bytes[0] > 0x7e || starts_table(signer, address, reader_of(bytes, available)))
        return 0;
    bool is_code = graph_block_containing(signer->graph, address) != NO_ID;
    return is_code ? 0 : reference_hash(bytes, length);
}

/* The address in this file that the word at `address` holds, or 0. */
static uint64_t pointer_at(const struct signer *signer, uint64_t address)
{
    uint64_t target = 0;
    bool is_known =
        relocations_read_pointer(&signer->relocations, signer->binary, address, &target);
    return is_known && target > signer->graph->base && target < signer->graph->end ? target : 0;
}

static uint32_t hash_string_through(const struct signer *signer, uint64_t address)
{
    uint64_t target = pointer_at(signer, address);
    return target ? hash_string_at(signer, target) : 0;
}

/*
 * The name of the class, if a C++ table of virtual functions starts at `address`: with an offset,
 * and a pointer to type information whose second word points to the name.
 */
static uint32_t hash_class_at(const struct signer *signer, uint64_t address)
{
    size_t available = 0;
    const uint8_t *bytes = binary_bytes_at(signer->binary, address, &available);
    struct reader words = reader_of(bytes, bytes ? available : 0);
    int64_t offset = (int64_t)read_u64(&words);
    if (words.failed || address % WORD_SIZE || offset > 0 || offset < -LARGEST_CLASS)
        return 0;
    uint64_t type = pointer_at(signer, address + WORD_SIZE);
    if (!type || relocations_at(&signer->relocations, address))
        return 0;
    uint64_t name = pointer_at(signer, type + WORD_SIZE);
    const uint8_t *first = name ? constant_bytes_at(signer, name, &available) : NULL;
    return first && *first && strchr("123456789NSZ*", *first) ? hash_string_at(signer, name) : 0;
}

static uint32_t hash_operand(const struct signer *signer, struct named_address named)
{
    size_t available;
    const uint8_t *bytes = constant_bytes_at(signer, named.address, &available);
    if (bytes && named.constant_size)
        return available < named.constant_size ? 0 : reference_hash(bytes, named.constant_size);
    uint32_t hash = bytes ? hash_string_at(signer, named.address) : 0;
    if (hash)
        return hash;
    const struct relocation *relocation = relocations_at(&signer->relocations, named.address);
    if (relocation && relocation->name)
        return reference_hash(relocation->name, strlen(relocation->name));
    return hash_class_at(signer, named.address)
               ?: hash_class_at(signer, named.address - 2 * WORD_SIZE);
}

/* The class, for its first virtual function. Other tables mostly have a name beside a pointer. */
static uint32_t hash_slot(const struct signer *signer, uint64_t address)
{
    return hash_class_at(signer, address - 2 * WORD_SIZE)
               ?: hash_string_through(signer, address - WORD_SIZE)
                      ?: hash_string_through(signer, address + WORD_SIZE);
}

static struct error *add_slot(struct signer *signer, uint64_t address, uint64_t target)
{
    const struct graph *graph = signer->graph;
    uint32_t block = graph_block_at(graph, target);
    if (block == NO_ID || address <= graph->base || address >= graph->end)
        return NULL;
    uint32_t hash = hash_slot(signer, address);
    return ARRAY_PUSH(signer->slots, (struct reference){address, block, hash, REFERENCE_SLOT});
}

/* A file at a fixed address has no relocations for its own pointers, so any word may be one. */
static struct error *find_plain_slots(struct signer *signer, const struct segment *segment)
{
    size_t available = 0;
    uint64_t address = segment->address + -segment->address % WORD_SIZE;
    const uint8_t *bytes = binary_bytes_at(signer->binary, address, &available);
    struct reader words = reader_of(bytes, bytes ? available : 0);
    for (; reader_left(&words) >= WORD_SIZE; address += WORD_SIZE) {
        uint64_t word = read_u64(&words);
        if (word - signer->absolute.address < signer->absolute.size &&
            !relocations_at(&signer->relocations, address))
            TRY(add_slot(signer, address, word));
    }
    return NULL;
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
    ARRAY_FOR(relocation, signer->relocations)
        if (relocation->target)
            TRY(add_slot(signer, relocation->address, relocation->target));
    ARRAY_FOR(segment, signer->binary->segments)
        if (signer->absolute.size)
            TRY(find_plain_slots(signer, segment));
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
    TRY(relocations_read(binary, &signer.relocations));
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
