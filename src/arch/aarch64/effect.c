/* The operands and effects of A64 instructions. Only integer moves and sums are told apart. */
#include "arch/aarch64/aarch64.h"

enum {
    SCALE_SHIFT_LIMIT = 7
};

static struct operand constant(uint64_t value)
{
    return (struct operand){value, OPERAND_CONSTANT, 8, REGISTER_NONE, .index = REGISTER_NONE};
}

static struct operand register_or_stack(unsigned number, unsigned size)
{
    return (struct operand){0, OPERAND_REGISTER, size, AARCH64_REGISTER(number),
                            .index = REGISTER_NONE};
}

static struct operand register_or_zero(unsigned number, unsigned size)
{
    return number == A64_STACK_OR_ZERO ? constant(0) : register_or_stack(number, size);
}

static struct operand memory(unsigned base, uint64_t offset, unsigned size)
{
    return (struct operand){offset, OPERAND_MEMORY, size, base, .index = REGISTER_NONE};
}

static unsigned width(uint32_t word)
{
    return a64_bit(word, 31) ? 8 : 4;
}

/* `extension` is as the manual encodes it: 0 to 3 for uxtb to uxtx, and 4 more for signed. */
static void add_index(struct operand *operand, unsigned number, unsigned extension, unsigned shift)
{
    if (number == A64_STACK_OR_ZERO)
        return;
    operand->index = AARCH64_REGISTER(number);
    operand->scale = (uint8_t)(1U << shift);
    operand->index_size = (uint8_t)(1U << extension % 4);
    operand->is_index_signed = extension >= 4;
}

static void set(struct effect *effect, enum operation operation, struct operand source)
{
    effect->operation = operation;
    effect->source = source;
}

static void set_add_immediate(uint32_t word, struct effect *effect)
{
    uint64_t number = (uint64_t)a64_bits(word, 10, 12) << (a64_bit(word, 22) ? 12 : 0);
    bool subtracts = a64_bit(word, 30), sets_flags = a64_bit(word, 29);
    uint64_t change = subtracts ? -number : number;
    effect->keeps_flags = !sets_flags;
    effect->left = register_or_stack(a64_base(word), width(word));
    set(effect, subtracts ? OPERATION_SUBTRACT : OPERATION_ADD, constant(number));
    if (!effect->written) {
        effect->operation = subtracts ? OPERATION_COMPARE : OPERATION_OTHER;
    } else if (a64_base(word) == A64_STACK_OR_ZERO && effect->destination.base == REGISTER_STACK) {
        effect->stack_change = (int32_t)change;
        effect->is_prologue = subtracts && number && number % 16 == 0 && width(word) == 8;
    } else if (a64_base(word) == A64_STACK_OR_ZERO || effect->destination.base == REGISTER_STACK) {
        set(effect, OPERATION_ADDRESS, memory(effect->left.base, change, 8));
    }
}

static void set_logic_immediate(uint32_t word, struct effect *effect)
{
    unsigned operation = a64_bits(word, 29, 2);
    uint64_t mask = a64_logic_constant(word);
    effect->keeps_flags = operation != 3;
    effect->left = register_or_zero(a64_base(word), width(word));
    if (operation == 1 && a64_base(word) == A64_STACK_OR_ZERO)
        set(effect, OPERATION_MOVE, constant(mask));
    else if (operation == 0 && (mask == UINT8_MAX || mask == UINT16_MAX || mask == UINT32_MAX))
        set(effect, OPERATION_MOVE,
            register_or_zero(a64_base(word), (unsigned)__builtin_popcountll(mask) / 8));
    else if (operation == 0 || operation == 3)
        set(effect, OPERATION_AND, constant(mask));
}

static void set_move_wide(uint32_t word, struct effect *effect)
{
    unsigned operation = a64_bits(word, 29, 2);
    uint64_t number = a64_bits(word, 5, 16);
    effect->shift = (uint8_t)(16 * a64_bits(word, 21, 2));
    effect->left = effect->destination;
    if (operation == 3)
        set(effect, OPERATION_INSERT, constant(number));
    else
        set(effect, OPERATION_MOVE,
            constant(operation ? number << effect->shift : ~(number << effect->shift)));
}

/* Shifts, extensions and extractions. Of an extraction only the range of the result is kept. */
static void set_bitfield(uint32_t word, struct effect *effect)
{
    unsigned bits = 8 * width(word), rotation = a64_bits(word, 16, 6), top = a64_bits(word, 10, 6);
    unsigned shift = (bits - rotation) % bits;
    bool is_signed = a64_bits(word, 29, 2) == 0, is_whole = top == 7 || top == 15 || top == 31;
    effect->left = register_or_zero(a64_base(word), width(word));
    if (a64_bits(word, 29, 2) == 1)
        return;
    if (!rotation && is_whole) {
        set(effect, is_signed ? OPERATION_MOVE_SIGNED : OPERATION_MOVE,
            register_or_zero(a64_base(word), (top + 1) / 8));
    } else if (top < rotation && is_whole && shift <= SCALE_SHIFT_LIMIT) {
        set(effect, OPERATION_ADDRESS, memory(REGISTER_NONE, 0, 8));
        add_index(&effect->source, a64_base(word),
                  (unsigned)__builtin_ctz((top + 1) / 8) + 4 * is_signed, shift);
    } else if (is_signed) {
        return;
    } else if (top == bits - 1) {
        set(effect, OPERATION_SHIFT_RIGHT, constant(rotation));
    } else if (top + 1 == rotation) {
        set(effect, OPERATION_SHIFT_LEFT, constant(shift));
    } else {
        set(effect, OPERATION_AND,
            constant(top < rotation ? ((2ULL << top) - 1) << shift
                                    : (2ULL << (top - rotation)) - 1));
    }
}

