/* Working out, from the instructions before an indirect jump, how its target is made. */
#pragma once

#include "cfg/finder/finder.h"

enum value_kind {
    VALUE_UNKNOWN,  /* came from elsewhere as it is, as a function pointer does */
    VALUE_COMPUTED, /* a sum of which too little is known */
    VALUE_CONSTANT, /* base */
    VALUE_INDEX,    /* base + stride * i */
    VALUE_ENTRY,    /* base + the entry at table + stride * i, shifted left */
};

struct value {
    uint64_t base, table;
    uint32_t stride;
    uint32_t count; /* i is below this; 0 if no bound is known */
    uint8_t kind;   /* enum value_kind */
    uint8_t entry_size, entry_shift;
    bool is_signed;
    bool is_tested; /* the count comes from a range check, not just from the width of i */
};

enum {
    VALUE_LIMIT = 12
};

/* One for each way in which the value can come about. */
struct values {
    struct value items[VALUE_LIMIT];
    uint32_t count;
};

/* It only reads the finder, so many can run at once. */
void slice_jump(const struct finder *finder, uint32_t position, struct values *targets);

/* The entry at `index`, plus the base. False if the file does not say what it is. */
bool slice_read_entry(const struct finder *finder, const struct value *value, uint32_t index,
                      uint64_t *result);

/* The pointer at `address`, if the program cannot change it. */
bool slice_read_constant(const struct finder *finder, uint64_t address, uint64_t *result);
