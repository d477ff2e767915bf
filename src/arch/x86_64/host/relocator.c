/*
 * Writes the copies of x86-64 blocks. Instructions are copied as they are, but for those that name
 * an address relative to their own. A call that cannot stay in place must push the address that
 * follows the original, so it becomes a push and a jump.
 */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "arch/x86_64/host/relocator_pairs.h"

#define LOAD_ADDRESS "\x48\x8d\x0d" /* lea DISTANCE(%rip), %rcx */

enum {
    WORD = sizeof(uint64_t),
    PREFIX_GS = 0x65,
    PREFIX_BOUND = 0xf2,
    GROUP_NEAR_CALL = 2,
    GROUP_PUSH = 6,
};

/* The copy that is being written. Room for it is reserved. */
struct copy {
    struct relocator *relocator;
    const struct copy_request *request;
    uint8_t *at;
    struct copy_point state; /* before the next instruction */
    bool is_out_of_reach;
};

static uint32_t offset_of(const struct copy *copy)
{
    return (uint32_t)(copy->at - copy->relocator->code.bytes);
}

static uint64_t pointer_of(const struct copy *copy)
{
    return copy->relocator->origin + offset_of(copy);
}

static inline void put(struct copy *copy, const uint8_t *bytes, size_t size)
{
    memcpy(copy->at, bytes, size);
    copy->at += size;
}

static inline void put_32(struct copy *copy, uint32_t value)
{
    put(copy, (const uint8_t *)&value, sizeof(value));
}

/* Starts an instruction. */
static inline void emit(struct copy *copy, const uint8_t *bytes, size_t size)
{
    copy_point_array *points = copy->relocator->points;
    if (points) {
        copy->state.pointer = pointer_of(copy);
        assert(points->count < points->capacity);
        points->items[points->count++] = copy->state;
    }
    copy->state.is_instruction = false;
    put(copy, bytes, size);
}

static inline void emit_on_area(struct copy *copy, const uint8_t *bytes, size_t size, size_t offset)
{
    emit(copy, bytes, size);
    put_32(copy, (uint32_t)offset);
}

/* Aims the distance at `field`, which belongs to the instruction that ends here. */
static void aim(struct copy *copy, uint8_t *field, uint64_t target)
{
    int64_t distance = (int64_t)(target - pointer_of(copy));
    int32_t narrow = (int32_t)distance;
    copy->is_out_of_reach |= narrow != distance;
    memcpy(field, &narrow, sizeof(narrow));
}

/* An instruction that ends in the distance to a label, or else to `address`. */
static void emit_aimed(struct copy *copy, const uint8_t *bytes, size_t size, uint32_t label,
                       uint64_t address)
{
    emit(copy, bytes, size);
    __auto_type fixups = &copy->relocator->fixups;
    if (label != NO_ID)
        fixups->items[fixups->count++] = (struct copy_fixup){offset_of(copy), label};
    put_32(copy, 0);
    if (label == NO_ID)
        aim(copy, copy->at - sizeof(int32_t), address);
}

static void emit_jump(struct copy *copy, uint32_t label, uint64_t address)
{
    emit_aimed(copy, &(uint8_t){OPCODE_JUMP}, 1, label, address);
}

/* relocator_switch_off() changes the first two bytes at once, so they lie in one cache line. */
static void start_note(struct copy *copy)
{
    if ((pointer_of(copy) + 1) % CACHE_LINE_SIZE == 0)
        emit(copy, BYTES("\x90"));
    emit(copy, BYTES(NOTE_START));
    copy->state.borrowing = BORROW_SPILLED;
}

static void end_note(struct copy *copy)
{
    emit(copy, BYTES(NOTE_END));
    copy->state.borrowing = BORROW_NONE;
}

/* Leaves the note to be ended. */
static void count_without_flags(struct copy *copy, uint32_t counter)
{
    start_note(copy);
    emit_on_area(copy, BYTES(AREA_LOAD), counter);
    emit(copy, BYTES("\x48\x8d\x49\x01")); /* lea 1(%rcx), %rcx */
    emit_on_area(copy, BYTES(AREA_STORE), counter);
}

static void load_gate(struct copy *copy)
{
    _Static_assert(RING_SEGMENT_SIZE == 1 << 16, "the cursor's third byte is its segment");
    emit_on_area(copy, BYTES(AREA_LOAD_8), offsetof(struct area_head, cursor) + 2);
    emit(copy, BYTES("\x65\x0f\xb6\x49")); /* movzbl %gs:GATES(%rcx), %ecx */
    put(copy, &(uint8_t){offsetof(struct area_head, gates)}, 1);
}

