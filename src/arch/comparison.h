/* The places where code compares two things, for a fuzzer that wants their operands. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/effect.h"

enum comparison_kind {
    COMPARISON_NUMBERS,
    COMPARISON_CASES,   /* a switch: the first operand with each number up to the second */
    COMPARISON_KEYWORD, /* an inlined memcmp: `size` bytes at the first operand with `keyword` */
    COMPARISON_MEMORY,  /* a call with two addresses and a length */
    COMPARISON_STRINGS, /* a call with two strings */
    COMPARISON_UNKNOWN, /* a call that may be either */
};

/* The relation that the code asks for. The values are those of AFL++. */
enum relation {
    RELATION_EQUAL = 1,
    RELATION_GREATER = 2,
    RELATION_LESS = 4,
};

enum {
    KEYWORD_SIZE_MAX = 32
};

struct comparison {
    uint8_t keyword[KEYWORD_SIZE_MAX];
    struct operand operands[3];
    uint64_t excess; /* the code has just subtracted this, so it is added to both numbers */
    uint8_t kind;    /* enum comparison_kind */
    uint8_t size;    /* of the numbers */
    uint8_t relation;
    bool is_relative; /* a memory operand's address is in the module's numbering */
};

struct block_comparison {
    struct comparison comparison;
    uint32_t offset;   /* of the instruction in its block */
    uint64_t constant; /* that it probably compares with, or 0 */
};

enum {
    BLOCK_COMPARISONS_MAX = 8
};

/* Lists the comparisons of numbers in a block of the host's code, and returns how many they are. */
unsigned comparisons_find(const uint8_t *bytes, uint32_t size, uint64_t address,
                          struct block_comparison found[BLOCK_COMPARISONS_MAX]);

/* A comparison of that kind for the arguments of a call. */
struct comparison comparison_of_call(enum comparison_kind kind);
