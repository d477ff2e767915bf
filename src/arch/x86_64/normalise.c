/* x86-64 instructions without what linking, layout and the choice of an encoding change. */
#include "arch/normalise.h"

#include "arch/x86_64/encoding.h"
#include "base/hash.h"

enum {
    STACK_POINTER = 4,
    FRAME_POINTER = 5,
    NO_REGISTER = 16,
    MEANINGFUL_PREFIXES = PREFIX_OPERAND_SIZE | PREFIX_LOCK | PREFIX_REPEAT |
                          PREFIX_REPEAT_UNEQUAL | PREFIX_THREAD_SEGMENT,
};

/* An instruction in the most general of its encodings. */
struct form {
    uint32_t opcode; /* with the map in its second byte */
    uint32_t group, variant;
    uint32_t operand, base, index; /* registers; without memory, `base` is the second operand */
    uint32_t scale;
    bool has_memory, is_wide;
    int64_t displacement, immediate;
};

static bool has_group(uint32_t opcode)
{
    switch (opcode) {
    case 0x80 ... 0x83:
    case 0x8f:
    case 0xc0 ... 0xc1:
    case 0xc6 ... 0xc7:
    case 0xd0 ... 0xd3:
    case 0xd8 ... 0xdf:
    case 0xf6 ... 0xf7:
    case 0xfe ... 0xff:
    case 0x100 ... 0x101:
    case 0x118:
    case 0x171 ... 0x173:
    case 0x1ae:
    case 0x1ba:
    case 0x1c7:
        return true;
    default:
        return false;
    }
}

static uint32_t extended(unsigned field, const struct encoding *encoding, enum rex bit)
{
    return (field & 7) | (encoding->rex & bit ? 8 : 0);
}

static void read_operands(const struct encoding *encoding, struct form *form)
{
    if (has_group(form->opcode))
        form->group = encoding_group(encoding);
    else
        form->operand = extended(encoding_group(encoding), encoding, REX_R);
    form->base = extended(encoding->modrm, encoding, REX_B);
    form->has_memory = encoding_has_memory(encoding);
    form->displacement = encoding->displacement;
    if (!form->has_memory)
        return;
    if ((encoding->modrm & 7) == STACK_POINTER) {
        form->base = extended(encoding->sib, encoding, REX_B);
        uint32_t index = extended(encoding->sib >> 3, encoding, REX_X);
        if (index != STACK_POINTER) {
            form->index = index;
            form->scale = 1U << (encoding->sib >> 6);
        }
    }
    if (encoding->modrm < 0x40 && (form->base & 7) == FRAME_POINTER)
        form->base = NO_REGISTER;
}

/* The implied prefix and the vector length, which VEX, EVEX and XOP hold in their own bytes. */
static uint32_t vector_variant(const uint8_t *bytes)
{
    while (*bytes != 0xc4 && *bytes != 0xc5 && *bytes != 0x62 && *bytes != 0x8f)
        bytes++;
    if (*bytes == 0x62)
        return (bytes[2] & 3) | (bytes[3] >> 5 & 3) << 2;
    return bytes[*bytes == 0xc5 ? 1 : 2] & 7;
}

static void set_form(struct form *form, uint32_t opcode, uint32_t group, uint32_t base)
{
    form->opcode = opcode;
    form->group = group;
    form->base = base;
}