static void append_word(struct copy *copy, uint32_t word)
{
    emit_on_area(copy, BYTES(AREA_LOAD_32), offsetof(struct area_head, cursor));
    emit(copy, BYTES("\x65\xc7\x01")); /* movl $WORD, %gs:(%rcx) */
    put_32(copy, word);
}

static void append_note(struct copy *copy)
{
    const struct copy_request *request = copy->request;
    uint64_t start = pointer_of(copy);
    start_note(copy);
    if (request->is_checkpoint) {
        load_gate(copy);
        emit(copy, BYTES("\xe3\x0c")); /* jrcxz over the next two */
        emit_aimed(copy, BYTES(LOAD_ADDRESS), NO_ID, start);
        emit_jump(copy, NO_ID, copy->relocator->gatekeeper);
    }
    append_word(copy, request->note);
    if (request->appends_stack) {
        emit(copy, BYTES("\x65\x48\x89\x61\x04")); /* mov %rsp, %gs:4(%rcx) */
        emit(copy, BYTES("\x8d\x49\x0c"));         /* lea 12(%rcx), %ecx */
    } else {
        emit(copy, BYTES("\x8d\x49\x04")); /* lea 4(%rcx), %ecx */
    }
    emit_on_area(copy, BYTES(AREA_STORE_32), offsetof(struct area_head, cursor));
}

/* The three instructions of count_without_flags(), on a register that need not be kept. */
static void count_in_register(struct copy *copy, uint32_t counter, unsigned number)
{
    uint8_t high = number >> 3, low = number & 7;
    uint8_t access[] = {PREFIX_GS, 0x48 | high * REX_R, 0x8b, low << 3 | 4, 0x25};
    emit_on_area(copy, access, sizeof(access), counter);
    copy->state.is_midway = true;
    /* With a SIB byte, one form serves every register. */
    uint8_t add_one[] = {0x48 | high * (REX_R | REX_B), 0x8d, 0x44 | low << 3, 0x20 | low, 1};
    emit(copy, add_one, sizeof(add_one));
    access[2] = 0x89;
    emit_on_area(copy, access, sizeof(access), counter);
}

/* `next` is the instruction that follows the note. */
static void emit_note(struct copy *copy, const struct encoding *next)
{
    const struct copy_request *request = copy->request;
    if (request->kind == NOTE_MARK) {
        emit_on_area(copy, BYTES(AREA_MARK), request->note);
        put(copy, BYTES("\x01"));
    } else if (request->kind == NOTE_APPEND) {
        append_note(copy);
    } else if (note_may_change_flags(next)) {
        emit_on_area(copy, BYTES(AREA_INCREMENT), request->note);
        copy->state.is_midway = true;
    } else if (note_free_register(next) != NO_REGISTER) {
        count_in_register(copy, request->note, note_free_register(next));
    } else {
        count_without_flags(copy, request->note);
    }
    copy->state.has_fired = true;
    if (copy->state.borrowing)
        end_note(copy);
}

/* A thread that a signal finds in it is stepped to its end, so that no pair is lost. */
static void emit_pair_note(struct copy *copy, const uint8_t *bytes, const struct encoding *encoding)
{
    struct pair_note note;
    copy->state.is_midway = true;
    start_note(copy);
    pair_note_make(&note, &copy->request->pair, bytes, encoding, copy->state.address,
                   pointer_of(copy));
    copy->is_out_of_reach |= note.is_out_of_reach;
    for (const uint8_t *start = note.starts; start < note.starts + note.count; start++) {
        emit(copy, note.bytes + start[0], (size_t)(start[1] - start[0]));
        copy->state.borrowing = BORROW_SPILLED_TWO;
    }
    end_note(copy);
    copy->state.is_midway = false;
}

static inline void emit_same(struct copy *copy, const uint8_t *bytes,
                             const struct encoding *encoding)
{
    uint64_t next = copy->state.address + encoding->size;
    emit(copy, bytes, encoding->size);
    if (encoding_is_relative(encoding))
        aim(copy, copy->at - encoding->size + encoding->displacement_offset,
            next + (uint64_t)(int64_t)encoding->displacement);
}

static void go_on_at(struct copy *copy, uint64_t address)
{
    copy->state = (struct copy_point){.address = address};
}

