/* The operands and effects of x86-64 instructions. Only integer moves and sums are told apart. */
#include "arch/effect.h"

#include "arch/x86_64/encoding.h"

enum {
    RAX = 1 << 0,
    RCX = 1 << 1,
    RDX = 1 << 2,
    RBX = 1 << 3,
    RSP = 1 << 4,
    RBP = 1 << 5,
    RSI = 1 << 6,
    RDI = 1 << 7,
    R11 = 1 << 11,
};

/*
 * What each opcode writes, sixteen a row. A capital says that its operands are single bytes.
 *   r  the register of ModRM   m  the other operand of ModRM   x  both
 *   a  the accumulator         o  the register in the opcode   v  memory, from a vector register
 *   .  no general register     !  unusual; taken to write all
 */
static const char primary_writes[] = "MmRrAa..MmRrAa.."
                                     "MmRrAa..MmRrAa.."
                                     "MmRrAa..MmRrAa.."
                                     "MmRrAa..MmRrAa.."
                                     "................"
                                     "........oooooooo"
                                     "...r.....r.r!!!!"
                                     "................"
                                     "Mm.m..XxMmRr!r!m"
                                     "ooooooooa.....!!"
                                     "!!!!............"
                                     "OOOOOOOOoooooooo"
                                     "Mm!...Mm!.!!...!"
                                     "MmMm...!........"
                                     "!!..!!!!....!!!!"
                                     ".!....Mm..!!..Mm";

static const char secondary_writes[] = "!.!!..!!!!....!!"
                                       ".v.v...v......m."
                                       "!!!!.....v.vrr.."
                                       "!.!.!!.!........"
                                       "rrrrrrrrrrrrrrrr"
                                       "r..............."
                                       "................"
                                       "..............mv"
                                       "................"
                                       "MMMMMMMMMMMMMMMM"
                                       "!!..mm..!!!mmmmr"
                                       "Mm!m!!rrr.mmrrrr"
                                       "Xx.v.r.moooooooo"
                                       "......vr........"
                                       ".......v........"
                                       "...............!";

static struct operand register_operand(const struct encoding *encoding, unsigned number,
                                       unsigned size)
{
    /* ah to bh are no low bytes: size 0 keeps them from matching anything. */
    bool is_high = size == 1 && !encoding->rex && number >= 4;
    return (struct operand){
        0, OPERAND_REGISTER, is_high ? 0 : size, is_high ? number - 4 : number, REGISTER_NONE, 0};
}

static struct operand constant_operand(uint64_t value)
{
    return (struct operand){value, OPERAND_CONSTANT, 8, REGISTER_NONE, REGISTER_NONE, 0};
}

static unsigned extended(const struct encoding *encoding, unsigned field, enum rex bit)
{
    return (field & 7) | (encoding->rex & bit ? 8 : 0);
}

static struct operand named_register(const struct encoding *encoding, unsigned size)
{
    return register_operand(encoding, extended(encoding, encoding->modrm >> 3, REX_R), size);
}

static struct operand other_operand(const struct encoding *encoding, uint64_t address,
                                    unsigned size)
{
    unsigned base = extended(encoding, encoding->modrm, REX_B);
    if (!encoding_has_memory(encoding))
        return register_operand(encoding, base, size);
    struct operand memory = {
        (uint64_t)(int64_t)encoding->displacement, OPERAND_MEMORY, size, base, REGISTER_NONE, 0};
    if (encoding_is_relative(encoding)) {
        memory.base = REGISTER_NONE;
        memory.offset += address + encoding->size;
    } else if ((base & 7) == 4) {
        unsigned index = extended(encoding, encoding->sib >> 3, REX_X);
        memory.base = encoding_lacks_base(encoding) ? REGISTER_NONE
                                                    : extended(encoding, encoding->sib, REX_B);
        memory.index = index == REGISTER_STACK ? REGISTER_NONE : index;
        memory.scale = index == REGISTER_STACK ? 0 : 1 << (encoding->sib >> 6);
    }
    if (encoding->prefixes & PREFIX_THREAD_SEGMENT)
        memory.base = REGISTER_THREAD;
    return memory;
}

static unsigned word_size(const struct encoding *encoding)
{
    return encoding->rex & REX_W ? 8 : encoding->prefixes & PREFIX_OPERAND_SIZE ? 2 : 4;
}

static char writes_of(const struct encoding *encoding)
{
    uint8_t opcode = encoding->opcode;
    switch (encoding->map) {
    case MAP_PRIMARY:
        return primary_writes[opcode];
    case MAP_0F:
        if (encoding->is_vector && ((opcode & 0xf0) == 0x40 || (opcode & 0xf0) == 0x90))
            return opcode == 0x93 ? 'r' : '.'; /* mask registers */
        return opcode == 0x7e && (encoding->prefixes & PREFIX_REPEAT) ? '.'
                                                                      : secondary_writes[opcode];
    case MAP_0F3A:
        return opcode >= 0x14 && opcode <= 0x17 ? 'm' : opcode >= 0xf0 ? 'r' : '.';
    default:
        return opcode >= 0xf0 ? 'r' : '.';
    }
}

