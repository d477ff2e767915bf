/* Writing and reading chunks. */
#include "store/chunk.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

enum {
    /* Columns of small numbers gain little from a harder search; traces repeat at length. */
    TABLE_LEVEL = 1,
    EVENTS_LEVEL = 3,
    STORED_MAX_SIZE = CHUNK_MAX_SIZE + CHUNK_MAX_SIZE / 16,
    OPTIONAL_TAG_BIT = 0x20, /* a lower-case first letter */
};

/* x86-64 and AArch64 are little-endian, as the format is. */
struct chunk_header {
    uint32_t tag, stored_size, size;
    uint32_t header_check; /* tells a damaged size from a file that was cut short */
    uint64_t checksum;
};
_Static_assert(sizeof(struct chunk_header) == CHUNK_HEADER_SIZE, "the header has no padding");

static uint32_t check_of(const struct chunk_header *header)
{
    return (uint32_t)XXH3_64bits(header, offsetof(struct chunk_header, header_check));
}

static struct chunk_header header_at(const uint8_t *bytes)
{
    struct chunk_header header;
    memcpy(&header, bytes, sizeof(header));
    return header;
}

void put_file_header(struct buffer *out, const char *magic)
{
    put_bytes(out, magic, MAGIC_SIZE);
    put_unsigned(out, FORMAT_VERSION, sizeof(uint32_t));
}

struct error *chunk_write(struct chunk_writer *writer, enum chunk_tag tag)
{
    TRY(buffer_check(&writer->contents));
    size_t size = writer->contents.size;
    writer->contents.size = 0;
    if (size > CHUNK_MAX_SIZE)
        return error_new(ERROR_LIMIT, "a command line, path or message is longer than %d MiB",
                         CHUNK_MAX_SIZE >> 20);
    if (!writer->compressor)
        writer->compressor = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(size);
    uint8_t *room = buffer_reserve(&writer->out, CHUNK_HEADER_SIZE + bound);
    if (!writer->compressor || !room)
        return error_no_memory();
    uint8_t *stored = room + CHUNK_HEADER_SIZE;
    size_t stored_size =
        ZSTD_compressCCtx(writer->compressor, stored, bound, writer->contents.bytes, size,
                          tag == TAG_EVENTS ? EVENTS_LEVEL : TABLE_LEVEL);
    if (ZSTD_isError(stored_size))
        return error_no_memory();
    struct chunk_header header = {tag, stored_size, size, 0, XXH3_64bits(stored, stored_size)};
    header.header_check = check_of(&header);
    memcpy(room, &header, sizeof(header));
    writer->out.size += CHUNK_HEADER_SIZE + stored_size;
    return buffer_check(&writer->out);
}

void chunk_writer_free(struct chunk_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->contents);
    ZSTD_freeCCtx(writer->compressor);
    writer->compressor = NULL;
}

static uint64_t chain_header(uint64_t chain, const uint8_t *header)
{
    return XXH3_64bits_withSeed(header, CHUNK_HEADER_SIZE, chain);
}

uint64_t chunk_chain(uint64_t chain, const uint8_t *chunks, size_t size)
{
    for (size_t at = 0; at < size; at += CHUNK_HEADER_SIZE + header_at(chunks + at).stored_size)
        chain = chain_header(chain, chunks + at);
    return chain;
}

static struct error *read_at(const struct chunk_reader *reader, uint64_t offset, uint8_t *bytes,
                             size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(reader->descriptor, bytes + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return error_errno("at byte %" PRIu64, offset + done);
        if (got == 0)
            return error_new(ERROR_FORMAT, "it became shorter while it was read");
        done += (size_t)got;
    }
    return NULL;
}

struct error *chunk_reader_open(struct chunk_reader *reader, int descriptor, const char *magic)
{
    *reader = (struct chunk_reader){.descriptor = descriptor, .offset = FILE_HEADER_SIZE};
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return error_errno("its size is not known");
    reader->file_size = (uint64_t)status.st_size;
    if (!reader->file_size)
        return error_new(ERROR_FORMAT, "it is empty");

