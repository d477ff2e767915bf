/* Recordings come back as they were saved, and damaged ones are refused. */
#include <fcntl.h>
#include <sys/resource.h>

#include "store/graph_codec.h"
#include "store/overlay.h"
#include "store/table.h"
#include "store_fixture.h"

static void check_same_module(const struct module *left, const struct module *right)
{
    size_t count = left->graph->blocks.count, size = count * sizeof(uint64_t);
    CHECK(strcmp(left->path, right->path) == 0);
    CHECK(identity_compare(&left->identity, &right->identity) == 0);
    CHECK(graphs_equal(left->graph, right->graph));
    CHECK(memcmp(left->states, right->states, count) == 0);
    CHECK(memcmp(left->counts, right->counts, size) == 0);
    CHECK(!left->taken == !right->taken);
    CHECK(!left->taken || memcmp(left->taken, right->taken, size) == 0);
    CHECK(!left->taken || memcmp(left->not_taken, right->not_taken, size) == 0);
}

TEST(recording_survives_saving_and_loading)
{
    for (unsigned round = 0; round < 60; round++) {
        uint32_t block_count = round < 2 ? 5 * SLICE_MAX_ROWS + round : round;
        AUTO(recording) saved = random_recording(round % 3, block_count);
        AUTO(recording) loaded = NULL;
        CHECK_OK(recording_save(saved, "data"));
        CHECK_OK(recording_load("data", &loaded));
        CHECK_EQUAL(loaded->mode, saved->mode == MODE_HIT ? MODE_HIT : MODE_COUNT);
        CHECK(strcmp(loaded->engine, saved->engine) == 0);
        CHECK(strcmp(loaded->command.items[1], saved->command.items[1]) == 0);
        CHECK_EQUAL(loaded->has_wait_status, saved->has_wait_status);
        CHECK_EQUAL(loaded->wait_status, saved->wait_status);
        CHECK_EQUAL(loaded->gaps.count, saved->gaps.count);
        CHECK_EQUAL(loaded->crashes.count, saved->crashes.count);
        CHECK_EQUAL(loaded->modules.count, 2);
        check_same_module(&saved->modules.items[0], &loaded->modules.items[0]);
        check_same_module(&saved->modules.items[1], &loaded->modules.items[1]);
        CHECK_OK(recording_save(loaded, "again"));
        CHECK(files_are_equal("data", "again"));
    }
}

TEST(kept_chunks_are_used_only_while_the_graph_is_unchanged)
{
    AUTO(graph) graph = random_graph(50);
    AUTO_FREE struct buffer marker = {0};
    put_string(&marker, "kept");
    graph_keep_chunks(graph, &marker);
    CLEANUP(chunk_writer_free) struct chunk_writer before = {0}, after = {0};
    CHECK_OK(graph_write(&before, graph));
    CHECK(strcmp((char *)before.out.bytes, "kept") == 0);
    graph->blocks.items[49].flags ^= BLOCK_OPEN;
    CHECK_OK(graph_write(&after, graph));
    CHECK(memcmp(after.out.bytes, "GRPH", 4) == 0);
}

static void save_sample(enum mode mode)
{
    AUTO(recording) recording = random_recording(mode, 12);
    AUTO_FREE event_array events = {0};
    if (mode == MODE_TRACE)
        events = random_events(recording, 3, 300);
    save_trace("sample", recording, &events);
}

static struct error *load_bytes(const void *bytes, size_t size)
{
    replace_file("data", bytes, size);
    AUTO(recording) recording = NULL;
    AUTO(trace_cursor) cursor = NULL;
    TRY(recording_load("data", &recording));
    if (recording->mode != MODE_TRACE)
        return NULL;
    TRY(trace_cursor_open("data", recording, ALL_THREADS, &cursor));
    for (;;) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            return NULL;
        if (event->kind == EVENT_BLOCK)
            CHECK(event->module < recording->modules.count &&
                  event->block < recording->modules.items[event->module].graph->blocks.count);
    }
}

TEST(truncated_counts_are_refused)
{
    save_sample(MODE_COUNT);
    AUTO_FREE struct buffer file = bytes_of("sample");
    CHECK_FAILS(load_bytes(file.bytes, 0), "empty");
    for (size_t size = 1; size < file.size; size++)
        CHECK_FAILS(load_bytes(file.bytes, size), "truncated");
}

TEST(any_flipped_bit_is_noticed)
{
    save_sample(MODE_TRACE);
    AUTO_FREE struct buffer file = bytes_of("sample");
    for (size_t at = 0; at < file.size; at++) {
        uint8_t bit = 1 << random_below(8);
        file.bytes[at] ^= bit;
        CHECK_FAILS(load_bytes(file.bytes, file.size), at < MAGIC_SIZE         ? "not a ucov"
                                                       : at < FILE_HEADER_SIZE ? "newer ucov"
                                                                               : "damaged");
        file.bytes[at] ^= bit;
    }
    put_bytes(&file, "x", 1);
    CHECK_FAILS(load_bytes(file.bytes, file.size), "other bytes follow");
}

