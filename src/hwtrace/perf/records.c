/* The records that describe processes, mappings, context switches and losses. */
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "hwtrace/perf/parser.h"

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum {
    EXCLUDE_KERNEL = 1 << 5,      /* among an attribute's flags */
    BYTES_BEFORE_AUX_ACTION = 68, /* from the flags on */
    AUX_ACTION_PAUSES = 1 << 0 | 1 << 1,
    SAMPLE_ID_ALL = 1 << 18,
    MISC_BUILD_ID_SIZE = 1 << 15, /* a build-id record gives the id's size */
};

static struct error *add_bytes(struct perf_parser *parser, const void *bytes, size_t size,
                               uint32_t *text)
{
    struct buffer *texts = &parser->data->texts;
    if (texts->size + size >= NO_ID)
        return error_new(ERROR_LIMIT, "%s has more than 4 GiB of names", parser->data->name);
    *text = (uint32_t)texts->size;
    put_bytes(texts, bytes, size);
    put_unsigned(texts, 0, 1);
    return buffer_check(texts);
}

struct error *parser_add_text(struct perf_parser *parser, struct reader bytes, uint32_t *text)
{
    size_t left = reader_left(&bytes);
    return add_bytes(parser, bytes.at, left ? strnlen((const char *)bytes.at, left) : 0, text);
}

struct error *parser_add_attribute(struct perf_parser *parser, struct reader bytes,
                                   struct reader ids)
{
    struct attribute attribute = {.type = read_u32(&bytes)};
    read_u32(&bytes); /* size */
    attribute.config = read_u64(&bytes);
    read_u64(&bytes); /* period */
    uint64_t sample_type = read_u64(&bytes);
    read_u64(&bytes); /* read format */
    uint64_t flags = read_u64(&bytes);
    attribute.excludes_kernel = flags & EXCLUDE_KERNEL;
    attribute.trailer = flags & SAMPLE_ID_ALL ? sample_type & TRAILER_FIELDS : 0;
    if (bytes.failed)
        return parser_damaged(parser, "an event's description is cut short");
    read_bytes(&bytes, BYTES_BEFORE_AUX_ACTION); /* older attributes end sooner, and read as 0 */
    attribute.pauses_trace = read_u32(&bytes) & AUX_ACTION_PAUSES;
    while (reader_left(&ids) >= sizeof(uint64_t))
        TRY(map_put(&parser->attribute_of_id, read_u64(&ids), parser->attributes.count));
    return ARRAY_PUSH(parser->attributes, attribute);
}

/* In a pipe, the ids follow an attribute that gives its own size. */
static struct error *add_piped_attribute(struct perf_parser *parser, struct reader body)
{
    struct reader start = body;
    read_u32(&start);
    struct reader attribute = read_part(&body, read_u32(&start));
    return parser_add_attribute(parser, attribute, body);
}

static struct perf_build_id make_build_id(const uint8_t *bytes, unsigned size)
{
    struct perf_build_id id = {0};
    for (unsigned index = 0; bytes && index < size && index < PERF_BUILD_ID_SIZE; index++) {
        id.bytes[index] = bytes[index];
        id.is_known |= bytes[index] != 0;
    }
    return id;
}

struct error *parser_add_build_id(struct perf_parser *parser, struct record record)
{
    read_u32(&record.body); /* pid */
    const uint8_t *bytes = read_bytes(&record.body, PERF_BUILD_ID_SIZE);
    uint8_t size = (uint8_t)read_u32(&record.body);
    struct perf_named_id named = {
        .is_kernel = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .id = make_build_id(bytes, record.misc & MISC_BUILD_ID_SIZE ? size : PERF_BUILD_ID_SIZE)};
    TRY(parser_add_text(parser, record.body, &named.path));
    return named.id.is_known ? ARRAY_PUSH(parser->data->build_ids, named) : NULL;
}

/* Events may differ in what ends their records. Then the last word names the event. */
static uint64_t trailer_fields(const struct perf_parser *parser, struct reader body)
{
    if (!parser->attributes.count)
        return 0;
    uint64_t fields = parser->attributes.items[0].trailer;
    if (!(fields & PERF_SAMPLE_IDENTIFIER))
        return fields;
    read_bytes(&body, reader_left(&body) - sizeof(uint64_t));
    uint32_t attribute = map_get(&parser->attribute_of_id, read_u64(&body));
    return attribute == NO_ID ? fields : parser->attributes.items[attribute].trailer;
}

static struct side_event read_trailer(const struct perf_parser *parser, struct reader body)
{
    uint64_t fields = trailer_fields(parser, body);
    struct side_event event = {
        .order = parser->data->events.count, .pid = NO_ID, .tid = NO_ID, .cpu = NO_ID};
    if (!read_bytes(&body, reader_left(&body) - sizeof(uint64_t) * __builtin_popcountll(fields)))
        return event;
    if (fields & PERF_SAMPLE_TID) {
        event.pid = read_u32(&body);
        event.tid = read_u32(&body);
    }
    if (fields & PERF_SAMPLE_TIME)
        event.time = read_u64(&body);
    if (event.time == UINT64_MAX) /* as perf marks some records that it makes up */
        event.time = 0;
    if (fields & PERF_SAMPLE_ID)
        read_u64(&body);
    if (fields & PERF_SAMPLE_STREAM_ID)
        read_u64(&body);
    if (fields & PERF_SAMPLE_CPU)
        event.cpu = read_u32(&body);
    return event;
}