static void set_operands(const struct encoding *encoding, uint64_t address, struct effect *effect)
{
    char writes = writes_of(encoding);
    unsigned size = writes >= 'A' && writes <= 'Z' ? 1 : word_size(encoding);
    struct operand named = named_register(encoding, size);
    struct operand other =
        encoding->has_modrm ? other_operand(encoding, address, size) : (struct operand){0};
    effect->source = other;
    switch (writes | 0x20) {
    case 'r':
        effect->destination = named;
        break;
    case 'x':
        effect->written = 1U << named.base;
        __attribute__((fallthrough));
    case 'm':
        effect->destination = other;
        effect->source = named;
        break;
    case 'v':
        if (other.kind == OPERAND_MEMORY)
            effect->destination = other;
        break;
    case 'a':
        effect->destination = register_operand(encoding, 0, size);
        break;
    case 'o':
        effect->destination =
            register_operand(encoding, extended(encoding, encoding->opcode, REX_B), size);
        break;
    case '!':
        effect->is_unusual = true;
        effect->written = UINT16_MAX;
        break;
    default:
        break;
    }
    if (encoding->immediate_size && effect->source.kind != OPERAND_MEMORY)
        effect->source = constant_operand((uint64_t)encoding->immediate);
}

static bool is_register(const struct operand *operand, unsigned number)
{
    return operand->kind == OPERAND_REGISTER && operand->base == number;
}

/* `kind` is add, or, adc, sbb, and, sub, xor or cmp. */
static void set_arithmetic(unsigned kind, struct effect *effect)
{
    static const uint8_t operations[8] = {[0] = OPERATION_ADD,
                                          [4] = OPERATION_AND,
                                          [5] = OPERATION_SUBTRACT,
                                          [7] = OPERATION_COMPARE};
    effect->operation = operations[kind];
    if (kind == 6 && effect->destination.kind == OPERAND_REGISTER &&
        is_register(&effect->source, effect->destination.base)) {
        effect->operation = OPERATION_MOVE;
        effect->source = constant_operand(0);
    } else if ((kind == 0 || kind == 5) && is_register(&effect->destination, REGISTER_STACK) &&
               effect->source.kind == OPERAND_CONSTANT) {
        effect->stack_change = (int32_t)(kind ? -effect->source.offset : effect->source.offset);
    }
}

static void set_move(enum operation operation, struct effect *effect)
{
    effect->operation = operation;
    effect->keeps_flags = true;
}

static void set_push_or_pop(const struct encoding *encoding, struct effect *effect)
{
    const struct operand top = {0, OPERAND_MEMORY, 8, REGISTER_STACK, REGISTER_NONE, 0};
    struct operand named =
        register_operand(encoding, extended(encoding, encoding->opcode, REX_B), 8);
    bool is_pop = (encoding->opcode & 0xf8) == 0x58;
    effect->destination = is_pop ? named : top;
    if (!encoding->immediate_size)
        effect->source = is_pop ? top : named;
    effect->stack_change = is_pop ? 8 : -8;
    set_move(OPERATION_MOVE, effect);
}

static void refine_last_groups(const struct encoding *encoding, struct effect *effect)
{
    unsigned group = encoding_group(encoding);
    if (group < 2 ? encoding->opcode == 0xff : group < 4 && encoding->opcode != 0xff)
        return; /* inc, dec, not, neg */
    effect->source = effect->destination;
    effect->destination = (struct operand){0};
    if (encoding->opcode != 0xff) {
        effect->written = group < 2 ? 0 : RAX | RDX; /* test; or multiply and divide */
        return;
    }
    effect->source.size = 8;
    effect->is_unusual = group % 2;
    if (group == 6)
        effect->stack_change = -8;
    else if (group % 2 == 0)
        effect->operation = OPERATION_TRANSFER;
}

static void refine_primary(const struct encoding *encoding, uint64_t address, struct effect *effect)
{
    unsigned opcode = encoding->opcode, group = encoding_group(encoding);
    switch (opcode) {
    case 0x00 ... 0x3f:
        set_arithmetic(opcode >> 3, effect);
        effect->is_unusual = opcode == 0 && encoding->modrm == 0;
        break;
    case 0x80 ... 0x83:
        set_arithmetic(group, effect);
        break;
    case 0x50 ... 0x5f:
    case 0x68:
    case 0x6a:
        set_push_or_pop(encoding, effect);
        break;
    case 0x8f:
    case 0x9c ... 0x9d:
        effect->stack_change = opcode == 0x9c ? -8 : 8;
        break;
    case 0x63:
        effect->source.size = 4;
        set_move(OPERATION_MOVE_SIGNED, effect);
        break;
    case 0x98:
        effect->source = register_operand(encoding, 0, word_size(encoding) / 2);
        set_move(OPERATION_MOVE_SIGNED, effect);
        break;
    case 0x88 ... 0x8b:
    case 0xb0 ... 0xbf:
    case 0xc6 ... 0xc7:
        set_move(OPERATION_MOVE, effect);
        break;
    case 0x8d:
        effect->source = other_operand(encoding, address, 8);
        set_move(OPERATION_ADDRESS, effect);
        break;
    case 0xd1:
        effect->source = constant_operand(1);
        __attribute__((fallthrough));
    case 0xc0 ... 0xc1:
        if (group == 4 || group == 5)
            effect->operation = group == 4 ? OPERATION_SHIFT_LEFT : OPERATION_SHIFT_RIGHT;
        break;
    case 0xf6 ... 0xf7:
    case 0xff:
        refine_last_groups(encoding, effect);
        break;
    case 0x90:
        if (!(encoding->rex & REX_B))
            effect->destination = (struct operand){0};
        __attribute__((fallthrough));
    case 0x70 ... 0x7f:
    case 0xe9:
    case 0xeb:
        effect->keeps_flags = true;
        break;
    default:
        break;
    }
}

