/* Reads the pieces of a stream in turn, and drops the bytes that are used up. */
#include "hwtrace/pt/window.h"

#include <assert.h>
#include <string.h>

enum {
    SLIDE_SIZE = 64 << 10
};

struct pt_window pt_window_of(const struct perf_data *data, uint32_t stream,
                              struct decode_progress *progress)
{
    struct pt_window window = {data, &data->streams.items[stream], progress,
                               .reader.settings = &data->pt};
    pt_reader_forget(&window.reader);
    window.reader.flags |= PT_AT_START;
    return window;
}

void pt_window_free(struct pt_window *window)
{
    buffer_free(&window->bytes);
}

/* Whether more bytes follow those in memory, with nothing lost between. */
static bool goes_on(const struct pt_window *window)
{
    return window->piece < window->stream->pieces.count &&
           (window->has_passed_loss || !window->stream->pieces.items[window->piece].follows_loss);
}

static struct error *read_more(struct pt_window *window, size_t most)
{
    const struct perf_piece *piece = &window->stream->pieces.items[window->piece];
    uint64_t left = piece->size - window->piece_offset, size = left < most ? left : most;
    TRY(perf_data_read(window->data, piece->file_offset + window->piece_offset, size,
                       &window->bytes));
    if (window->progress)
        progress_add(window->progress, size);
    window->reference = piece->reference;
    window->piece_offset += size;
    if (size == left) {
        window->piece++;
        window->piece_offset = 0;
        window->has_passed_loss = false;
    }
    return NULL;
}

struct error *pt_window_fill(struct pt_window *window, size_t wanted)
{
    struct pt_reader *reader = &window->reader;
    struct buffer *bytes = &window->bytes;
    if (reader->at)
        memmove(bytes->bytes, bytes->bytes + reader->at, bytes->size -= reader->at);
    window->start += reader->at;
    reader->at = 0;
    while (bytes->size < wanted + PT_LOOK_AHEAD && goes_on(window))
        TRY(read_more(window, wanted + PT_LOOK_AHEAD - bytes->size));
    reader->bytes = bytes->bytes;
    reader->size = bytes->size;
    reader->limit = bytes->size - (goes_on(window) ? PT_LOOK_AHEAD : 0);
    return NULL;
}

struct error *pt_window_slide(struct pt_window *window, struct token *token)
{
    while (token->kind == TOKEN_END && goes_on(window)) {
        TRY(pt_window_fill(window, SLIDE_SIZE));
        pt_reader_next(&window->reader, token);
    }
    if (token->kind != TOKEN_END || window->piece == window->stream->pieces.count)
        return NULL;
    window->has_passed_loss = true;
    window->reader.at = window->reader.size;
    pt_reader_forget(&window->reader);
    *token = (struct token){.kind = TOKEN_LOSS, .cause = perf_loss_cause(window->data)};
    return NULL;
}

void pt_window_adopt(struct pt_window *window, const struct pt_reader *copy, uint64_t position)
{
    struct pt_reader *reader = &window->reader, adopted = *copy;
    assert(position >= window->start && position - window->start <= reader->size);
    adopted.bytes = reader->bytes;
    adopted.at = position - window->start;
    adopted.limit = reader->limit;
    adopted.size = reader->size;
    *reader = adopted;
}

struct error *pt_count_packets(const struct perf_data *data, struct packet_counts *counts)
{
    for (uint32_t stream = 0; stream < data->streams.count; stream++) {
        CLEANUP(pt_window_free) struct pt_window window = pt_window_of(data, stream, NULL);
        window.reader.counts = counts;
        for (struct token token = {0}; token.kind != TOKEN_END; window.reader.bit_count = 0)
            TRY(pt_window_next(&window, &token));
    }
    return NULL;
}
