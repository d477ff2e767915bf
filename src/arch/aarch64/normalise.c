/* A64 instructions without what linking and layout change. */
#include "arch/aarch64/aarch64.h"
#include "base/hash.h"

/* Masks of fields. */
enum {
    FIRST = 0x1f,
    BASE = 0x1f << 5,
    SECOND = 0x1f << 10,
    INDEX = 0x1f << 16,
    TWELVE_BITS = 0xfff << 10,
    DISTANCE = 0x7ffff << 5,
    CONDITION = 0xf << 12,
    SENSE = 1 << 24,
};

/* The fields that hold registers, and those that hold constants. */
static const struct {
    uint32_t registers, constants;
} fields[A64_FORMS] = {
    [A64_ADDRESS] = {FIRST, 0},
    [A64_ADD_IMMEDIATE] = {FIRST | BASE, 0x1fff << 10},
    [A64_LOGIC_IMMEDIATE] = {FIRST | BASE, 0x1fff << 10},
    [A64_MOVE_WIDE] = {FIRST, 0x3ffff << 5},
    [A64_BITFIELD] = {FIRST | BASE, TWELVE_BITS},
    [A64_LOGIC_REGISTER] = {FIRST | BASE | INDEX, 0x3f << 10},
    [A64_ADD_SHIFTED] = {FIRST | BASE | INDEX, 0x3f << 10},
    [A64_ADD_EXTENDED] = {FIRST | BASE | INDEX, 0x7 << 10},
    [A64_COMPARE_IF] = {BASE | INDEX, FIRST},
    [A64_SELECT] = {FIRST | BASE | INDEX | CONDITION, 0},
    [A64_MULTIPLY] = {FIRST | BASE | SECOND | INDEX, 0},
    [A64_OTHER_INTEGER] = {FIRST | BASE | INDEX, 0},
    [A64_BRANCH_ZERO] = {FIRST, 0},
    [A64_BRANCH_BIT] = {FIRST, 0x1f << 19},
    [A64_JUMP_REGISTER] = {BASE, 0},
    [A64_CALL_REGISTER] = {BASE, 0},
    [A64_SYSTEM] = {FIRST, 0},
    [A64_LITERAL] = {FIRST, 0},
    [A64_EXCLUSIVE] = {FIRST | BASE | SECOND | INDEX, 0},
    [A64_ORDERED] = {FIRST | BASE, 0},
    [A64_ATOMIC] = {FIRST | BASE | INDEX, 0},
    [A64_PAIR] = {FIRST | BASE | SECOND, 0x7f << 15},
    [A64_MEMORY_UNSIGNED] = {FIRST | BASE, TWELVE_BITS},
    [A64_MEMORY_SIGNED] = {FIRST | BASE, 0x1ff << 12},
    [A64_MEMORY_REGISTER] = {FIRST | BASE | INDEX, 0},
    [A64_MEMORY_VECTORS] = {FIRST | BASE | INDEX, 0},
    [A64_MEMORY_OTHER] = {FIRST | BASE, 0},
    [A64_VECTOR] = {FIRST | BASE | INDEX, 0},
    [A64_SCALABLE] = {FIRST | BASE | INDEX, 0},
};

/* Nops, landing pads and direct jumps; and adrp, since its partner names the address. */
static bool is_layout(uint32_t word, enum a64_form form)
{
    return word == A64_NOP || (word & ~0xc0U) == 0xd503241f || form == A64_JUMP || form == A64_PAGE;
}

/* Takes the distance and the sense out of a transfer of control. */
static uint32_t without_target(uint32_t word, enum a64_form form)
{
    switch (form) {
    case A64_CALL:
        return word & 0xfc000000;
    case A64_BRANCH_FLAGS:
        return word & ~(DISTANCE | 0x11U);
    case A64_BRANCH_ZERO:
        return word & ~(uint32_t)(DISTANCE | SENSE);
    case A64_BRANCH_BIT:
        return word & ~(0x3fffU << 5 | SENSE);
    default:
        return word;
    }
}

/* A linker may turn adrp and add into adr, so both become an adr without a distance. */
static uint32_t without_address(uint32_t word, enum a64_form *form, uint64_t address,
                                uint64_t paired, struct normal_instruction *normal)
{
    bool is_access = *form == A64_LITERAL || *form == A64_MEMORY_UNSIGNED;
    bool is_near = *form == A64_LITERAL || *form == A64_ADDRESS;
    if (!is_near && (!paired || (!is_access && *form != A64_ADD_IMMEDIATE)))
        return word;
    normal->addresses[normal->address_count++] = (struct named_address){
        is_near ? a64_named_address(word, *form, address) : paired,
        is_access && a64_is_vector_access(word) ? (uint8_t)a64_access_size(word, *form) : 0};
    if (is_access)
        return word & ~(uint32_t)(is_near ? DISTANCE : TWELVE_BITS);
    *form = A64_ADDRESS;
    return 0x10000000 | a64_first(word);
}

static bool uses_frame(uint32_t word, enum a64_form form)
{
    bool has_offset = form == A64_ADD_IMMEDIATE || (form >= A64_PAIR && form <= A64_MEMORY_SIGNED);
    return has_offset && (a64_base(word) == A64_STACK_OR_ZERO || a64_base(word) == A64_FRAME);
}

/* What register allocation adds and removes: copies, saved registers and room on the stack. */
static bool is_bookkeeping(uint32_t word, enum a64_form form)
{
    bool is_copy = (word & 0x7fe0ffe0) == 0x2a0003e0 || (word & 0xffbffc00) == 0x1e204000;
    if (is_copy || form == A64_HINT || !uses_frame(word, form))
        return is_copy || form == A64_HINT;
    if (form == A64_ADD_IMMEDIATE)
        return a64_first(word) == A64_STACK_OR_ZERO || a64_first(word) == A64_FRAME;
    return form == A64_PAIR ||
           (a64_first(word) >= 19 && a64_first(word) <= A64_LINK && word >> 30 == 3);
}

/* Swapping the operands of a comparison turns less into greater, and lower into higher. */
static uint32_t loose_operation(uint32_t word, enum a64_form form)
{
    static const uint8_t classes[8] = {0, 2, 4, 6, 2, 10, 10, 14};
    uint32_t operation = word & ~(fields[form].registers | fields[form].constants);
    return form == A64_BRANCH_FLAGS ? (operation & ~0xfU) | classes[word >> 1 & 7] : operation;
}

static struct signature sign(uint32_t word, enum a64_form form)
{
    struct signature signature = {.exact = (uint32_t)hash_mix(ARCHITECTURE_AARCH64, word)};
    if (is_bookkeeping(word, form))
        return signature;
    uint32_t constant = uses_frame(word, form) ? 0 : word & fields[form].constants;
    uint64_t operation = hash_mix(0, loose_operation(word, form)),
             constants = hash_mix(0, constant);
    signature.loose = (uint32_t)hash_mix(operation, constants);
    signature.sketch = sketch_bit(operation) | (constant ? sketch_bit(constants) : 0);
    return signature;
}

bool aarch64_normalise(const uint8_t *bytes, size_t available, uint64_t address,
                       const struct known_addresses *known, struct normal_instruction *normal)
{
    uint32_t word;
    enum a64_form form =
        a64_fetch(bytes, available, address, &word) ? a64_form_of(word) : A64_INVALID;
    if (form == A64_INVALID)
        return false;
    *normal = (struct normal_instruction){.size = A64_SIZE};
    if (is_layout(word, form))
        return true;
    word = without_address(without_target(word, form), &form, address, known->paired, normal);
    normal->signature = sign(word, form);
    return true;
}
