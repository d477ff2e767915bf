/* Cutting tables into slices, and framing their columns. */
#include "store/table.h"

#include <sys/param.h>
#include <unistd.h>

static struct error *write_slice(struct chunk_writer *writer, const struct table *table,
                                 uint32_t row_count, struct buffer *columns)
{
    put_uleb(&writer->contents, row_count);
    for (unsigned index = 0; index < table->column_count; index++) {
        TRY(buffer_check(&columns[index]));
        put_uleb(&writer->contents, columns[index].size);
        put_bytes(&writer->contents, columns[index].bytes, columns[index].size);
        columns[index].size = 0;
    }
    return chunk_write(writer, table->tag);
}

struct error *table_write(struct chunk_writer *writer, const struct table *table,
                          const void *source, uint32_t row_count)
{
    if (row_count > TABLE_MAX_ROWS)
        return error_new(ERROR_LIMIT, "a table has more than %d rows", TABLE_MAX_ROWS);
    struct buffer columns[TABLE_MAX_COLUMNS] = {0};
    struct error *error = NULL;
    for (uint32_t first = 0; first < row_count && !error; first += SLICE_MAX_ROWS) {
        struct slice slice = {first, MIN(first + SLICE_MAX_ROWS, row_count), 0};
        table->put(source, slice, columns);
        error = write_slice(writer, table, slice.end - first, columns);
    }
    for (unsigned index = 0; index < table->column_count; index++)
        buffer_free(&columns[index]);
    return error;
}

struct error *table_read(struct chunk_reader *reader, const struct table *table, void *target,
                         uint32_t row_count)
{
    /* A claim that the file's size makes likely is believed, so that the table is allocated once.
     */
    bool is_likely = row_count <= reader->file_size;
    for (struct slice slice = {0}; slice.end < row_count;) {
        struct reader contents, columns[TABLE_MAX_COLUMNS];
        TRY(chunk_expect(reader, table->tag, &contents));
        slice.first = slice.end;
        slice.end += read_below(&contents, MIN(SLICE_MAX_ROWS, row_count - slice.first) + 1);
        for (unsigned index = 0; index < table->column_count; index++)
            columns[index] = read_part(&contents, read_uleb(&contents));
        if (contents.failed || slice.end == slice.first)
            return chunk_damaged(reader, "has a wrong size in it");
        slice.room = is_likely ? row_count : slice.end;
        struct error *error = table->read(target, slice, columns);
        if (error && slice.room > slice.end) {
            /* There is no memory for the claim, so only the rows can show whether it is true. */
            error_free(error);
            is_likely = false;
            slice.room = slice.end;
            error = table->read(target, slice, columns);
        }
        TRY(error);
        for (unsigned index = 0; index < table->column_count; index++)
            if (columns[index].failed || reader_left(&columns[index]))
                return chunk_damaged(reader, "has a value out of range");
    }
    return NULL;
}
