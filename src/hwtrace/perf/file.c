/* The perf.data container: file, pipe and folder form, and compression. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "base/format.h"
#include "base/temporary.h"
#include "hwtrace/perf/parser.h"

#define MAGIC "PERFILE2"

enum {
    MAGIC_SIZE = sizeof(MAGIC) - 1,
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    FEATURE_WORDS = 4,
    RECORD_MAX_SIZE = 1 << 16,
    READ_SIZE = 4 * RECORD_MAX_SIZE,
    SECTION_MAX_SIZE = 64 << 20,
};

struct section {
    uint64_t offset, size;
};

struct error *parser_damaged(const struct perf_parser *parser, const char *what)
{
    return error_new(ERROR_FORMAT, "%s is damaged: %s. Record it again", parser->data->name, what);
}

struct error *perf_data_read(const struct perf_data *data, uint64_t offset, uint64_t size,
                             struct buffer *bytes)
{
    if (!buffer_reserve(bytes, size))
        return error_no_memory();
    while (size) {
        ssize_t got = pread(data->descriptor, bytes->bytes + bytes->size, size, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_errno("cannot read %s", data->name);
        if (!got)
            return error_new(ERROR_FORMAT, "%s shrank while it was read", data->name);
        bytes->size += got;
        offset += got;
        size -= got;
    }
    return NULL;
}

static struct section read_section(struct reader *reader)
{
    uint64_t offset = read_u64(reader);
    return (struct section){offset, read_u64(reader)};
}

static bool is_in_file(const struct perf_parser *parser, struct section section)
{
    return section.offset <= parser->file_size &&
           section.size <= parser->file_size - section.offset;
}

/* Replaces the contents of `bytes`, and points `reader` at them. */
static struct error *load_section(const struct perf_parser *parser, struct section section,
                                  struct buffer *bytes, struct reader *reader)
{
    if (!is_in_file(parser, section) || section.size > SECTION_MAX_SIZE)
        return parser_damaged(parser, "its header names a section that it cannot hold");
    bytes->size = 0;
    TRY(perf_data_read(parser->data, section.offset, section.size, bytes));
    *reader = reader_of(bytes->bytes, bytes->size);
    return NULL;
}

struct record parser_next_record(struct reader *reader)
{
    struct record record = {.type = read_u32(reader)};
    record.misc = read_u16(reader);
    record.body = read_part(reader, (uint64_t)read_u16(reader) - RECORD_HEADER_SIZE);
    return record;
}

static struct error *add_unpacked_records(struct perf_parser *parser)
{
    struct buffer *unpacked = &parser->unpacked;
    struct reader reader = reader_of(unpacked->bytes, unpacked->size);
    size_t left;
    for (;;) {
        left = reader_left(&reader);
        struct record record = parser_next_record(&reader);
        if (reader.failed)
            break;
        if (record.type == RECORD_TRACE)
            return parser_damaged(parser, "it has trace data inside a compressed record");
        TRY(parser_add_record(parser, record));
    }
    if (left >= RECORD_MAX_SIZE)
        return parser_damaged(parser, "a compressed record has an impossible size");
    memmove(unpacked->bytes, unpacked->bytes + unpacked->size - left, left);
    unpacked->size = left;
    return NULL;
}

/* All compressed records form one zstd stream, and a record inside may straddle two of them. */
static struct error *add_compressed(struct perf_parser *parser, struct record record)
{
    if (record.type == RECORD_COMPRESSED_ALIGNED)
        record.body = read_part(&record.body, read_u64(&record.body));
    if (record.body.failed)
        return parser_damaged(parser, "a compressed record is shorter than it claims");
    if (!parser->decompressor && !(parser->decompressor = ZSTD_createDCtx()))
        return error_no_memory();
    ZSTD_inBuffer in = {record.body.at, reader_left(&record.body), 0};
    for (bool is_full = false; in.pos < in.size || is_full;) {
        ZSTD_outBuffer out = {buffer_reserve(&parser->unpacked, READ_SIZE), READ_SIZE, 0};
        if (!out.dst)
            return error_no_memory();
        if (ZSTD_isError(ZSTD_decompressStream(parser->decompressor, &out, &in)))
            return parser_damaged(parser, "a compressed record does not unpack");
        parser->unpacked.size += out.pos;
        is_full = out.pos == out.size;
        TRY(add_unpacked_records(parser));
    }
    return NULL;
}