    uint8_t bytes[FILE_HEADER_SIZE] = {0};
    size_t size = reader->file_size < sizeof(bytes) ? reader->file_size : sizeof(bytes);
    TRY(read_at(reader, 0, bytes, size));
    if (memcmp(bytes, magic, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return error_new(ERROR_FORMAT, "it is not a ucov recording. 'ucov record' makes one");
    if (size < sizeof(bytes))
        return chunk_unexpected(reader);
    struct reader rest = reader_of(bytes + MAGIC_SIZE, sizeof(bytes) - MAGIC_SIZE);
    uint32_t version = read_u32(&rest);
    if (version != FORMAT_VERSION)
        return error_new(ERROR_FORMAT,
                         "it has format version %u, and this ucov reads version %d. "
                         "Use a newer ucov",
                         version, FORMAT_VERSION);
    return NULL;
}

void chunk_reader_free(struct chunk_reader *reader)
{
    buffer_free(&reader->stored);
    buffer_free(&reader->contents);
    ZSTD_freeDCtx(reader->decompressor);
    reader->decompressor = NULL;
}

/* Leaves the tag as TAG_NONE if no whole chunk follows. */
static struct error *read_header(struct chunk_reader *reader)
{
    if (reader->tag != TAG_NONE)
        reader->chain = chain_header(reader->chain, reader->header);
    reader->tag = TAG_NONE;
    reader->start = reader->offset;
    uint64_t left = reader->file_size - reader->offset;
    if (left < CHUNK_HEADER_SIZE)
        return NULL;
    TRY(read_at(reader, reader->start, reader->header, CHUNK_HEADER_SIZE));
    struct chunk_header header = header_at(reader->header);
    /* After a power cut, a file's last bytes may be zeros. */
    if (memcmp(&header, &(struct chunk_header){0}, sizeof(header)) == 0)
        return NULL;
    if (header.header_check != check_of(&header) || header.tag == TAG_NONE)
        return chunk_damaged(reader, "has a wrong header");
    if (header.size > CHUNK_MAX_SIZE || header.stored_size > STORED_MAX_SIZE)
        return chunk_damaged(reader, "is larger than the format allows");
    if (header.stored_size > left - CHUNK_HEADER_SIZE)
        return NULL;
    reader->tag = header.tag;
    reader->offset += CHUNK_HEADER_SIZE + header.stored_size;
    return NULL;
}

static struct error *read_stored(struct chunk_reader *reader)
{
    struct chunk_header header = header_at(reader->header);
    reader->stored.size = 0;
    if (!buffer_reserve(&reader->stored, header.stored_size))
        return error_no_memory();
    TRY(read_at(reader, reader->start + CHUNK_HEADER_SIZE, reader->stored.bytes,
                header.stored_size));
    reader->stored.size = header.stored_size;
    if (XXH3_64bits(reader->stored.bytes, reader->stored.size) != header.checksum)
        return chunk_damaged(reader, "has a wrong checksum");
    if (reader->copy) {
        put_bytes(reader->copy, reader->header, CHUNK_HEADER_SIZE);
        put_bytes(reader->copy, reader->stored.bytes, reader->stored.size);
    }
    return NULL;
}

struct error *chunk_next(struct chunk_reader *reader)
{
    do {
        TRY(read_header(reader));
        reader->is_cut_short = reader->tag == TAG_NONE;
        if (!reader->is_cut_short)
            TRY(read_stored(reader));
    } while (reader->tag & OPTIONAL_TAG_BIT);
    return NULL;
}

struct error *chunk_next_if(struct chunk_reader *reader, enum chunk_tag tag, bool *is_there)
{
    struct chunk_reader ahead = *reader;
    TRY(read_header(&ahead));
    *is_there = ahead.tag == tag;
    if (!*is_there)
        return NULL;
    *reader = ahead;
    return read_stored(reader);
}

struct error *chunk_skip_to(struct chunk_reader *reader, enum chunk_tag tag)
{
    do
        TRY(read_header(reader));
    while (reader->tag != tag && reader->tag != TAG_NONE);
    return reader->tag == tag ? read_stored(reader) : chunk_unexpected(reader);
}

struct error *chunk_contents(struct chunk_reader *reader, struct reader *contents)
{
    size_t size = header_at(reader->header).size;
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor || !buffer_reserve(&reader->contents, size))
        return error_no_memory();
    if (ZSTD_decompressDCtx(reader->decompressor, reader->contents.bytes, size,
                            reader->stored.bytes, reader->stored.size) != size)
        return chunk_damaged(reader, "does not decompress to its stated size");
    *contents = reader_of(reader->contents.bytes, size);
    return NULL;
}

struct error *chunk_expect(struct chunk_reader *reader, enum chunk_tag tag, struct reader *contents)
{
    TRY(chunk_next(reader));
    return reader->tag == tag ? chunk_contents(reader, contents) : chunk_unexpected(reader);
}

struct error *chunk_damaged(const struct chunk_reader *reader, const char *how)
{
    return error_new(ERROR_FORMAT,
                     "it is damaged: the chunk at byte %" PRIu64 " %s. Copy or record it again",
                     reader->start, how);
}

struct error *chunk_unexpected(const struct chunk_reader *reader)
{
    if (reader->tag == TAG_NONE)
        return error_new(ERROR_FORMAT,
                         "it is truncated after %" PRIu64 " bytes. Copy or record it again",
                         reader->file_size);
    return error_new(ERROR_FORMAT,
                     "the chunk at byte %" PRIu64 " is of a kind that this ucov does not expect "
                     "there. The file is damaged, or needs a newer ucov",
                     reader->start);
}