static void emit_fall(struct copy *copy)
{
    const struct copy_request *request = copy->request;
    if (request->fall_counter) {
        count_without_flags(copy, request->fall_counter);
        copy->state.is_fall_pending = false;
        end_note(copy);
    }
    if (!request->precedes_next)
        emit_jump(copy, request->next, request->address + request->size);
}

static void emit_branch(struct copy *copy, const uint8_t *bytes, const struct encoding *encoding,
                        const struct instruction *branch)
{
    const struct copy_request *request = copy->request;
    struct copy_point fallen = {.address = branch->address + branch->size,
                                .is_fall_pending = request->fall_counter};
    if (branch->condition != CONDITION_OTHER) {
        emit_aimed(copy, (uint8_t[]){0x0f, 0x80 | branch->condition}, 2, request->target,
                   branch->target);
    } else if (encoding->has_modrm) {
        emit_aimed(copy, BYTES("\xc7\xf8"), request->target, branch->target); /* xbegin */
    } else { /* loop and jrcxz reach no further than the jump after the next */
        emit(copy, bytes, encoding->size - 1U);
        put(copy, &(uint8_t){SHORT_JUMP_SIZE}, 1);
        copy->state = fallen;
        emit(copy, (uint8_t[]){OPCODE_SHORT_JUMP, JUMP_SIZE}, SHORT_JUMP_SIZE);
        go_on_at(copy, branch->target);
        emit_jump(copy, request->target, branch->target);
    }
    copy->state = fallen;
    emit_fall(copy);
}

static void push_operand(struct copy *copy, const uint8_t *bytes, const struct encoding *encoding)
{
    uint8_t *opcode = copy->at;
    emit_same(copy, bytes, encoding);
    /* A bnd prefix means nothing to a push, so it becomes the null prefix ds. */
    for (; *opcode != 0xff; opcode++)
        *opcode = *opcode == PREFIX_BOUND ? 0x3e : *opcode;
    opcode[1] ^= (GROUP_NEAR_CALL ^ GROUP_PUSH) << 3;
}

/* A call overwrites what lies below the stack pointer anyway, so this may too. */
static void emulate_call(struct copy *copy, const uint8_t *bytes, const struct encoding *encoding,
                         const struct instruction *call)
{
    if (call->end == END_CALL)
        emit(copy, BYTES("\x51")); /* push %rcx */
    else
        push_operand(copy, bytes, encoding);
    copy->state.is_midway = true;
    copy->state.stack_excess = WORD;
    emit(copy, BYTES("\x51"));
    copy->state.stack_excess = 2 * WORD;
    copy->state.borrowing = BORROW_PUSHED;
    if (call->end != END_CALL) {
        emit(copy, BYTES("\x48\x8b\x4c\x24\x08")); /* mov 8(%rsp), %rcx */
        emit(copy, BYTES("\x48\x89\x4c\x24\xf8")); /* mov %rcx, -8(%rsp) */
    }
    emit_aimed(copy, BYTES(LOAD_ADDRESS), NO_ID, call->address + call->size);
    emit(copy, BYTES("\x48\x89\x4c\x24\x08")); /* mov %rcx, 8(%rsp) */
    emit(copy, BYTES("\x59"));                 /* pop %rcx */
    copy->state.stack_excess = WORD;
    copy->state.borrowing = BORROW_NONE;
    if (call->end == END_CALL)
        emit_jump(copy, copy->request->target, call->target);
    else
        emit(copy, BYTES("\xff\x64\x24\xf0")); /* jmp *-16(%rsp) */
}

static void emit_last(struct copy *copy, const uint8_t *bytes, const struct encoding *encoding)
{
    struct instruction last = {.end = END_FALL};
    instruction_decode(bytes, encoding->size, copy->state.address, &last);
    uint64_t next = copy->state.address + encoding->size;
    if (copy->request->keeps_last) {
        emit_jump(copy, NO_ID, last.address);
    } else if (last.end == END_JUMP) {
        emit_jump(copy, copy->request->target, last.target);
    } else if (last.end == END_BRANCH) {
        emit_branch(copy, bytes, encoding, &last);
    } else if (last.end == END_CALL ||
               (last.end == END_INDIRECT_CALL && encoding_group(encoding) == GROUP_NEAR_CALL)) {
        emulate_call(copy, bytes, encoding, &last);
    } else {
        emit_same(copy, bytes, encoding);
        go_on_at(copy, next);
        if (encoding->map == MAP_0F && encoding->opcode == 0x05 && !encoding->is_vector) {
            copy->state.borrowing = BORROW_SYSTEM;
            emit_aimed(copy, BYTES(LOAD_ADDRESS), NO_ID, next);
            copy->state.borrowing = BORROW_NONE;
        }
        if (last.end != END_RETURN && last.end != END_INDIRECT_JUMP)
            emit_fall(copy);
    }
}

