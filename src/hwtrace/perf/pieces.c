/* Joins the buffers that perf saved into streams, and marks where trace is missing between them. */
#include "hwtrace/perf/parser.h"

enum {
    PADDING_MAX_SIZE = 7,
    OVERLAP_MAX_TRIES = 1 << 16,
};

struct error *parser_add_trace(struct perf_parser *parser, struct reader header, uint64_t offset,
                               uint64_t size)
{
    struct perf_piece piece = {.file_offset = offset, .size = size, .position = read_u64(&header)};
    piece.reference = read_u64(&header);
    struct perf_stream stream = {.index = read_u32(&header)};
    stream.tid = read_u32(&header);
    stream.cpu = read_u32(&header);
    if (header.failed || piece.position > UINT64_MAX - size)
        return parser_damaged(parser, "a trace buffer has a bad header");
    uint64_t key = (uint64_t)stream.index << 32 | (stream.cpu == NO_ID ? stream.tid : stream.cpu);
    uint32_t id = map_get(&parser->stream_of_index, key);
    if (id == NO_ID) {
        id = parser->data->streams.count;
        TRY(ARRAY_PUSH(parser->data->streams, stream));
        TRY(map_put(&parser->stream_of_index, key, id));
    }
    return ARRAY_PUSH(parser->data->streams.items[id].pieces, piece);
}

static void drop_start(struct perf_piece *piece, uint64_t size)
{
    size = size < piece->size ? size : piece->size;
    piece->file_offset += size;
    piece->position += size;
    piece->size -= size;
}

/* perf pads a buffer to 8 bytes, possibly in the middle of a packet. The next position tells. */
static void join_by_position(struct perf_piece *earlier, struct perf_piece *later, bool is_snapshot)
{
    uint64_t end = earlier->position + earlier->size;
    if (later->position > end)
        later->follows_loss = true;
    else if (later->position >= earlier->position && end - later->position <= PADDING_MAX_SIZE)
        earlier->size = later->position - earlier->position;
    else if (is_snapshot)
        drop_start(later, end - later->position);
}

/*
 * A PT snapshot repeats the end of the one before unless the ring went all the way round, which
 * positions do not show. `whole` is the earlier one as it was saved, before its start was dropped.
 */
static struct error *join_by_content(const struct perf_data *data, struct perf_piece whole,
                                     struct perf_piece *earlier, struct perf_piece *later)
{
    AUTO_FREE struct buffer old = {0}, new = {0};
    TRY(perf_data_read(data, whole.file_offset, whole.size, &old));
    TRY(perf_data_read(data, later->file_offset, later->size, &new));
    while (old.size && whole.size - old.size < PADDING_MAX_SIZE && !old.bytes[old.size - 1])
        old.size--;
    later->follows_loss = true;
    const uint8_t *sync = memmem(new.bytes, new.size, PT_SYNC, PT_SYNC_SIZE);
    const uint8_t *at = old.bytes, *end = old.bytes + old.size;
    for (unsigned tries = 0; sync && tries < OVERLAP_MAX_TRIES; tries++, at += PT_SYNC_SIZE) {
        if (!(at = memmem(at, end - at, PT_SYNC, PT_SYNC_SIZE)))
            break;
        if (end - at > new.bytes + new.size - sync || memcmp(at, sync, end - at) != 0)
            continue;
        uint64_t padding = whole.size - old.size;
        if (padding > earlier->size) /* those zeros were given out with the snapshot before */
            padding = earlier->size;
        earlier->size -= padding;
        drop_start(later, (sync - new.bytes) + (whole.size - padding - (at - old.bytes)));
        later->follows_loss = false;
        break;
    }
    return NULL;
}

/* Splits the piece that holds the stream's `position`, which may leave an empty one. */
static struct error *cut(struct perf_stream *stream, uint64_t position)
{
    for (uint32_t index = stream->pieces.count; index-- > 0;) {
        struct perf_piece rest = stream->pieces.items[index];
        if (position < rest.position || position - rest.position > rest.size)
            continue;
        TRY(ARRAY_RESERVE(stream->pieces, 1));
        struct perf_piece *piece = &stream->pieces.items[index];
        memmove(piece + 1, piece, (stream->pieces.count++ - index) * sizeof(*piece));
        piece->size = position - rest.position;
        drop_start(&rest, piece->size);
        rest.follows_loss = true;
        piece[1] = rest;
        break;
    }
    return NULL;
}

static struct error *join_stream(struct perf_data *data, struct perf_stream *stream)
{
    struct perf_piece whole = stream->pieces.items[0];
    for (uint32_t index = 1; index < stream->pieces.count; index++) {
        struct perf_piece *later = &stream->pieces.items[index], saved = *later;
        if (data->is_snapshot && data->kind == TRACE_PT)
            TRY(join_by_content(data, whole, later - 1, later));
        else
            join_by_position(later - 1, later, data->is_snapshot);
        whole = saved;
    }
    ARRAY_FOR(truncation, data->truncations)
        if (data->streams.count == 1 || (stream->cpu == NO_ID ? truncation->tid == stream->tid
                                                              : truncation->cpu == stream->cpu))
            TRY(cut(stream, truncation->position));
    return NULL;
}

struct error *parser_join_pieces(struct perf_parser *parser)
{
    ARRAY_FOR(stream, parser->data->streams)
        TRY(join_stream(parser->data, stream));
    return NULL;
}
