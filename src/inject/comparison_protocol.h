/* What ucov and the logger of comparisons in a target agree on. */
#pragma once

#include "arch/comparison.h"

enum {
    LOG_ROWS = 1 << 16,
    LOG_NUMBERS_IN_ROW = 32,
    LOG_BUFFER_SIZE = 32,
    LOG_IS_STRING = 0x80, /* added to the length of a buffer */
};

/*
 * A table of comparisons in the manner of AFL++'s CmpLog: a header for each row, and then the rows.
 * A row holds the latest operands of one comparison, as pairs of numbers or pairs of buffers.
 */
struct log_layout {
    uint32_t size; /* of the whole table */
    uint8_t header_size;
    uint8_t hits_bits, shape_shift, type_shift, attribute_shift; /* the fields of a header */
    uint8_t number_type; /* the type of a row of buffers is one more */
    uint16_t row_size;
    uint8_t number_size, second_number; /* of a pair, and the offset of its second */
    uint8_t buffer_size, second_buffer, buffer_room, buffers_in_row;
    uint8_t lengths[2]; /* their offsets in a pair of buffers */
};

/* A copy passes the logger the index of one of these. Addresses are those of the process. */
struct log_site {
    struct comparison comparison;
    uint16_t row;
};

struct log_settings {
    uint64_t sites; /* the address of the first; the placeholder until it is set */
    uint64_t table;
    struct log_layout layout;
};
