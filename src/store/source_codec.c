/* Writing and reading the optional chunks. Each stands at one place, where a reader looks for it.
 */
#include "store/source_codec.h"

#include <sys/param.h>

enum {
    PART_SIZE = 1 << 20,
    /* Real tables shrink to a half or a tenth: more than this is a decompression bomb. */
    MOST_GROWTH = 200,
};

struct error *optional_bytes_write(struct chunk_writer *writer, enum chunk_tag tag,
                                   const struct buffer *bytes)
{
    TRY(buffer_check(bytes));
    for (size_t done = 0; done < bytes->size; done += PART_SIZE) {
        put_bytes(&writer->contents, bytes->bytes + done, MIN(PART_SIZE, bytes->size - done));
        TRY(chunk_write(writer, tag));
    }
    return NULL;
}

struct error *optional_bytes_read(struct chunk_reader *reader, enum chunk_tag tag,
                                  struct buffer *bytes)
{
    for (;;) {
        bool is_there;
        struct reader contents;
        TRY(chunk_next_if(reader, tag, &is_there));
        if (!is_there)
            return buffer_check(bytes);
        if (bytes->size > (size_t)CHUNK_MAX_SIZE * 16 + reader->file_size * MOST_GROWTH)
            return chunk_damaged(reader, "is larger than the format allows");
        TRY(chunk_contents(reader, &contents));
        put_bytes(bytes, contents.at, reader_left(&contents));
    }
}

struct error *label_write(struct chunk_writer *writer, const struct recording *recording)
{
    if (!recording->label)
        return NULL;
    put_string(&writer->contents, recording->label);
    return chunk_write(writer, TAG_LABEL);
}

struct error *label_read(struct chunk_reader *reader, struct recording *recording)
{
    AUTO_FREE struct buffer bytes = {0};
    TRY(optional_bytes_read(reader, TAG_LABEL, &bytes));
    struct reader contents = reader_of(bytes.bytes, bytes.size);
    return recording_set_label(recording, read_string(&contents));
}

struct error *source_texts_write(struct chunk_writer *writer, const source_texts *texts)
{
    AUTO_FREE struct buffer bytes = {0};
    if (texts->count)
        put_uleb(&bytes, texts->count);
    ARRAY_FOR(text, *texts) {
        put_string(&bytes, text->path);
        put_uleb(&bytes, text->lines.count);
        ARRAY_FOR(line, text->lines)
            put_unsigned(&bytes, *line, sizeof(*line));
    }
    return optional_bytes_write(writer, TAG_SOURCE_TEXTS, &bytes);
}

struct error *source_texts_read(struct chunk_reader *reader, source_texts *texts)
{
    AUTO_FREE struct buffer bytes = {0};
    TRY(optional_bytes_read(reader, TAG_SOURCE_TEXTS, &bytes));
    struct reader contents = reader_of(bytes.bytes, bytes.size);
    for (uint64_t left = bytes.size ? read_uleb(&contents) : 0; left && !contents.failed; left--) {
        CLEANUP(source_text_free)
        struct source_text text = {.path = strdup(read_string(&contents))};
        if (!text.path)
            return error_no_memory();
        if (texts->count && strcmp(text.path, texts->items[texts->count - 1].path) < 0)
            reader_fail(&contents);
        uint32_t count = read_below(&contents, MIN(reader_left(&contents) / 4 + 1, NO_ID));
        TRY(ARRAY_RESERVE(text.lines, count));
        while (text.lines.count < count)
            text.lines.items[text.lines.count++] = read_u32(&contents);
        TRY(source_texts_add(texts, &text));
    }
    return contents.failed ? chunk_damaged(reader, "has a value out of range") : NULL;
}
