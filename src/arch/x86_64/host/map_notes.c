/* A note that must keep the flags borrows rcx, and saves it below the red zone. */
#include "arch/map_notes.h"

#include <ucontext.h>

#include "arch/x86_64/host/relocator_notes.h"

#define SKIP_RED_ZONE "\x48\x8d\x64\x24\x80" /* lea -128(%rsp), %rsp */

enum {
    LOOK_AHEAD = 24 /* instructions */
};

enum flag_use {
    FLAGS_READ, /* or not known */
    FLAGS_UNREAD,
    FLAGS_REPLACED,
};

static enum flag_use use_in_primary_map(const struct encoding *encoding)
{
    unsigned group = encoding->opcode < 0x40 ? encoding->opcode >> 3 : encoding_group(encoding);
    switch (encoding->opcode) {
    case 0x00 ... 0x3f: /* add, or, adc, sbb, and, sub, xor, cmp */
    case 0x80 ... 0x83:
        return group == 2 || group == 3 ? FLAGS_READ : FLAGS_REPLACED;
    case 0x84 ... 0x85: /* test */
    case 0xa8 ... 0xa9:
        return FLAGS_REPLACED;
    case 0xc0 ... 0xc1: /* shifts and rotations, of which rcl and rcr read the carry */
    case 0xd0 ... 0xd3:
        return group == 2 || group == 3 ? FLAGS_READ : FLAGS_UNREAD;
    case 0xc6 ... 0xc7: /* mov, and xbegin */
        return group == 0 ? FLAGS_UNREAD : FLAGS_READ;
    case 0xf6 ... 0xf7: /* test, not, neg, mul, div */
        return group == 0 || group == 3 ? FLAGS_REPLACED : FLAGS_UNREAD;
    case 0xfe ... 0xff: /* inc, dec, push; a function that is called by its address takes no flags
                         */
        return group <= 1 || group == 6 ? FLAGS_UNREAD : group == 2 ? FLAGS_REPLACED : FLAGS_READ;
    case 0x50 ... 0x5f: /* push, pop */
    case 0x63:          /* movsxd */
    case 0x68 ... 0x6b: /* push, imul */
    case 0x86 ... 0x8b: /* xchg, mov */
    case 0x8d:          /* lea */
    case 0x90 ... 0x99: /* nop, xchg, cdq */
    case 0xb0 ... 0xbf: /* mov */
    case 0xc9:          /* leave */
        return FLAGS_UNREAD;
    default:
        return FLAGS_READ;
    }
}

static enum flag_use use_of(const struct encoding *encoding)
{
    if (encoding->map == MAP_PRIMARY && !encoding->is_vector)
        return use_in_primary_map(encoding);
    if (encoding->map != MAP_0F)
        return FLAGS_READ;
    switch (encoding->opcode) {
    case 0x10 ... 0x1f: /* vector moves, nops */
    case 0x28 ... 0x2f:
    case 0x50 ... 0x76: /* vector arithmetic */
    case 0x7e ... 0x7f:
    case 0xaf:          /* imul */
    case 0xb6 ... 0xb7: /* movzx, movsx */
    case 0xbe ... 0xbf:
    case 0xd0 ... 0xfe:
        return FLAGS_UNREAD;
    default:
        return FLAGS_READ;
    }
}

/* A jump through a slot leads to a function, as a call by an address does. */
bool relocator_flags_are_dead(const uint8_t *code, size_t size, size_t offset)
{
    struct encoding encoding;
    for (unsigned count = 0; count < LOOK_AHEAD && offset < size &&
                             encoding_decode(code + offset, size - offset, &encoding);
         count++) {
        offset += encoding.size;
        unsigned opcode = encoding.map == MAP_PRIMARY && !encoding.is_vector ? encoding.opcode : 0;
        if (opcode == OPCODE_JUMP || opcode == OPCODE_SHORT_JUMP || opcode == 0xe8)
            offset += (size_t)encoding.immediate;
        else if (opcode == 0xff && encoding.modrm == 0x25)
            return true;
        else if (use_of(&encoding) != FLAGS_UNREAD)
            return use_of(&encoding) == FLAGS_REPLACED;
    }
    return false;
}

/* An instruction that names `target` by its distance, and has `tail` more bytes after that. */
static void put_aimed(struct relocator *relocator, const uint8_t *bytes, size_t size,
                      uint64_t target, unsigned tail)
{
    put_bytes(&relocator->code, bytes, size);
    uint64_t next = relocator->origin + relocator->code.size + sizeof(int32_t) + tail;
    put_unsigned(&relocator->code, (uint32_t)(target - next), sizeof(int32_t));
}

struct error *relocator_add_map_note(struct relocator *relocator, enum map_note note, uint64_t byte)
{
    _Static_assert(MAP_COUNT_MAX == 0x80, "the instructions hold it");
    struct buffer *code = &relocator->code;
    if (note == MAP_MARK) {
        put_aimed(relocator, BYTES("\xc6\x05"), byte, 1); /* movb $1, BYTE */
        put_bytes(code, BYTES("\x01"));
    } else if (note == MAP_COUNT) {
        put_aimed(relocator, BYTES("\x80\x3d"), byte, 1); /* cmpb $128, BYTE */
        put_bytes(code, BYTES("\x80"));
        put_aimed(relocator, BYTES("\x80\x15"), byte, 1); /* adcb $0, BYTE */
        put_bytes(code, BYTES("\x00"));
    } else {
        put_bytes(code, BYTES(SKIP_RED_ZONE "\x51"));         /* push %rcx */
        put_aimed(relocator, BYTES("\x0f\xb6\x0d"), byte, 0); /* movzbl BYTE, %ecx */
        put_bytes(code, BYTES("\x8d\x49\x80"                  /* lea -128(%rcx), %ecx */
                              "\xe3\x09"                      /* jrcxz over the next two */
                              "\x8d\x49\x81"));               /* lea -127(%rcx), %ecx */
        put_aimed(relocator, BYTES("\x88\x0d"), byte, 0);     /* mov %cl, BYTE */
        put_bytes(code, BYTES("\x59"                          /* pop %rcx */
                              "\x48\x8d\xa4\x24\x80\0\0\0")); /* lea 128(%rsp), %rsp */
    }
    return buffer_check(code);
}

struct error *relocator_add_jump(struct relocator *relocator, uint32_t label, uint64_t address)
{
    if (label != NO_ID)
        TRY(ARRAY_PUSH(relocator->fixups,
                       (struct copy_fixup){(uint32_t)relocator->code.size + 1, label}));
    put_aimed(relocator, &(uint8_t){OPCODE_JUMP}, 1, address, 0);
    return buffer_check(&relocator->code);
}

uint64_t context_breakpoint(const void *context)
{
    return (uint64_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - BREAKPOINT_SIZE;
}

void context_set_pointer(void *context, uint64_t pointer)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)pointer;
}

/* The logger's return takes the site and the red zone off the stack. */
struct error *relocator_add_log_call(struct relocator *relocator, uint64_t logger, uint32_t site)
{
    put_bytes(&relocator->code, BYTES(SKIP_RED_ZONE "\x68")); /* push $SITE */
    put_unsigned(&relocator->code, site, sizeof(site));
    put_aimed(relocator, BYTES("\xe8"), logger, 0); /* call */
    return buffer_check(&relocator->code);
}
