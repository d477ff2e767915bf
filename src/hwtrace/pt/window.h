/* The part of a PT stream that is in memory, and a reader that moves through the whole stream. */
#pragma once

#include "hwtrace/pt/tokens.h"

struct pt_window {
    const struct perf_data *data;
    const struct perf_stream *stream;
    struct decode_progress *progress; /* or NULL */

    struct pt_reader reader;
    struct buffer bytes;
    uint64_t start;     /* how many bytes of the stream came before these */
    uint64_t reference; /* of the latest piece, for pt_clock_read() */
    uint32_t piece;     /* the next to be read from */
    uint64_t piece_offset;
    bool has_passed_loss; /* that precedes `piece` */
};

struct pt_window pt_window_of(const struct perf_data *data, uint32_t stream,
                              struct decode_progress *progress);
void pt_window_free(struct pt_window *window);

/* Has `wanted` bytes in memory after the reader, unless a loss or the end comes first. */
MUST_CHECK struct error *pt_window_fill(struct pt_window *window, size_t wanted);

/* For a reader that has come to its limit. */
MUST_CHECK struct error *pt_window_slide(struct pt_window *window, struct token *token);

/* As pt_reader_next(), but TOKEN_END comes only at the end of the stream. */
MUST_CHECK static inline struct error *pt_window_next(struct pt_window *window, struct token *token)
{
    pt_reader_next(&window->reader, token);
    return token->kind == TOKEN_END ? pt_window_slide(window, token) : NULL;
}

/* How many bytes of the stream the reader has used. */
static inline uint64_t pt_window_position(const struct pt_window *window)
{
    return window->start + window->reader.at;
}

/* Takes over from a copy of the reader, which has come as far as `position`. */
void pt_window_adopt(struct pt_window *window, const struct pt_reader *copy, uint64_t position);

/* Adds up the packets of all streams. */
MUST_CHECK struct error *pt_count_packets(const struct perf_data *data,
                                          struct packet_counts *counts);