/* Handles the record that ends at `offset`, and moves that past the payload that follows it. */
static struct error *add_record(struct perf_parser *parser, struct record record, uint64_t *offset,
                                uint64_t end)
{
    if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED_ALIGNED)
        return add_compressed(parser, record);
    if (record.type != RECORD_TRACE && record.type != RECORD_TRACING_DATA)
        return parser_add_record(parser, record);
    uint64_t size = read_unsigned(&record.body, record.type == RECORD_TRACE ? 8 : 4);
    if (size > end - *offset) {
        parser->data->is_cut_short = true;
        size = end - *offset;
    }
    *offset += size;
    return record.type == RECORD_TRACE ? parser_add_trace(parser, record.body, *offset - size, size)
                                       : NULL;
}

static struct error *read_records(struct perf_parser *parser, uint64_t offset, uint64_t end)
{
    AUTO_FREE struct buffer bytes = {0};
    uint64_t loaded_end = 0;
    while (offset < end) {
        if (offset >= loaded_end || (loaded_end - offset < RECORD_MAX_SIZE && loaded_end < end)) {
            bytes.size = 0;
            TRY(perf_data_read(parser->data, offset,
                               end - offset < READ_SIZE ? end - offset : READ_SIZE, &bytes));
            loaded_end = offset + bytes.size;
        }
        size_t left = loaded_end - offset;
        struct reader reader = reader_of(bytes.bytes + bytes.size - left, left);
        struct record record = parser_next_record(&reader);
        if (reader.failed) {
            parser->data->is_cut_short = true;
            break;
        }
        offset += left - reader_left(&reader);
        TRY(add_record(parser, record, &offset, end));
    }
    return NULL;
}

static struct error *read_attributes(struct perf_parser *parser, struct section section,
                                     uint64_t entry_size)
{
    AUTO_FREE struct buffer bytes = {0}, id_bytes = {0};
    struct reader entries, ids;
    TRY(load_section(parser, section, &bytes, &entries));
    uint64_t id_total = 0;
    while (reader_left(&entries)) {
        struct reader attribute = read_part(&entries, entry_size - SECTION_SIZE);
        struct section id_section = read_section(&entries);
        if (entries.failed)
            return parser_damaged(parser, "its list of events is cut short");
        TRY(load_section(parser, id_section, &id_bytes, &ids));
        if ((id_total += id_section.size) > parser->file_size)
            return parser_damaged(parser, "its events' ids overlap");
        TRY(parser_add_attribute(parser, attribute, ids));
    }
    return NULL;
}

/* A table with one section for each bit that is set follows the data. */
static struct error *read_features(struct perf_parser *parser, struct reader bits, uint64_t table)
{
    AUTO_FREE struct buffer bytes = {0};
    for (unsigned word = 0; word < FEATURE_WORDS; word++)
        for (uint64_t set = read_u64(&bits); set; set &= set - 1, table += SECTION_SIZE) {
            unsigned feature = word * 64 + __builtin_ctzll(set);
            struct section section = {table, SECTION_SIZE};
            struct reader reader;
            if (!parser_wants_feature(feature))
                continue;
            if (is_in_file(parser, section)) {
                TRY(load_section(parser, section, &bytes, &reader));
                section = read_section(&reader);
            }
            if (!is_in_file(parser, section)) {
                parser->data->is_cut_short = true;
                return NULL;
            }
            TRY(load_section(parser, section, &bytes, &reader));
            TRY(parser_add_feature(parser, feature, reader));
        }
    return NULL;
}