static void set_add_register(uint32_t word, enum a64_form form, struct effect *effect)
{
    bool is_extended = form == A64_ADD_EXTENDED;
    unsigned shift = a64_bits(word, 10, is_extended ? 3 : 6);
    effect->keeps_flags = !a64_bit(word, 29);
    if (a64_bit(word, 30) || shift > SCALE_SHIFT_LIMIT || a64_bits(word, 22, 2)) {
        effect->left = register_or_zero(a64_base(word), width(word));
        set(effect, OPERATION_SUBTRACT, register_or_zero(a64_index(word), width(word)));
        /* All that is said of these is that they compute something. */
        if (effect->source.kind == OPERAND_CONSTANT || !effect->written)
            effect->operation = OPERATION_OTHER;
        return;
    }
    bool has_base = is_extended || a64_base(word) != A64_STACK_OR_ZERO;
    set(effect, OPERATION_ADDRESS,
        memory(has_base ? AARCH64_REGISTER(a64_base(word)) : REGISTER_NONE, 0, 8));
    add_index(&effect->source, a64_index(word),
              is_extended ? a64_bits(word, 13, 3) : 2U + a64_bit(word, 31), shift);
}

static void set_integer(uint32_t word, enum a64_form form, struct effect *effect)
{
    switch (form) {
    case A64_ADD_IMMEDIATE:
        set_add_immediate(word, effect);
        break;
    case A64_LOGIC_IMMEDIATE:
        set_logic_immediate(word, effect);
        break;
    case A64_MOVE_WIDE:
        set_move_wide(word, effect);
        break;
    case A64_BITFIELD:
        set_bitfield(word, effect);
        break;
    case A64_LOGIC_REGISTER:
        effect->keeps_flags = a64_bits(word, 29, 2) != 3;
        if ((word & 0x7fe0ffe0) == 0x2a0003e0)
            set(effect, OPERATION_MOVE, register_or_zero(a64_index(word), width(word)));
        break;
    case A64_ADD_SHIFTED:
    case A64_ADD_EXTENDED:
        set_add_register(word, form, effect);
        break;
    case A64_SELECT:
        effect->left = register_or_zero(a64_index(word), width(word));
        if (!(word & 0x40000400))
            set(effect, OPERATION_MOVE_IF, register_or_zero(a64_base(word), width(word)));
        break;
    default:
        effect->keeps_flags =
            form == A64_MULTIPLY || (form == A64_OTHER_INTEGER && !a64_bit(word, 29));
        break;
    }
}

/* The place of an access that may add `offset` to its base, before or after. */
static struct operand moving_place(uint32_t word, int64_t offset, unsigned mode, bool is_store,
                                   unsigned size, struct effect *effect)
{
    enum {
        AFTER = 1,
        BEFORE = 3
    };
    bool moves_stack = mode % 2 && a64_base(word) == A64_STACK_OR_ZERO;
    int64_t distance = mode == AFTER ? 0 : offset;
    if (moves_stack) {
        effect->stack_change = (int32_t)offset;
        effect->is_prologue =
            is_store && mode == BEFORE && offset < 0 && offset % 16 == 0 && size == 8;
        distance -= is_store ? offset : 0;
    }
    return memory(AARCH64_REGISTER(a64_base(word)), (uint64_t)distance, size);
}

static struct operand place_of(uint32_t word, enum a64_form form, uint64_t address, bool is_store,
                               struct effect *effect)
{
    unsigned size = a64_access_size(word, form);
    struct operand place = memory(AARCH64_REGISTER(a64_base(word)), 0, size);
    switch (form) {
    case A64_LITERAL:
        return memory(REGISTER_NONE, a64_named_address(word, form, address), size);
    case A64_PAIR:
        return moving_place(word, a64_signed_bits(word, 15, 7) * size, a64_bits(word, 23, 2),
                            is_store, size, effect);
    case A64_MEMORY_SIGNED:
        return moving_place(word, a64_signed_bits(word, 12, 9), a64_bits(word, 10, 2), is_store,
                            size, effect);
    case A64_MEMORY_UNSIGNED:
        place.offset = (uint64_t)a64_bits(word, 10, 12) * size;
        return place;
    case A64_MEMORY_REGISTER:
        add_index(&place, a64_index(word), a64_bits(word, 13, 3),
                  a64_bit(word, 12) ? (unsigned)__builtin_ctz(size) : 0);
        return place;
    default:
        return place;
    }
}