/* Assemblers and rewriters choose among short forms freely. */
static void lengthen(const struct encoding *encoding, struct form *form)
{
    uint32_t opcode = form->opcode, in_opcode = extended(opcode, encoding, REX_B);
    switch (opcode) {
    case 0x00 ... 0x3f: /* arithmetic on the accumulator */
        if (!encoding->has_modrm)
            set_form(form, 0x80 | (opcode & 1), opcode >> 3, 0);
        break;
    case 0x50 ... 0x5f:   /* push, pop */
    case 0x90 ... 0x97:   /* xchg */
    case 0x1c8 ... 0x1cf: /* bswap */
        set_form(form, opcode & ~7U, 0, in_opcode);
        break;
    case 0x6a ... 0x6b: /* push, imul and arithmetic with a short constant */
    case 0x83:
        form->opcode -= 2;
        break;
    case 0xa8 ... 0xa9: /* test */
        set_form(form, 0xf6 | (opcode & 1), 0, 0);
        break;
    case 0xb0 ... 0xbf: /* mov */
        set_form(form, 0xc6 | (opcode >> 3 & 1), 0, in_opcode);
        break;
    case 0xd0 ... 0xd1: /* shifts by one */
        form->opcode -= 0x10;
        form->immediate = 1;
        break;
    default:
        break;
    }
}

/* Takes the distance, the sense and the hints out of a transfer of control. */
static void normalise_transfer(const struct encoding *encoding, struct form *form)
{
    switch (form->opcode) {
    case 0x70 ... 0x7f:
    case 0x180 ... 0x18f:
        *form = (struct form){.opcode = 0x70 | (form->opcode & 0xe)};
        break;
    case 0xc3:
    case 0xe0 ... 0xe3:
    case 0xe8:
        *form = (struct form){.opcode = form->opcode};
        break;
    case 0xc7:
        if (encoding->modrm == 0xf8) /* xbegin */
            form->immediate = 0;
        break;
    case 0xff:
        if (form->group == 2 || form->group == 4)
            form->variant &= PREFIX_THREAD_SEGMENT;
        break;
    default:
        break;
    }
}

/* Nops, the markers of indirect branch targets, and direct jumps. */
static bool is_layout(const struct encoding *encoding)
{
    if (encoding->is_vector)
        return false;
    if (encoding->map == MAP_0F)
        return encoding->opcode == 0x1f || (encoding->opcode == 0x1e && encoding->modrm == 0xfa);
    if (encoding->map != MAP_PRIMARY)
        return false;
    if (encoding->opcode == 0x90)
        return !(encoding->rex & REX_B) && !(encoding->prefixes & PREFIX_REPEAT);
    return encoding->opcode == 0xe9 || encoding->opcode == 0xeb;
}

static uint8_t constant_size(const struct encoding *encoding)
{
    bool is_integer =
        encoding->map == MAP_0F && ((encoding->opcode >= 0xa0 && encoding->opcode < 0xc2) ||
                                    encoding->opcode == 0x18 || (encoding->opcode & 0xf0) == 0x40);
    if (encoding->map == MAP_PRIMARY || is_integer)
        return 0;
    bool is_double = (encoding->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REPEAT_UNEQUAL)) &&
                     encoding->map == MAP_0F && encoding->opcode != 0x2a &&
                     encoding->opcode != 0x6e;
    return is_double ? 8 : 4;
}

static void take_address(struct normal_instruction *normal, int64_t *field, uint64_t address,
                         uint8_t size)
{
    normal->addresses[normal->address_count++] = (struct named_address){address, size};
    *field = 0;
}

static void take_addresses(const struct encoding *encoding, uint64_t address, struct range absolute,
                           struct form *form, struct normal_instruction *normal)
{
    uint64_t displacement = (uint64_t)form->displacement, immediate = (uint64_t)form->immediate;
    if (encoding_is_relative(encoding))
        take_address(normal, &form->displacement, address + encoding->size + displacement,
                     constant_size(encoding));
    else if (encoding->prefixes & PREFIX_THREAD_SEGMENT) /* the linker lays out thread storage */
        form->displacement = 0;
    else if (displacement && displacement - absolute.address < absolute.size)
        take_address(normal, &form->displacement, displacement,
                     form->base == NO_REGISTER && !form->scale ? constant_size(encoding) : 0);
    if (encoding->immediate_size >= 4 && immediate && immediate - absolute.address < absolute.size)
        take_address(normal, &form->immediate, immediate, 0);
}

