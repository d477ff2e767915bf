/* The decoding tree of A64. */
#include "arch/aarch64/encoding.h"

static enum a64_form form_if(bool is_allocated, enum a64_form form)
{
    return is_allocated ? form : A64_INVALID;
}

uint64_t a64_logic_constant(uint32_t word)
{
    unsigned ones = a64_bits(word, 10, 6), key = a64_bit(word, 22) << 6 | (~ones & 63);
    if (key < 2)
        return 0;
    unsigned size = 1U << (31 - __builtin_clz(key));
    unsigned rotation = a64_bits(word, 16, 6) % size;
    if (ones % size == size - 1)
        return 0;
    uint64_t value = (2ULL << ones % size) - 1;
    for (; size < 64; size *= 2)
        value |= value << size;
    value = value >> rotation | value << (64 - rotation) % 64;
    return a64_bit(word, 31) ? value : (uint32_t)value;
}

static enum a64_form immediate_form(uint32_t word)
{
    bool is_wide = a64_bit(word, 31), has_wide_field = a64_bit(word, 22);
    unsigned operation = a64_bits(word, 29, 2);
    switch (a64_bits(word, 23, 3)) {
    case 0:
    case 1:
        return is_wide ? A64_PAGE : A64_ADDRESS;
    case 2:
        return A64_ADD_IMMEDIATE;
    case 3: /* addg, subg; minimum and maximum */
        return form_if(has_wide_field ? !operation : is_wide && !(operation & 1),
                       A64_OTHER_INTEGER);
    case 4:
        return form_if((is_wide || !has_wide_field) && a64_logic_constant(word),
                       A64_LOGIC_IMMEDIATE);
    case 5:
        return form_if(operation != 1 && (is_wide || !has_wide_field), A64_MOVE_WIDE);
    case 6:
        return form_if(operation != 3 && is_wide == has_wide_field &&
                           (is_wide || !(word & 0x208000)),
                       A64_BITFIELD);
    default: /* extr; authenticating with a label */
        return form_if((!operation && is_wide == has_wide_field && !a64_bit(word, 21)) ||
                           (word & 0xffc0001f) == 0xf380001f,
                       A64_OTHER_INTEGER);
    }
}

static enum a64_form register_form(uint32_t word)
{
    bool has_valid_shift = a64_bit(word, 31) || !a64_bit(word, 15), sets_flags = a64_bit(word, 29);
    if (!a64_bit(word, 28)) {
        if (!a64_bit(word, 24))
            return form_if(has_valid_shift, A64_LOGIC_REGISTER);
        if (!a64_bit(word, 21))
            return form_if(has_valid_shift && a64_bits(word, 22, 2) != 3, A64_ADD_SHIFTED);
        return form_if(!a64_bits(word, 22, 2) && a64_bits(word, 10, 3) <= 4, A64_ADD_EXTENDED);
    }
    switch (a64_bits(word, 21, 4)) {
    case 0: /* with carry; those that set only flags */
        return a64_bits(word, 10, 6) && sets_flags ? A64_COMPARE_IF : A64_OTHER_INTEGER;
    case 2:
        return form_if(sets_flags && !(word & 0x410), A64_COMPARE_IF);
    case 4:
        return form_if(!sets_flags && !a64_bit(word, 11), A64_SELECT);
    case 6: /* division, shifts, reversals, authentication */
        return A64_OTHER_INTEGER;
    case 8 ... 15:
        return form_if(!a64_bits(word, 29, 2), A64_MULTIPLY);
    default:
        return A64_INVALID;
    }
}

static enum a64_form indirect_form(uint32_t word)
{
    unsigned key = a64_bits(word, 10, 6), operation = a64_bits(word, 21, 4);
    bool is_plain = !key && !a64_first(word), is_signed = key == 2 || key == 3;
    bool has_no_modifier = is_plain || (is_signed && a64_first(word) == 31);
    if (a64_index(word) != 31)
        return A64_INVALID;
    switch (operation) {
    case 0:
    case 8:
        return form_if(operation ? is_signed : has_no_modifier, A64_JUMP_REGISTER);
    case 1:
    case 9:
        return form_if(operation > 1 ? is_signed : has_no_modifier, A64_CALL_REGISTER);
    case 2:
        return form_if(is_plain || (is_signed && a64_base(word) == 31), A64_RETURN_REGISTER);
    case 4: /* eret */
    case 5: /* drps */
        return form_if(has_no_modifier && a64_base(word) == 31, A64_RETURN_REGISTER);
    default:
        return A64_INVALID;
    }
}