static void set_access(uint32_t word, enum a64_form form, uint64_t address, struct effect *effect)
{
    bool is_single = form >= A64_MEMORY_UNSIGNED && form <= A64_MEMORY_REGISTER;
    bool is_general = !a64_is_vector_access(word);
    bool is_signed =
        is_general && (is_single ? a64_bit(word, 23) : word >> 30 == (form == A64_LITERAL ? 2 : 1));
    bool is_store = form == A64_ATOMIC ||
                    (form != A64_LITERAL && !a64_bit(word, 22) && !(is_single && is_signed));
    struct operand place = place_of(word, form, address, is_store, effect);
    unsigned loaded_size = is_signed        ? (is_single && a64_bit(word, 22) ? 4 : 8)
                           : place.size < 4 ? 4
                                            : place.size;
    struct operand value = register_or_zero(a64_first(word), is_store ? place.size : loaded_size);
    bool is_move =
        is_general && (is_single || form == A64_LITERAL || form == A64_PAIR) &&
        (is_store || (value.kind == OPERAND_REGISTER && effect->written >> value.base & 1));
    effect->destination = is_store ? place : is_move ? value : (struct operand){0};
    effect->source = !is_store ? place : is_move ? value : (struct operand){0};
    if (is_move)
        effect->operation = is_signed && !is_store ? OPERATION_MOVE_SIGNED : OPERATION_MOVE;
    effect->is_pair = form == A64_PAIR && (is_store || is_move);
    effect->second =
        a64_second(word) == A64_STACK_OR_ZERO ? REGISTER_NONE : AARCH64_REGISTER(a64_second(word));
    effect->keeps_flags = form != A64_MEMORY_OTHER;
}

/* Those that only a kernel or a debugger may use, and what no compiler emits. */
static bool is_unusual(uint32_t word, enum a64_form form)
{
    switch (form) {
    case A64_UNDEFINED:
        return true;
    case A64_EXCEPTION:
        return word != A64_SYSTEM_CALL && (word & 0xffe0001f) != 0xd4200000;
    case A64_SYSTEM:
        return a64_bits(word, 16, 3) != 3 && a64_bits(word, 19, 2) != 3;
    case A64_RETURN_REGISTER:
        return word >> 23 == 0x1ad;
    case A64_SCALABLE:
        return !a64_bit(word, 26);
    default:
        return false;
    }
}

static uint32_t renumbered(uint32_t mask)
{
    uint32_t frame = (mask >> A64_FRAME ^ mask >> REGISTER_FRAME) & 1;
    uint32_t stack = (mask >> A64_STACK_OR_ZERO ^ mask >> REGISTER_STACK) & 1;
    return mask ^ frame * (1U << A64_FRAME | 1U << REGISTER_FRAME) ^
           stack * (1U << A64_STACK_OR_ZERO | 1U << REGISTER_STACK);
}

bool aarch64_effect(const uint8_t *bytes, size_t available, uint64_t address, struct effect *effect)
{
    uint32_t word;
    enum a64_form form =
        a64_fetch(bytes, available, address, &word) ? a64_form_of(word) : A64_INVALID;
    if (form == A64_INVALID)
        return false;
    *effect = (struct effect){.written = renumbered(a64_written(word, form)),
                              .keeps_flags = true,
                              .is_unusual = is_unusual(word, form)};
    if (form <= A64_OTHER_INTEGER && effect->written)
        effect->destination =
            register_or_stack(a64_first(word), form <= A64_PAGE ? 8 : width(word));
    switch (form) {
    case A64_ADDRESS:
        set(effect, OPERATION_ADDRESS,
            memory(REGISTER_NONE, a64_named_address(word, form, address), 8));
        break;
    case A64_PAGE:
        set(effect, OPERATION_MOVE, constant(a64_named_address(word, form, address)));
        effect->is_page = true;
        break;
    case A64_ADD_IMMEDIATE ... A64_OTHER_INTEGER:
        set_integer(word, form, effect);
        break;
    case A64_JUMP_REGISTER:
    case A64_CALL_REGISTER:
        set(effect, OPERATION_TRANSFER, register_or_zero(a64_base(word), 8));
        effect->keeps_flags = false;
        break;
    case A64_HINT:
        effect->is_landmark = a64_is_landing_pad(word);
        effect->is_prologue = effect->is_landmark && word != 0xd503249f; /* but for `bti j` */
        break;
    case A64_LITERAL ... A64_MEMORY_OTHER:
        set_access(word, form, address, effect);
        break;
    case A64_VECTOR: /* fcmp, fccmp and fjcvtzs */
        effect->keeps_flags =
            (word & 0x5f200000) != 0x1e200000 ||
            ((word & 0x3c00) != 0x2000 && (word & 0xc00) != 0x400 && !effect->written);
        break;
    case A64_SYSTEM: /* mrs */
        effect->keeps_flags = a64_bit(word, 21);
        break;
    default:
        effect->keeps_flags =
            form == A64_JUMP || (form >= A64_BRANCH_FLAGS && form <= A64_BRANCH_BIT);
        break;
    }
    if (effect->stack_change)
        effect->written &= ~(1U << REGISTER_STACK);
    return true;
}
