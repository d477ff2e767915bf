/* The container of recordings and cached analyses: a header, then checksummed, compressed chunks.
 */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#define FORMAT_VERSION 1
#define RECORDING_MAGIC "\x89ucov\r\n\x1a"
#define ANALYSIS_MAGIC "\x89ucfg\r\n\x1a"

enum {
    MAGIC_SIZE = 8,
    FILE_HEADER_SIZE = MAGIC_SIZE + 4,
    CHUNK_HEADER_SIZE = 24,
    CHUNK_MAX_SIZE = 16 << 20, /* of its contents, once decompressed */
};

#define TAG(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* docs/formats.md describes each. */
enum chunk_tag {
    TAG_NONE = 0, /* the file ends, or is cut short, here */
    TAG_HEAD = TAG('H', 'E', 'A', 'D'),
    TAG_MODULE = TAG('M', 'O', 'D', 'L'),
    TAG_ARCHITECTURE = TAG('A', 'R', 'C', 'H'),
    TAG_GRAPH = TAG('G', 'R', 'P', 'H'),
    TAG_TEXTS = TAG('T', 'E', 'X', 'T'),
    TAG_BLOCKS = TAG('B', 'L', 'K', 'S'),
    TAG_EDGES = TAG('E', 'D', 'G', 'E'),
    TAG_FUNCTIONS = TAG('F', 'U', 'N', 'C'),
    TAG_UNEXPLAINED = TAG('U', 'N', 'E', 'X'),
    TAG_SIGNATURES = TAG('S', 'I', 'G', 'N'),
    TAG_REFERENCES = TAG('R', 'E', 'F', 'S'),
    TAG_LINES = TAG('L', 'I', 'N', 'E'),
    TAG_THREADS = TAG('T', 'H', 'R', 'D'),
    TAG_EVENTS = TAG('E', 'V', 'T', 'S'),
    TAG_RESULTS = TAG('R', 'S', 'L', 'T'),
    TAG_COVERAGE = TAG('C', 'O', 'V', 'R'),
    TAG_GAP = TAG('G', 'A', 'P', 'S'),
    TAG_CRASHES = TAG('C', 'R', 'S', 'H'),
    TAG_DONE = TAG('D', 'O', 'N', 'E'),
    /* Optional: a reader that does not ask for one skips it. */
    TAG_LABEL = TAG('l', 'a', 'b', 'l'),
    TAG_LINE_TABLE = TAG('l', 't', 'a', 'b'),
    TAG_PAIRS = TAG('p', 'a', 'i', 'r'),
    TAG_SOURCE_TEXTS = TAG('s', 'r', 'c', 's'),
    TAG_ENGINES = TAG('e', 'n', 'g', 's'),
};

/* Collects whole chunks in `out`. A zeroed one is ready. */
struct chunk_writer {
    struct buffer out;
    struct buffer contents; /* of the next chunk */
    struct ZSTD_CCtx_s *compressor;
};

void put_file_header(struct buffer *out, const char *magic);

/* Moves `contents` into a chunk at the end of `out`. */
MUST_CHECK struct error *chunk_write(struct chunk_writer *writer, enum chunk_tag tag);
void chunk_writer_free(struct chunk_writer *writer);

/* Folds the headers of whole chunks into `chain`, which shows a missing or misplaced chunk. */
uint64_t chunk_chain(uint64_t chain, const uint8_t *chunks, size_t size);

struct chunk_reader {
    int descriptor; /* borrowed; its position is not used */
    uint64_t file_size;
    uint64_t offset;     /* of the next chunk */
    uint64_t chain;      /* of all chunks before the current one */
    bool is_cut_short;   /* a chunk was wanted where the file has no whole one */
    struct buffer *copy; /* if not NULL, receives each chunk once its checksum is checked */

    /* The current chunk. */
    uint32_t tag;
    uint64_t start;
    uint8_t header[CHUNK_HEADER_SIZE];
    struct buffer stored, contents;
    struct ZSTD_DCtx_s *decompressor;
};

/* Checks the header of a regular file. The reader needs freeing even after an error. */
MUST_CHECK struct error *chunk_reader_open(struct chunk_reader *reader, int descriptor,
                                           const char *magic);
void chunk_reader_free(struct chunk_reader *reader);

/* Moves to the next chunk that is not optional, and checks its checksum. */
MUST_CHECK struct error *chunk_next(struct chunk_reader *reader);

/* Moves to the next chunk only if it has that tag, which may be optional. */
MUST_CHECK struct error *chunk_next_if(struct chunk_reader *reader, enum chunk_tag tag,
                                       bool *is_there);

/* Moves to the next chunk with that tag, and reads only the headers of those before it. */
MUST_CHECK struct error *chunk_skip_to(struct chunk_reader *reader, enum chunk_tag tag);

/* Decompresses the current chunk. The bytes last until the next call. */
MUST_CHECK struct error *chunk_contents(struct chunk_reader *reader, struct reader *contents);

/* Both of these, for a chunk that must come next. */
MUST_CHECK struct error *chunk_expect(struct chunk_reader *reader, enum chunk_tag tag,
                                      struct reader *contents);

/* Says that the current chunk is damaged, and how. */
ERROR_RESULT struct error *chunk_damaged(const struct chunk_reader *reader, const char *how);

/* The error for a current chunk that does not belong there, or for the lack of one. */
ERROR_RESULT struct error *chunk_unexpected(const struct chunk_reader *reader);

/* An unsigned LEB128 number below `limit`; otherwise the reader fails, and it is 0. */
static inline uint64_t read_below(struct reader *reader, uint64_t limit)
{
    /* Most values take one byte. */
    if (__builtin_expect(reader_left(reader) && *reader->at < 0x80 && *reader->at < limit, true))
        return *reader->at++;
    uint64_t value = read_uleb(reader);
    if (value < limit)
        return value;
    reader_fail(reader);
    return 0;
}

/* The same for an id that is stored plus one, so that NO_ID is 0. */
static inline uint32_t read_optional_id(struct reader *reader, uint32_t limit)
{
    return (uint32_t)read_below(reader, limit + 1ULL) - 1;
}

static inline void put_optional_id(struct buffer *buffer, uint32_t id)
{
    put_uleb(buffer, (uint32_t)(id + 1));
}
