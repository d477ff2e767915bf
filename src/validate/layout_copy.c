/*
 * Gives a copy of the original the rewritten file's pointers to functions. Each function gets a
 * thunk of its own, so the copy does what the original does even if the rewritten pointers are
 * wrong.
 */
#include "validate/layout_copy.h"

#include <elf.h>

#include "arch/machine.h"
#include "arch/normalise.h"
#include "base/map.h"
#include "binary/relocations.h"
#include "validate/placer.h"

enum {
    JUMP_OPCODE = 0xe9,
    JUMP_SIZE = 5,
};

struct copier {
    const struct binary *const *binaries;
    const struct graph *const *graphs;
    const struct translation *translation;
    struct layout_copy *copy;
    segment_array added;
    relocation_array relocations; /* the original's */
    uint64_t
        *moved; /* for each block of the original, the pointer that the rewritten file has, or 0 */
};

static void copier_free(struct copier *copier)
{
    ARRAY_FREE(copier->added);
    ARRAY_FREE(copier->relocations);
    free(copier->moved);
}

/* The function's entry that a reference leads to, or NO_ID. The file's entry point is no pointer.
 */
static uint32_t entry_of(const struct graph *graph, const struct reference *reference)
{
    uint32_t block = reference->kind == REFERENCE_SLOT ? reference->block
                                                       : graph_block_at(graph, reference->address);
    return block != NO_ID && graph->blocks.items[block].flags & BLOCK_ENTRY &&
                   reference->address != graph->base
               ? block
               : NO_ID;
}

static void note_move(struct copier *copier, uint32_t entry, uint32_t rewritten)
{
    if (entry == NO_ID || rewritten == NO_ID)
        return;
    uint64_t address = copier->graphs[AFTER]->blocks.items[rewritten].address;
    if (address != copier->graphs[BEFORE]->blocks.items[entry].address && !copier->moved[entry])
        copier->moved[entry] = address;
}

/* Data stays where it is, so a slot at the same address is the same pointer. */
static struct error *find_moves_in_data(struct copier *copier)
{
    AUTO_FREE struct map entry_of_slot = {0};
    ARRAY_FOR(reference, copier->graphs[BEFORE]->references)
        if (reference->kind == REFERENCE_SLOT &&
            entry_of(copier->graphs[BEFORE], reference) != NO_ID)
            TRY(map_put(&entry_of_slot, reference->address, reference->block));
    ARRAY_FOR(reference, copier->graphs[AFTER]->references)
        if (reference->kind == REFERENCE_SLOT)
            note_move(copier, map_get(&entry_of_slot, reference->address), reference->block);
    return NULL;
}

/* Appends the functions that a block's instructions name. */
static struct error *list_named(const struct graph *graph, uint32_t block, id_array *entries)
{
    for (uint32_t index = ARRAY_COUNT_BELOW(graph->references, block, block);
         index < graph->references.count && graph->references.items[index].block == block;
         index++) {
        const struct reference *reference = &graph->references.items[index];
        if (reference->kind == REFERENCE_OPERAND && entry_of(graph, reference) != NO_ID)
            TRY(ARRAY_PUSH(*entries, entry_of(graph, reference)));
    }
    return NULL;
}

/* A block names the same functions, in the same order, as those that it holds. */
static struct error *find_moves_in_code(struct copier *copier)
{
    const struct translation *translation = copier->translation;
    AUTO_FREE id_array ours = {0}, theirs = {0};
    for (uint32_t block = 0; block < translation->block_counts[AFTER]; block++) {
        const struct translated_block *translated = &translation->translated_blocks[block];
        ours.count = theirs.count = 0;
        for (uint32_t index = 0; index < translated->held_count; index++)
            TRY(list_named(copier->graphs[BEFORE],
                           translation->held.items[translated->first_held + index], &ours));
        for (uint32_t piece = block, count = 0; ours.count && count <= translated->piece_count;
             count++, piece = translation->translated_blocks[piece].next)
            TRY(list_named(copier->graphs[AFTER], piece, &theirs));
        for (uint32_t index = 0; index < ours.count && index < theirs.count; index++)
            note_move(copier, ours.items[index], theirs.items[index]);
    }
    return NULL;
}

static bool write_thunk(const struct copier *copier, uint64_t address, uint64_t function)
{
    if (HOST_ARCHITECTURE != ARCHITECTURE_X86_64) /* NOLINT(misc-redundant-expression) */
        return false;
    int64_t distance = (int64_t)(function - address - JUMP_SIZE);
    ARRAY_FOR(segment, copier->added) {
        if (!segment->is_executable || address < segment->address ||
            address + JUMP_SIZE > segment->address + segment->file_size || address > INT32_MAX)
            continue;
        uint8_t *bytes = copier->copy->image.bytes + segment->offset + (address - segment->address);
        for (unsigned index = 0; index < JUMP_SIZE; index++)
            if (bytes[index] != abis[HOST_ARCHITECTURE].trap_fill)
                return false;
        bytes[0] = JUMP_OPCODE;
        memcpy(bytes + 1, &(int32_t){(int32_t)distance}, sizeof(int32_t));
        return true;
    }
    return false;
}