/* What register allocation adds and removes: copies, saved registers and room on the stack. */
static bool is_bookkeeping(const struct form *form)
{
    switch (form->opcode) {
    case 0x50:
    case 0x58:
        return true;
    case 0x81:
        return !form->has_memory && form->base == STACK_POINTER && form->is_wide;
    case 0x88 ... 0x8b:
    case 0x110 ... 0x111:
    case 0x128 ... 0x129:
    case 0x16f:
    case 0x17f:
        return !form->has_memory;
    default:
        return false;
    }
}

/* Swapping the operands of a comparison turns less into greater, and below into above. */
static uint32_t loose_opcode(const struct form *form)
{
    static const uint8_t classes[8] = {0, 2, 4, 2, 8, 10, 12, 12};
    uint32_t row = form->opcode & ~0xfU;
    if (row == 0x70 || row == 0x140 || row == 0x190)
        return row | classes[form->opcode >> 1 & 7];
    return form->opcode >= 0x38 && form->opcode <= 0x3b ? form->opcode & ~2U : form->opcode;
}

static uint64_t operation_of(const struct form *form, uint32_t opcode)
{
    return (uint64_t)form->variant << 32 | opcode << 16 | form->group << 8 | form->scale << 2 |
           form->has_memory << 1 | form->is_wide;
}

static uint32_t sketch_bit(uint64_t hash)
{
    return 1U << (hash & 31);
}

static struct signature sign(const struct form *form, uint32_t vector_register)
{
    uint64_t registers =
        form->operand | form->base << 8 | form->index << 16 | vector_register << 24;
    uint64_t exact =
        hash_mix(operation_of(form, form->opcode), registers << 32 | (uint32_t)form->displacement);
    struct signature signature = {.exact = (uint32_t)hash_mix(exact, (uint64_t)form->immediate)};
    if (is_bookkeeping(form))
        return signature;
    bool is_in_frame =
        form->base == STACK_POINTER || (form->base == FRAME_POINTER && form->displacement < 0);
    uint64_t operation = hash_mix(0, operation_of(form, loose_opcode(form)));
    uint64_t constants =
        hash_mix(is_in_frame ? 0 : (uint64_t)form->displacement, (uint64_t)form->immediate);
    signature.loose = (uint32_t)hash_mix(operation, constants);
    signature.sketch = sketch_bit(operation);
    if (form->immediate || (form->displacement && !is_in_frame))
        signature.sketch |= sketch_bit(constants);
    return signature;
}

bool instruction_normalise(const uint8_t *bytes, size_t available, uint64_t address,
                           struct range absolute, struct normal_instruction *normal)
{
    struct encoding encoding;
    if (!encoding_decode(bytes, available, &encoding))
        return false;
    normal->signature = (struct signature){0};
    normal->size = encoding.size;
    normal->address_count = 0;
    if (is_layout(&encoding))
        return true;
    struct form form = {
        .opcode = (uint32_t)encoding.map << 8 | encoding.opcode,
        .variant = encoding.prefixes & MEANINGFUL_PREFIXES,
        .is_wide = encoding.rex & REX_W,
        .immediate = encoding.immediate,
    };
    if (encoding.has_modrm)
        read_operands(&encoding, &form);
    if (encoding.is_vector) {
        form.variant |= (0x10 | vector_variant(bytes)) << 8;
    } else {
        lengthen(&encoding, &form);
        normalise_transfer(&encoding, &form);
    }
    /* A 32-bit move of such a constant fills the whole register too. */
    if (form.opcode == 0xc7 && !form.has_memory && form.immediate >= 0 &&
        form.immediate <= INT32_MAX)
        form.is_wide = false;
    take_addresses(&encoding, address, absolute, &form, normal);
    normal->signature = sign(&form, encoding.vector_register);
    return true;
}

bool conditions_are_inverse(uint8_t left, uint8_t right)
{
    return left != CONDITION_OTHER && (left ^ right) == 1;
}
