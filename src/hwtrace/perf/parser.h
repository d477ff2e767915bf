/* What the parts of the perf.data parser share. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "hwtrace/perf/data.h"

/* The types that perf itself adds to the kernel's. */
enum {
    RECORD_ATTRIBUTE = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_TRACE_INFO = 70,
    RECORD_TRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_ALIGNED = 83,
};

enum {
    RECORD_HEADER_SIZE = 8
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct reader body;
};

struct attribute {
    uint32_t type;
    bool excludes_kernel;
    bool pauses_trace; /* it has aux-action=pause or start-paused */
    uint64_t config;
    uint64_t trailer; /* the PERF_SAMPLE_ fields that end each of the kernel's records */
};

struct perf_parser {
    struct perf_data *data;
    uint64_t file_size;
    ARRAY(struct attribute) attributes;
    struct map attribute_of_id;
    struct map stream_of_index;
    struct buffer trace_info;
    struct buffer unpacked; /* decompressed bytes that are not yet a whole record */
    struct ZSTD_DCtx_s *decompressor;
};

ERROR_RESULT struct error *parser_damaged(const struct perf_parser *parser, const char *what);

/* Stores a string that ends at a zero byte or with the reader. */
MUST_CHECK struct error *parser_add_text(struct perf_parser *parser, struct reader bytes,
                                         uint32_t *text);

/* Splits off the next record. Fails the reader if that is not whole. */
struct record parser_next_record(struct reader *reader);

/* Any record that has no payload after it and is not compressed. */
MUST_CHECK struct error *parser_add_record(struct perf_parser *parser, struct record record);

MUST_CHECK struct error *parser_add_attribute(struct perf_parser *parser, struct reader attribute,
                                              struct reader ids);
MUST_CHECK struct error *parser_add_build_id(struct perf_parser *parser, struct record record);

bool parser_wants_feature(uint64_t feature);
MUST_CHECK struct error *parser_add_feature(struct perf_parser *parser, uint64_t feature,
                                            struct reader body);

/* Works out the kind of trace and its settings. Fails if it is none that can be decoded. */
MUST_CHECK struct error *parser_read_settings(struct perf_parser *parser);

/* `header` is the body of a RECORD_TRACE, whose payload is `size` bytes at `offset`. */
MUST_CHECK struct error *parser_add_trace(struct perf_parser *parser, struct reader header,
                                          uint64_t offset, uint64_t size);

/* Trims padding and the overlap of snapshots from the pieces, and marks where trace was lost. */
MUST_CHECK struct error *parser_join_pieces(struct perf_parser *parser);