static enum a64_form control_form(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000)
        return a64_bit(word, 31) ? A64_CALL : A64_JUMP;
    if ((word & 0x7c000000) == 0x34000000)
        return a64_bit(word, 25) ? A64_BRANCH_BIT : A64_BRANCH_ZERO;
    switch (word >> 24) {
    case 0x54:
        return A64_BRANCH_FLAGS;
    case 0x55: /* a return that authenticates with a label */
        return form_if((word & 0x00c0001f) == 0x1f, A64_RETURN_REGISTER);
    case 0xd4:
        return form_if(!a64_bits(word, 2, 3), A64_EXCEPTION);
    case 0xd5:
        return (word & 0xfffff01f) == A64_NOP ? A64_HINT : form_if(!a64_bit(word, 23), A64_SYSTEM);
    case 0xd6:
    case 0xd7:
        return indirect_form(word);
    default:
        return A64_INVALID;
    }
}

/* Those with a size in the top two bits, and an operation in bits 22 and 23. */
static enum a64_form single_form(uint32_t word)
{
    unsigned size = word >> 30, operation = a64_bits(word, 22, 2), mode = a64_bits(word, 10, 2);
    bool is_vector = a64_is_vector_access(word);
    bool is_allocated = is_vector ? operation < 2 || !size : operation < 3 || size < 2;
    if (a64_bit(word, 24))
        return form_if(is_allocated, A64_MEMORY_UNSIGNED);
    if (!a64_bit(word, 21))
        return form_if(is_allocated, A64_MEMORY_SIGNED);
    if (mode == 2)
        return form_if(is_allocated && a64_bit(word, 14), A64_MEMORY_REGISTER);
    if (mode) /* ldraa, ldrab */
        return form_if(size == 3 && !is_vector, A64_MEMORY_OTHER);
    /* From 9 on they move 64 bytes, but for ldapr. */
    unsigned kind = a64_bits(word, 12, 4);
    return form_if(!is_vector, kind <= 8 || kind == 12 ? A64_ATOMIC : A64_MEMORY_OTHER);
}

static enum a64_form memory_form(uint32_t word)
{
    switch (word & 0x3b000000) {
    case 0x08000000:
        if (a64_is_vector_access(word))
            return form_if(!a64_bit(word, 31), A64_MEMORY_VECTORS);
        if (a64_bit(word, 23))
            return a64_bit(word, 21) ? A64_ATOMIC : A64_ORDERED;
        return a64_bit(word, 21) && !a64_bit(word, 31) ? A64_MEMORY_OTHER /* casp */
                                                       : A64_EXCLUSIVE;
    case 0x09000000:
        return form_if(a64_is_vector_access(word) && !a64_bit(word, 31), A64_MEMORY_VECTORS);
    case 0x18000000:
        return form_if(word >> 30 != 3 || !a64_is_vector_access(word), A64_LITERAL);
    case 0x19000000:
        return A64_MEMORY_OTHER;
    case 0x28000000:
    case 0x29000000:
        return (word & 0xc4400000) == 0x40000000 ? A64_MEMORY_OTHER /* stgp */
                                                 : form_if(word >> 30 != 3, A64_PAIR);
    default:
        return single_form(word);
    }
}

enum a64_form a64_form_of(uint32_t word)
{
    switch (a64_bits(word, 25, 4)) {
    case 0:
        return a64_bit(word, 31) ? A64_SCALABLE : form_if(!(word >> 16), A64_UNDEFINED);
    case 1:
    case 3:
        return A64_INVALID;
    case 2:
        return A64_SCALABLE;
    case 8:
    case 9:
        return immediate_form(word);
    case 10:
    case 11:
        return control_form(word);
    case 5:
    case 13:
        return register_form(word);
    case 7:
    case 15:
        return form_if(!a64_bit(word, 31) || word >> 24 == 0x9e || word >> 24 == 0xce, A64_VECTOR);
    default:
        return memory_form(word);
    }
}

unsigned a64_access_size(uint32_t word, enum a64_form form)
{
    unsigned size = word >> 30;
    if (form == A64_LITERAL)
        return a64_is_vector_access(word) ? 4U << size : size == 1 ? 8 : 4;
    if (form == A64_PAIR)
        return a64_is_vector_access(word) ? 4U << size : size == 2 ? 8 : 4;
    return a64_is_vector_access(word) && a64_bit(word, 23) ? 16 : 1U << size;
}