/* May change the writer's contents, which are those of a chunk that is about to be written. */
typedef void chunk_editor(struct chunk_writer *writer, enum chunk_tag tag);

/* Loads the file "sample" after editing it, with all of its checksums made right again. */
static struct error *load_edited(chunk_editor *edit)
{
    AUTO_CLOSE int descriptor = open("sample", O_RDONLY);
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    CLEANUP(chunk_writer_free) struct chunk_writer writer = {0};
    CHECK_OK(chunk_reader_open(&reader, descriptor, RECORDING_MAGIC));
    put_file_header(&writer.out, RECORDING_MAGIC);
    CHECK_OK(chunk_next(&reader));
    while (reader.tag != TAG_DONE) {
        struct reader contents;
        CHECK_OK(chunk_contents(&reader, &contents));
        put_bytes(&writer.contents, contents.at, reader_left(&contents));
        edit(&writer, reader.tag);
        CHECK_OK(chunk_write(&writer, reader.tag));
        CHECK_OK(chunk_next(&reader));
    }
    uint64_t chain =
        chunk_chain(0, writer.out.bytes + FILE_HEADER_SIZE, writer.out.size - FILE_HEADER_SIZE);
    put_unsigned(&writer.contents, chain, sizeof(chain));
    CHECK_OK(chunk_write(&writer, TAG_DONE));
    return load_bytes(writer.out.bytes, writer.out.size);
}

static void change_a_byte(struct chunk_writer *writer, enum chunk_tag tag)
{
    if (!random_below(tag == TAG_EVENTS ? 3 : 20))
        writer->contents.bytes[random_below(writer->contents.size)] = unit_random();
}

TEST(contents_with_right_checksums_are_still_checked)
{
    save_sample(MODE_TRACE);
    unsigned refused = 0, rounds = 3000;
    for (unsigned round = 0; round < rounds; round++) {
        struct error *error = load_edited(change_a_byte);
        CHECK(!error || error->code == ERROR_FORMAT);
        refused += error_discard(error);
    }
    CHECK(refused > rounds / 4 && refused < rounds);
}

static void insert_chunk(struct chunk_writer *writer, enum chunk_tag tag)
{
    struct buffer contents = writer->contents;
    writer->contents = (struct buffer){0};
    put_string(&writer->contents, "from a later version");
    CHECK_OK(chunk_write(writer, tag));
    buffer_free(&writer->contents);
    writer->contents = contents;
}

static void add_optional_things(struct chunk_writer *writer, enum chunk_tag tag)
{
    insert_chunk(writer, TAG('n', 'e', 'w', '1'));
    if (tag != TAG_TEXTS)
        put_string(&writer->contents, "a further field or column");
}

static void add_required_chunk(struct chunk_writer *writer, enum chunk_tag tag)
{
    if (tag == TAG_RESULTS)
        insert_chunk(writer, TAG('N', 'E', 'W', '1'));
}

TEST(later_versions_may_add_optional_chunks_and_fields)
{
    save_sample(MODE_TRACE);
    CHECK_OK(load_edited(add_optional_things));
    CHECK_FAILS(load_edited(add_required_chunk), "needs a newer ucov");
}

static uint64_t claimed_size;

static void claim_size(struct chunk_writer *writer, enum chunk_tag tag)
{
    if (tag != TAG_GRAPH)
        return;
    struct reader in = reader_of(writer->contents.bytes, writer->contents.size);
    struct buffer out = {0};
    for (unsigned field = 0; reader_left(&in); field++) {
        uint64_t value = read_uleb(&in);
        put_uleb(&out, field > 3 ? claimed_size : value);
    }
    buffer_free(&writer->contents);
    writer->contents = out;
}

TEST(lying_sizes_are_refused_before_allocating)
{
    save_sample(MODE_HIT);
    /* On top of what is mapped already, which under a sanitizer is a great deal. */
    AUTO_FREE struct buffer pages = bytes_of("/proc/self/statm");
    put_string(&pages, "");
    rlim_t limit = strtoull((char *)pages.bytes, NULL, 10) * getpagesize() + (100 << 20);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    claimed_size = TABLE_MAX_ROWS;
    CHECK_FAILS(load_edited(claim_size), "damaged");
    claimed_size = UINT64_MAX;
    CHECK_FAILS(load_edited(claim_size), "wrong size");
}

TEST(a_missing_batch_is_noticed)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 12);
    AUTO_FREE event_array events = random_events(recording, 1, 5000);
    save_trace("sample", recording, &events);
    AUTO_CLOSE int descriptor = open("sample", O_RDONLY);
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    CHECK_OK(chunk_reader_open(&reader, descriptor, RECORDING_MAGIC));
    CHECK_OK(chunk_skip_to(&reader, TAG_THREADS));
    uint64_t start = reader.start;
    CHECK_OK(chunk_skip_to(&reader, TAG_THREADS));
    AUTO_FREE struct buffer file = bytes_of("sample");
    memmove(file.bytes + start, file.bytes + reader.start, file.size - reader.start);
    CHECK_FAILS(load_bytes(file.bytes, file.size - (reader.start - start)), "missing");
}
