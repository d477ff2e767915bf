/* The instructions that the relocator adds, as bytes. Notes borrow rcx, and gs names the area. */
#pragma once

#include "arch/relocator.h"
#include "arch/x86_64/encoding.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

/* A 32-bit offset in the area follows each. */
#define AREA_MARK "\x65\xc6\x04\x25"          /* movb $IMMEDIATE, %gs:OFFSET */
#define AREA_INCREMENT "\x65\x48\xff\x04\x25" /* incq %gs:OFFSET */
#define AREA_STORE "\x65\x48\x89\x0c\x25"     /* mov %rcx, %gs:OFFSET */
#define AREA_LOAD "\x65\x48\x8b\x0c\x25"      /* mov %gs:OFFSET, %rcx */
#define AREA_STORE_32 "\x65\x89\x0c\x25"      /* mov %ecx, %gs:OFFSET */
#define AREA_LOAD_32 "\x65\x8b\x0c\x25"       /* mov %gs:OFFSET, %ecx */
#define AREA_LOAD_8 "\x65\x0f\xb6\x0c\x25"    /* movzbl %gs:OFFSET, %ecx */
#define AREA_SET_32 "\x65\xc7\x04\x25"        /* movl $IMMEDIATE, %gs:OFFSET */
#define AREA_JUMP "\x65\xff\x24\x25"          /* jmp *%gs:OFFSET */

/* The first and the last instruction of each note that borrows rcx. */
#define NOTE_START AREA_STORE "\0\0\0\0"
#define NOTE_END AREA_LOAD "\0\0\0\0"

_Static_assert(offsetof(struct area_head, spill) == 0, "NOTE_START and NOTE_END name it");

enum {
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    CACHE_LINE_SIZE = 64,
    NO_REGISTER = 16,
};

/* What a note may use that comes just before this instruction. */
bool note_may_change_flags(const struct encoding *encoding);
unsigned note_free_register(const struct encoding *encoding);