static bool uses_gs(const uint8_t *bytes, const struct encoding *encoding)
{
    if (!(encoding->prefixes & PREFIX_THREAD_SEGMENT))
        return false;
    /* Of two segment prefixes the last one counts, but no program has both. */
    for (; *bytes != PREFIX_GS - 1; bytes++)
        if (*bytes == PREFIX_GS)
            return true;
    return false;
}

static struct error *reserve(struct relocator *relocator, uint32_t size, struct copy *copy)
{
    size_t most = (size_t)size + COPY_GROWTH_MAX;
    *copy = (struct copy){.relocator = relocator, .at = buffer_reserve(&relocator->code, most)};
    if (!copy->at)
        return error_no_memory();
    if (relocator->points)
        TRY(ARRAY_RESERVE(*relocator->points, most));
    return ARRAY_RESERVE(relocator->fixups, 2);
}

struct error *relocator_add_block(struct relocator *relocator, const struct copy_request *request)
{
    struct copy copy;
    uint32_t size = request->size + (request->pair.table ? PAIR_NOTE_SIZE_MAX : 0);
    TRY(reserve(relocator, size, &copy));
    copy.request = request;
    struct encoding encoding;
    for (uint32_t at = 0; at < request->size; at += encoding.size) {
        const uint8_t *bytes = request->bytes + at;
        go_on_at(&copy, request->address + at);
        if (!encoding_decode(bytes, request->available - at, &encoding) ||
            uses_gs(bytes, &encoding))
            return error_new(ERROR_UNSUPPORTED,
                             "the instruction at 0x%" PRIx64 " is unknown, or uses gs",
                             copy.state.address);
        if (request->kind != NOTE_NONE && at == request->note_offset)
            emit_note(&copy, &encoding);
        if (request->pair.table && pair_note_fits(&encoding))
            emit_pair_note(&copy, bytes, &encoding);
        copy.state.is_instruction = true;
        if (at + encoding.size >= request->size)
            emit_last(&copy, bytes, &encoding);
        else
            emit_same(&copy, bytes, &encoding);
    }
    assert(offset_of(&copy) - relocator->code.size <= (size_t)size + COPY_GROWTH_MAX);
    relocator->code.size = offset_of(&copy);
    return copy.is_out_of_reach
               ? error_new(ERROR_UNSUPPORTED,
                           "the block at 0x%" PRIx64 " names an address that is too far away",
                           request->address)
               : NULL;
}

/* It is entered with the note's start in rcx, and goes back there whatever it did. */
struct error *relocator_add_gatekeeper(struct relocator *relocator)
{
    _Static_assert(GATE_WRAP == 1, "loop falls through for it alone");
    struct copy copy;
    TRY(reserve(relocator, 0, &copy));
    relocator->gatekeeper = pointer_of(&copy);
    emit_on_area(&copy, BYTES(AREA_STORE), offsetof(struct area_head, back));
    load_gate(&copy);
    emit(&copy, BYTES("\xe2\x00")); /* loop */
    uint8_t *wrap = copy.at;
    append_word(&copy, RING_WRAP);
    emit_on_area(&copy, BYTES(AREA_SET_32), offsetof(struct area_head, cursor));
    put_32(&copy, RING_SEGMENT_SIZE);
    wrap[-1] = (uint8_t)(copy.at - wrap);
    emit(&copy, BYTES("\xf3\x90")); /* pause */
    end_note(&copy);
    emit_on_area(&copy, BYTES(AREA_JUMP), offsetof(struct area_head, back));
    relocator->code.size = offset_of(&copy);
    return NULL;
}

void relocator_link(struct relocator *relocator, const uint32_t *offsets)
{
    ARRAY_FOR(fixup, relocator->fixups) {
        uint32_t distance = offsets[fixup->label] - fixup->offset - (uint32_t)sizeof(distance);
        memcpy(relocator->code.bytes + fixup->offset, &distance, sizeof(distance));
    }
    relocator->fixups.count = 0;
}

void relocator_free(struct relocator *relocator)
{
    buffer_free(&relocator->code);
    ARRAY_FREE(relocator->fixups);
}