/* A function must have one address, so it keeps its own if the loader looks it up by name. */
static void write_thunks(struct copier *copier)
{
    const struct graph *graph = copier->graphs[BEFORE];
    ARRAY_FOR(relocation, copier->relocations) {
        uint32_t block = relocation->name ? graph_block_at(graph, relocation->target) : NO_ID;
        if (block != NO_ID && copier->moved[block] && relocation->kind == RELOCATION_POINTER) {
            copier->moved[block] = 0;
            copier->copy->is_complete = copier->copy->was_needless = false;
        }
    }
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        if (!copier->moved[block])
            continue;
        copier->copy->was_needless = false;
        if (!write_thunk(copier, copier->moved[block], graph->blocks.items[block].address)) {
            copier->moved[block] = 0;
            copier->copy->is_complete = false;
        }
    }
}

/* What the copy has for a pointer with this value, or 0 if it stays. */
static uint64_t moved_pointer(const struct copier *copier, uint64_t address)
{
    uint32_t block = graph_block_at(copier->graphs[BEFORE], address);
    return block == NO_ID ? 0 : copier->moved[block];
}

static void add_to_field(uint8_t *field, uint64_t amount)
{
    uint32_t value;
    memcpy(&value, field, sizeof(value));
    value += (uint32_t)amount;
    memcpy(field, &value, sizeof(value));
}

static void patch_operand(const struct copier *copier, const struct block *block, uint64_t named)
{
    const struct binary *binary = copier->binaries[BEFORE];
    size_t available = 0;
    const uint8_t *code = binary_bytes_at(binary, block->address, &available);
    struct instruction instruction;
    for (uint32_t at = 0;
         code && at < block->size &&
         instruction_decode(code + at, available - at, block->address + at, &instruction);
         at += instruction.size) {
        const uint8_t *field = NULL;
        if (instruction.data_offset && instruction.data == named)
            field = code + at + instruction.data_offset;
        else if (!binary->is_position_independent && !instruction.target)
            field =
                memmem(code + at, instruction.size, &(uint32_t){(uint32_t)named}, sizeof(uint32_t));
        uint8_t *copied = field ? copier->copy->image.bytes + (field - binary->bytes) : NULL;
        if (copied && memcmp(copied, field, sizeof(uint32_t)) == 0)
            add_to_field(copied, moved_pointer(copier, named) - named);
    }
}

static void patch_word(const struct copier *copier, uint64_t offset, uint64_t expected)
{
    uint64_t moved = moved_pointer(copier, expected);
    if (moved && offset + sizeof(moved) <= copier->binaries[BEFORE]->size &&
        memcmp(copier->binaries[BEFORE]->bytes + offset, &expected, sizeof(expected)) == 0)
        memcpy(copier->copy->image.bytes + offset, &moved, sizeof(moved));
}

/* The entries of relocation tables are known by their three words. */
static void patch_relocations(const struct copier *copier)
{
    const struct binary *binary = copier->binaries[BEFORE];
    for (uint64_t offset = 0; offset + sizeof(Elf64_Rela) <= binary->size;
         offset += sizeof(uint64_t)) {
        Elf64_Rela entry;
        memcpy(&entry, binary->bytes + offset, sizeof(entry));
        const struct relocation *relocation =
            entry.r_info == R_X86_64_RELATIVE ? relocations_at(&copier->relocations, entry.r_offset)
                                              : NULL;
        if (relocation)
            patch_word(copier, offset + offsetof(Elf64_Rela, r_addend), relocation->target);
    }
}

static void patch_pointers(const struct copier *copier)
{
    const struct graph *graph = copier->graphs[BEFORE];
    ARRAY_FOR(reference, graph->references) {
        uint32_t entry = entry_of(graph, reference);
        uint64_t offset;
        if (entry == NO_ID || !copier->moved[entry])
            continue;
        if (reference->kind == REFERENCE_OPERAND)
            patch_operand(copier, &graph->blocks.items[reference->block], reference->address);
        else if (binary_offset_of(copier->binaries[BEFORE], reference->address, &offset))
            patch_word(copier, offset, graph->blocks.items[entry].address);
    }
    patch_relocations(copier);
}

struct error *layout_copy_make(const struct binary *const binaries[SIDES],
                               const struct graph *const graphs[SIDES],
                               const struct translation *translation, struct layout_copy *copy)
{
    CLEANUP(copier_free) struct copier copier = {binaries, graphs, translation, .copy = copy};
    put_bytes(&copy->image, binaries[BEFORE]->bytes, binaries[BEFORE]->size);
    TRY(buffer_check(&copy->image));
    TRY(layout_add_segments(binaries, &copy->image, &copy->is_complete, &copier.added));
    copy->was_needless = copy->is_complete && !copier.added.count;
    TRY(relocations_read(binaries[BEFORE], &copier.relocations));
    TRY(ALLOCATE(copier.moved, graphs[BEFORE]->blocks.count));
    TRY(find_moves_in_data(&copier));
    TRY(find_moves_in_code(&copier));
    write_thunks(&copier);
    patch_pointers(&copier);
    return NULL;
}

bool layout_copy_has_blocks_of(const struct recording *copy, const struct recording *file)
{
    if (copy->modules.count != 1 || file->modules.count != 1)
        return false;
    const struct graph *ours = copy->modules.items[0].graph, *theirs = file->modules.items[0].graph;
    if (ours->blocks.count < theirs->blocks.count)
        return false;
    for (uint32_t id = 0; id < theirs->blocks.count; id++)
        if (ours->blocks.items[id].address != theirs->blocks.items[id].address ||
            ours->blocks.items[id].size != theirs->blocks.items[id].size)
            return false;
    return true;
}