uint64_t a64_named_address(uint32_t word, enum a64_form form, uint64_t address)
{
    uint64_t middle = (uint64_t)a64_signed_bits(word, 5, 19) * A64_SIZE;
    switch (form) {
    case A64_JUMP:
    case A64_CALL:
        return address + (uint64_t)a64_signed_bits(word, 0, 26) * A64_SIZE;
    case A64_BRANCH_BIT:
        return address + (uint64_t)a64_signed_bits(word, 5, 14) * A64_SIZE;
    case A64_ADDRESS:
        return address + middle + a64_bits(word, 29, 2);
    case A64_PAGE:
        return ((address >> 12) + middle + a64_bits(word, 29, 2)) << 12;
    default:
        return address + middle;
    }
}

/* For a field in which 31 is the zero register. */
static uint32_t general(unsigned number)
{
    return 1U << number & ~(1U << A64_STACK_OR_ZERO);
}

static uint32_t written_by_single(uint32_t word)
{
    unsigned operation = a64_bits(word, 22, 2);
    bool is_prefetch = word >> 30 == 3 && operation == 2;
    return operation && !is_prefetch && !a64_is_vector_access(word) ? general(a64_first(word)) : 0;
}

static uint32_t written_by_access(uint32_t word, enum a64_form form)
{
    uint32_t first = general(a64_first(word)), second = general(a64_second(word));
    uint32_t index = general(a64_index(word)), base = 1U << a64_base(word);
    bool loads = a64_bit(word, 22) && !a64_is_vector_access(word);
    switch (form) {
    case A64_LITERAL:
        return a64_is_vector_access(word) || word >> 30 == 3 ? 0 : first;
    case A64_EXCLUSIVE:
        return loads ? first | (a64_bit(word, 21) ? second : 0) : index;
    case A64_ORDERED:
        return loads ? first : 0;
    case A64_ATOMIC: /* cas has its result in the other field */
        return a64_bit(word, 28) ? first : index;
    case A64_PAIR:
        return (loads ? first | second : 0) | (a64_bit(word, 23) ? base : 0);
    case A64_MEMORY_SIGNED:
        return written_by_single(word) | (a64_bit(word, 10) ? base : 0);
    case A64_MEMORY_VECTORS:
        return a64_bit(word, 23) ? base : 0;
    case A64_MEMORY_OTHER: /* too many rather than too few */
        return first | base | index | general((a64_index(word) + 1) % 32);
    default:
        return written_by_single(word);
    }
}

/* Conversions to integers, and moves out of a vector. */
static bool vector_writes_general(uint32_t word)
{
    unsigned conversion = a64_bits(word, 16, 3);
    if ((word & 0x5f200000) == 0x1e000000 || (word & 0x5f20fc00) == 0x1e200000)
        return conversion != 2 && conversion != 3 && conversion != 7;
    return (word & 0xbfe0ec00) == 0x0e002c00;
}

static uint32_t written_by_hint(uint32_t word)
{
    unsigned number = a64_bits(word, 5, 7);
    if (number == 7 || (number >= 24 && number < 32))
        return 1U << A64_LINK;
    return number >= 8 && number < 16 ? 1U << 17 : number == 40 /* chkfeat */ ? 1U << 16 : 0;
}

uint32_t a64_written(uint32_t word, enum a64_form form)
{
    uint32_t first = general(a64_first(word)), first_or_stack = 1U << a64_first(word);
    switch (form) {
    case A64_ADD_IMMEDIATE:
    case A64_ADD_EXTENDED:
        return a64_bit(word, 29) ? first : first_or_stack;
    case A64_LOGIC_IMMEDIATE:
        return a64_bits(word, 29, 2) == 3 ? first : first_or_stack;
    case A64_OTHER_INTEGER: /* addg, subg and irg may tag the stack pointer */
        return (word & 0xbfc00000) == 0x91800000 || (word & 0xffe0fc00) == 0x9ac01000
                   ? first_or_stack
                   : first;
    case A64_INVALID:
    case A64_UNDEFINED:
    case A64_COMPARE_IF:
    case A64_JUMP ... A64_RETURN_REGISTER:
        return 0;
    case A64_EXCEPTION:
        return 1;
    case A64_HINT:
        return written_by_hint(word);
    case A64_SYSTEM:
        return a64_bit(word, 21) ? first : 0;
    case A64_LITERAL ... A64_MEMORY_OTHER:
        return written_by_access(word, form);
    case A64_VECTOR:
        return vector_writes_general(word) ? first : 0;
    case A64_SCALABLE: /* counts of elements and the like; addvl may also move the stack pointer */
        if ((word & 0xffa0f000) == 0x04205000)
            return first_or_stack;
        return (word >> 24 & 0xde) == 0x04 ? first : 0;
    default:
        return first;
    }
}