static void read_thread(struct reader *body, struct side_event *event)
{
    event->pid = read_u32(body);
    event->tid = read_u32(body);
}

static struct error *add_event(struct perf_parser *parser, const struct record *record,
                               struct side_event event, enum side_kind kind)
{
    if (record->body.failed)
        return parser_damaged(parser, "a record is too short for its type");
    event.kind = kind;
    return ARRAY_PUSH(parser->data->events, event);
}

static struct error *add_mapping(struct perf_parser *parser, struct record *record,
                                 struct side_event event)
{
    struct reader *body = &record->body;
    read_thread(body, &event);
    struct perf_mapping mapping = {.start = read_u64(body)};
    if (__builtin_add_overflow(mapping.start, read_u64(body), &mapping.end))
        mapping.end = UINT64_MAX;
    mapping.offset = read_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        uint8_t size = (uint8_t)read_u32(body);
        const uint8_t *bytes = read_bytes(body, PERF_BUILD_ID_SIZE);
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            mapping.id = make_build_id(bytes, size);
        mapping.is_writable = read_u32(body) & PROT_WRITE;
        read_u32(body); /* flags */
    }
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (record->misc & PERF_RECORD_MISC_MMAP_DATA || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return NULL;
    TRY(parser_add_text(parser, *body, &mapping.path));
    event.detail = parser->data->mappings.count;
    TRY(ARRAY_PUSH(parser->data->mappings, mapping));
    return add_event(parser, record, event, SIDE_MAP);
}

static struct error *add_task(struct perf_parser *parser, struct record *record,
                              struct side_event event)
{
    event.pid = read_u32(&record->body);
    event.parent_pid = read_u32(&record->body);
    event.tid = read_u32(&record->body);
    event.detail = read_u32(&record->body);
    if (record->type == PERF_RECORD_EXIT)
        return add_event(parser, record, event, SIDE_EXIT);
    /* perf makes up such a fork for each thread that is already running. */
    bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    return add_event(parser, record, event, is_made_up ? SIDE_PRESENT : SIDE_FORK);
}

static struct error *add_switch(struct perf_parser *parser, struct record *record,
                                struct side_event event)
{
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    parser->data->has_switches = true;
    if (is_out && record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        read_thread(&record->body, &event);
        is_out = false;
    }
    return add_event(parser, record, event,
                     is_out || event.tid == NO_ID ? SIDE_SWITCH_OUT : SIDE_SWITCH_IN);
}

static struct error *add_poke(struct perf_parser *parser, struct reader body, uint64_t time)
{
    struct perf_poke poke = {.address = read_u64(&body), .time = time};
    poke.old_size = read_u16(&body);
    poke.new_size = read_u16(&body);
    const uint8_t *bytes = read_bytes(&body, poke.old_size + poke.new_size);
    if (body.failed)
        return parser_damaged(parser, "a code patch is shorter than it claims");
    TRY(add_bytes(parser, bytes, poke.old_size + poke.new_size, &poke.bytes));
    return ARRAY_PUSH(parser->data->pokes, poke);
}

static struct error *add_buffer_status(struct perf_parser *parser, struct reader body,
                                       struct side_event event)
{
    uint64_t position = read_u64(&body);
    position += read_u64(&body);
    if (!(read_u64(&body) & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)))
        return NULL;
    return ARRAY_PUSH(parser->data->truncations,
                      (struct truncation){event.cpu, event.tid, position});
}

static struct error *add_kernel_record(struct perf_parser *parser, struct record record)
{
    struct side_event event = read_trailer(parser, record.body);
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return add_mapping(parser, &record, event);
    case PERF_RECORD_COMM:
        read_thread(&record.body, &event);
        return add_event(parser, &record, event,
                         record.misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_EXEC : SIDE_PRESENT);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return add_task(parser, &record, event);
    case PERF_RECORD_ITRACE_START:
        read_thread(&record.body, &event);
        return add_event(parser, &record, event, SIDE_SWITCH_IN);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return add_switch(parser, &record, event);
    case PERF_RECORD_TEXT_POKE:
        return add_poke(parser, record.body, event.time);
    case PERF_RECORD_AUX:
        return add_buffer_status(parser, record.body, event);
    case PERF_RECORD_LOST:
        read_u64(&record.body); /* id */
        parser->data->lost_records += read_u64(&record.body);
        return NULL;
    case PERF_RECORD_LOST_SAMPLES:
        parser->data->lost_samples += read_u64(&record.body);
        return NULL;
    default:
        return NULL;
    }
}

struct error *parser_add_record(struct perf_parser *parser, struct record record)
{
    switch (record.type) {
    case RECORD_ATTRIBUTE:
        return add_piped_attribute(parser, record.body);
    case RECORD_BUILD_ID:
        return parser_add_build_id(parser, record);
    case RECORD_TRACE_INFO:
        parser->trace_info.size = 0;
        put_bytes(&parser->trace_info, record.body.at, reader_left(&record.body));
        return buffer_check(&parser->trace_info);
    case RECORD_FEATURE: {
        uint64_t feature = read_u64(&record.body);
        return parser_add_feature(parser, feature, record.body);
    }
    default:
        return record.type < RECORD_ATTRIBUTE ? add_kernel_record(parser, record) : NULL;
    }
}
