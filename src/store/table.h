/* Arrays in the file: slices of rows, each one chunk, stored column by column to compress well. */
#pragma once

#include "store/chunk.h"

enum {
    TABLE_MAX_COLUMNS = 11,
    TABLE_MAX_ROWS = 1 << 28,
    SLICE_MAX_ROWS = 1 << 16,
};

struct slice {
    uint32_t first, end; /* rows */
    uint32_t room;       /* how many rows a reader should have memory for */
};

struct table {
    enum chunk_tag tag;
    unsigned column_count;
    void (*put)(const void *source, struct slice slice, struct buffer *columns);
    /* Makes room, its only source of errors, and fills the rows. Bad values fail a column. */
    struct error *(*read)(void *target, struct slice slice, struct reader *columns);
};

MUST_CHECK struct error *table_write(struct chunk_writer *writer, const struct table *table,
                                     const void *source, uint32_t row_count);

/* Memory follows the size of the file and the rows that it really holds, whatever `row_count`
 * claims. */
MUST_CHECK struct error *table_read(struct chunk_reader *reader, const struct table *table,
                                    void *target, uint32_t row_count);

/* Extends an array to the slice's end. */
#define ARRAY_EXTEND(array, slice)                                                                 \
    ({                                                                                             \
        struct error *extend_error_ = ARRAY_RESERVE(array, (slice).room - (array).count);          \
        if (!extend_error_ && !(slice).first && (slice).room > (slice).end)                        \
            array_advise_large((array).items, (slice).room * sizeof(*(array).items));              \
        if (!extend_error_)                                                                        \
            (array).count = (slice).end;                                                           \
        extend_error_;                                                                             \
    })

/* Stores how far `value` is from `*previous`, and updates that. */
static inline void put_delta(struct buffer *column, uint64_t *previous, uint64_t value)
{
    put_sleb(column, (int64_t)(value - *previous));
    *previous = value;
}

/* The reverse, for an id below `limit`. */
static inline uint32_t read_id_delta(struct reader *column, uint64_t *previous, uint32_t limit)
{
    *previous += (uint64_t)read_sleb(column);
    if (*previous < limit)
        return (uint32_t)*previous;
    reader_fail(column);
    return 0;
}