static struct error *read_container(struct perf_parser *parser)
{
    AUTO_FREE struct buffer bytes = {0};
    struct reader header;
    uint64_t size = parser->file_size < FILE_HEADER_SIZE ? parser->file_size : FILE_HEADER_SIZE;
    TRY(load_section(parser, (struct section){0, size}, &bytes, &header));
    const uint8_t *magic = read_bytes(&header, MAGIC_SIZE);
    if (!magic || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
        return error_new(
            ERROR_FORMAT,
            "%s is not a little-endian perf.data file. Give the output of 'perf record'",
            parser->data->name);
    if (read_u64(&header) == PIPE_HEADER_SIZE)
        return read_records(parser, PIPE_HEADER_SIZE, parser->file_size);

    uint64_t attribute_size = read_u64(&header);
    struct section attributes = read_section(&header), records = read_section(&header);
    read_section(&header); /* event types, long unused */
    struct reader features = read_part(&header, FEATURE_WORDS * sizeof(uint64_t));
    if (header.failed || records.offset > parser->file_size)
        return parser_damaged(parser, "it ends before its first record");
    TRY(read_attributes(parser, attributes, attribute_size));
    /* perf writes the size last, so a recording that was killed has none. */
    if (!records.size || !is_in_file(parser, records)) {
        parser->data->is_cut_short = true;
        return read_records(parser, records.offset, parser->file_size);
    }
    TRY(read_features(parser, features, records.offset + records.size));
    return read_records(parser, records.offset, records.offset + records.size);
}

/* The trace is read in another order than it was written, so a pipe is kept in a file. */
static struct error *make_seekable(int descriptor, struct perf_data *data)
{
    if (lseek(descriptor, 0, SEEK_CUR) >= 0) {
        data->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        return data->descriptor < 0 ? error_errno("cannot read %s", data->name) : NULL;
    }
    TRY(temporary_file(&data->descriptor));
    return file_copy_stream(descriptor, data->descriptor, MAGIC, data->name);
}

static int compare_events(const void *left_pointer, const void *right_pointer)
{
    const struct side_event *left = left_pointer, *right = right_pointer;
    return COMPARE(left->time, right->time) ?: COMPARE(left->order, right->order);
}

static int compare_pokes(const void *left_pointer, const void *right_pointer)
{
    const struct perf_poke *left = left_pointer, *right = right_pointer;
    return COMPARE(left->address, right->address)
               ?: COMPARE(left->time, right->time) ?: COMPARE(left->bytes, right->bytes);
}

static void parser_free(struct perf_parser *parser)
{
    ARRAY_FREE(parser->attributes);
    map_free(&parser->attribute_of_id);
    map_free(&parser->stream_of_index);
    buffer_free(&parser->trace_info);
    buffer_free(&parser->unpacked);
    ZSTD_freeDCtx(parser->decompressor);
}

static struct error *open_descriptor(int descriptor, const char *name, struct perf_data **result)
{
    AUTO(perf_data) data = NULL;
    TRY(ALLOCATE(data, 1));
    data->descriptor = -1;
    put_string(&data->texts, "");
    if (!(data->name = strdup(name)) || data->texts.failed)
        return error_no_memory();
    TRY(make_seekable(descriptor, data));
    struct stat status;
    if (fstat(data->descriptor, &status))
        return error_errno("cannot read %s", name);

    CLEANUP(parser_free) struct perf_parser parser = {.data = data, .file_size = status.st_size};
    TRY(read_container(&parser));
    TRY(parser_read_settings(&parser));
    TRY(parser_join_pieces(&parser));
    ARRAY_SORT(data->events, compare_events);
    ARRAY_SORT(data->pokes, compare_pokes);
    *result = TAKE(data);
    return NULL;
}

struct error *perf_data_open(const char *path, struct perf_data **result)
{
    if (strcmp(path, "-") == 0)
        return open_descriptor(STDIN_FILENO, "standard input", result);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return error_errno("cannot open %s", path);
    if (!S_ISDIR(status.st_mode))
        return open_descriptor(descriptor, path, result);

    AUTO_CLOSE int inner = openat(descriptor, "data", O_RDONLY | O_CLOEXEC);
    if (inner < 0)
        return error_errno("%s is a folder, but not one of 'perf record': cannot open %s/data",
                           path, path);
    AUTO(perf_data) data = NULL;
    TRY(open_descriptor(inner, path, &data));
    if (faccessat(descriptor, "kcore_dir/kcore", F_OK, 0) == 0)
        TRY(format_text(&data->kcore_path, "%s/kcore_dir/kcore", path));
    *result = TAKE(data);
    return NULL;
}

void perf_data_free(struct perf_data *data)
{
    if (!data)
        return;
    close_descriptor(&data->descriptor);
    free(data->name);
    free(data->kcore_path);
    buffer_free(&data->texts);
    ARRAY_FREE(data->command);
    ARRAY_FREE(data->build_ids);
    ARRAY_FREE(data->mappings);
    ARRAY_FREE(data->pokes);
    ARRAY_FREE(data->events);
    ARRAY_FOR(stream, data->streams)
        ARRAY_FREE(stream->pieces);
    ARRAY_FREE(data->streams);
    ARRAY_FREE(data->truncations);
    free(data);
}