static void refine_secondary(const struct encoding *encoding, uint64_t address,
                             struct effect *effect)
{
    unsigned opcode = encoding->opcode;
    effect->keeps_flags = (opcode & 0xfe) != 0x2e && (opcode < 0xa0 || opcode > 0xc1);
    if ((opcode & 0xf6) == 0xb6) {
        effect->source = other_operand(encoding, address, opcode & 1 ? 2 : 1);
        set_move(opcode & 8 ? OPERATION_MOVE_SIGNED : OPERATION_MOVE, effect);
    } else if ((opcode & 0xf0) == 0x40) {
        effect->operation = OPERATION_MOVE_IF;
    } else if (opcode == 0x1e && encoding->modrm == 0xfa) {
        effect->destination = (struct operand){0};
        effect->is_landmark = encoding->prefixes == PREFIX_REPEAT;
    } else if (opcode == 0x1f) {
        effect->source = (struct operand){0};
    }
}

/* Registers that no operand names. */
static uint32_t implicitly_written(const struct encoding *encoding)
{
    if (encoding->is_vector)
        return encoding->map != MAP_0F && encoding->opcode >= 0xf0 ? 1U << encoding->vector_register
                                                                   : 0;
    switch (encoding->map << 8 | encoding->opcode) {
    case 0x90:
        return encoding->rex & REX_B ? RAX : 0;
    case 0x91 ... 0x97:
    case 0xcd:
    case 0xdf:
    case 0x1b0 ... 0x1b1:
        return RAX;
    case 0x99:
        return RDX;
    case 0xa4 ... 0xa7:
        return RCX | RSI | RDI;
    case 0xaa ... 0xab:
    case 0xae ... 0xaf:
        return RCX | RDI;
    case 0xac ... 0xad:
        return RAX | RCX | RSI;
    case 0xc9:
        return RSP | RBP;
    case 0xe2:
    case 0x360 ... 0x363:
        return RCX;
    case 0x105:
        return RAX | RCX | R11;
    case 0x101:
    case 0x131:
    case 0x133:
    case 0x1a2:
    case 0x1c7:
        return RAX | RBX | RCX | RDX;
    default:
        return 0;
    }
}

bool effect_decode(const uint8_t *bytes, size_t available, uint64_t address, struct effect *effect)
{
    struct encoding encoding;
    if (!encoding_decode(bytes, available, &encoding))
        return false;
    *effect = (struct effect){0};
    set_operands(&encoding, address, effect);
    if (encoding.map == MAP_PRIMARY)
        refine_primary(&encoding, address, effect);
    else if (encoding.map == MAP_0F && !encoding.is_vector)
        refine_secondary(&encoding, address, effect);
    effect->written |= implicitly_written(&encoding);
    if (effect->destination.kind == OPERAND_REGISTER && effect->operation != OPERATION_COMPARE)
        effect->written |= 1U << effect->destination.base;
    if (effect->stack_change)
        effect->written &= ~RSP;
    effect->is_unusual |= (encoding.prefixes & PREFIX_STRAY_REX) ||
                          (bytes[0] == 0xcd && bytes[1] != 0x80) ||
                          ((encoding.prefixes & PREFIX_LOCK) && !encoding_has_memory(&encoding));
    return true;
}

bool effect_branch_bounds(uint8_t condition, bool is_taken, unsigned *slack)
{
    enum {
        BELOW = 2,
        BELOW_OR_EQUAL = 6
    };
    unsigned holding = is_taken ? condition : condition ^ 1U;
    *slack = holding == BELOW_OR_EQUAL;
    return holding == BELOW || holding == BELOW_OR_EQUAL;
}

unsigned effect_argument_register(unsigned index)
{
    static const uint8_t registers[] = {7, 6, 2, 1, 8, 9}; /* rdi, rsi, rdx, rcx, r8, r9 */
    return registers[index];
}

bool effect_system_call_leaves(const uint8_t *bytes, uint64_t number)
{
    enum {
        SIGNAL_RETURN = 15,
        EXIT = 60,
        EXIT_GROUP = 231
    };
    bool is_syscall = bytes[0] == 0x0f && bytes[1] == 0x05;
    return is_syscall && (number == SIGNAL_RETURN || number == EXIT || number == EXIT_GROUP);
}

bool effect_is_trap_fill(uint8_t byte)
{
    return byte == 0xcc;
}
