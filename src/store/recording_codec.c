/* Encoding and checking a recording's head, modules and results. */
#include "store/recording_codec.h"

#include "store/graph_codec.h"
#include "store/pairs.h"
#include "store/source_codec.h"
#include "store/table.h"

struct error *head_write(struct chunk_writer *writer, const struct recording *recording,
                         enum mode mode)
{
    put_uleb(&writer->contents, mode);
    put_string(&writer->contents, recording->engine);
    put_uleb(&writer->contents, recording->command.count);
    ARRAY_FOR(word, recording->command)
        put_string(&writer->contents, *word);
    TRY(chunk_write(writer, TAG_HEAD));
    return label_write(writer, recording);
}

struct error *head_read(struct chunk_reader *reader, struct recording **result)
{
    struct reader contents;
    TRY(chunk_expect(reader, TAG_HEAD, &contents));
    enum mode mode = read_below(&contents, MODE_TRACE + 1);
    AUTO(recording) recording = NULL;
    TRY(recording_new(mode, read_string(&contents), &recording));
    uint32_t word_count = read_below(&contents, RECORDING_MAX_WORDS + 1);
    for (uint32_t index = 0; index < word_count && !contents.failed; index++)
        TRY(recording_add_word(recording, read_string(&contents)));
    if (contents.failed)
        return chunk_damaged(reader, "has a value out of range");
    TRY(label_read(reader, recording));
    *result = TAKE(recording);
    return NULL;
}

struct error *module_write(struct chunk_writer *writer, const struct module *module)
{
    put_string(&writer->contents, module->path);
    put_uleb(&writer->contents, module->identity.build_id_size);
    put_bytes(&writer->contents, module->identity.build_id, module->identity.build_id_size);
    put_bytes(&writer->contents, module->identity.content_hash, CONTENT_HASH_SIZE);
    TRY(chunk_write(writer, TAG_MODULE));
    return graph_write(writer, module->graph);
}

struct error *module_read(struct chunk_reader *reader, struct recording *recording)
{
    struct reader contents;
    TRY(chunk_contents(reader, &contents));
    AUTO_FREE char *path = strdup(read_string(&contents));
    if (!path)
        return error_no_memory();
    struct identity identity = {.build_id_size = read_below(&contents, BUILD_ID_MAX_SIZE + 1)};
    const uint8_t *build_id = read_bytes(&contents, identity.build_id_size);
    const uint8_t *content_hash = read_bytes(&contents, CONTENT_HASH_SIZE);
    if (contents.failed)
        return chunk_damaged(reader, "has a value out of range");
    memcpy(identity.build_id, build_id, identity.build_id_size);
    memcpy(identity.content_hash, content_hash, CONTENT_HASH_SIZE);
    struct graph *graph;
    TRY(graph_read(reader, &graph));
    return recording_restore_module(recording, path, &identity, graph);
}

/* Hit mode needs only the states. Branch counts are stored plus one, so that unknown is 0. */
static void put_coverage(const void *source, struct slice slice, struct buffer *columns)
{
    const struct module *module = source;
    put_bytes(&columns[0], module->states + slice.first, slice.end - slice.first);
    for (uint32_t row = slice.first; module->taken && row < slice.end; row++) {
        if (state_is_covered(module->states[row]))
            put_uleb(&columns[1], module->counts[row]);
        if (module->graph->blocks.items[row].end != END_BRANCH)
            continue;
        put_uleb(&columns[2], module->taken[row] + 1);
        put_uleb(&columns[3], module->not_taken[row] + 1);
    }
}

static struct error *read_coverage(void *target, struct slice slice, struct reader *columns)
{
    struct module *module = target;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        module->states[row] = read_below(&columns[0], STATE_AT_LEAST + 1);
        if (state_is_covered(module->states[row]))
            module->counts[row] = module->taken ? read_uleb(&columns[1]) : 1;
        if (!module->taken || module->graph->blocks.items[row].end != END_BRANCH)
            continue;
        module->taken[row] = read_uleb(&columns[2]) - 1;
        module->not_taken[row] = read_uleb(&columns[3]) - 1;
    }
    return NULL;
}

static void put_crashes(const void *source, struct slice slice, struct buffer *columns)
{
    const struct recording *recording = source;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        const struct crash *crash = &recording->crashes.items[row];
        put_uleb(&columns[0], crash->process);
        put_uleb(&columns[1], crash->signal);
        put_optional_id(&columns[2], crash->module);
        put_uleb(&columns[3], crash->address);
    }
}

static struct error *read_crashes(void *target, struct slice slice, struct reader *columns)
{
    struct recording *recording = target;
    TRY(ARRAY_EXTEND(recording->crashes, slice));
    for (uint32_t row = slice.first; row < slice.end; row++) {
        struct crash *crash = &recording->crashes.items[row];
        crash->process = read_below(&columns[0], UINT32_MAX + 1ULL);
        crash->signal = read_below(&columns[1], SIGNAL_LIMIT);
        crash->module = read_optional_id(&columns[2], recording->modules.count);
        crash->address = read_uleb(&columns[3]);
    }
    return NULL;
}

static const struct table coverage_table = {TAG_COVERAGE, 4, put_coverage, read_coverage};
static const struct table crash_table = {TAG_CRASHES, 4, put_crashes, read_crashes};

struct error *results_write(struct chunk_writer *writer, const struct recording *recording)
{
    put_uleb(&writer->contents,
             recording->has_wait_status ? (uint32_t)recording->wait_status + 1ULL : 0);
    put_uleb(&writer->contents, recording->gaps.count);
    put_uleb(&writer->contents, recording->crashes.count);
    TRY(chunk_write(writer, TAG_RESULTS));
    ARRAY_FOR(gap, recording->gaps) {
        put_string(&writer->contents, gap->description);
        TRY(chunk_write(writer, TAG_GAP));
    }
    TRY(table_write(writer, &crash_table, recording, recording->crashes.count));
    ARRAY_FOR(module, recording->modules) {
        /* A source may weaken the mode after it has added modules. */
        struct module stored = *module;
        if (recording->mode == MODE_HIT)
            stored.taken = NULL;
        TRY(table_write(writer, &coverage_table, &stored, module->graph->blocks.count));
    }
    TRY(source_texts_write(writer, &recording->texts));
    return pairs_write(writer, recording);
}

struct error *engines_write(struct chunk_writer *writer, const struct recording *recording)
{
    put_string(&writer->contents, recording->engine);
    return chunk_write(writer, TAG_ENGINES);
}

static struct error *read_engines(struct chunk_reader *reader, struct recording *recording)
{
    bool is_there;
    struct reader contents;
    TRY(chunk_next_if(reader, TAG_ENGINES, &is_there));
    if (!is_there)
        return NULL;
    TRY(chunk_contents(reader, &contents));
    AUTO_FREE char *names = strdup(read_string(&contents));
    if (!names)
        return error_no_memory();
    if (contents.failed)
        return chunk_damaged(reader, "has text that does not end");
    free(recording->engine);
    recording->engine = TAKE(names);
    return NULL;
}

static struct error *read_gap(struct chunk_reader *reader, struct recording *recording)
{
    struct reader contents;
    TRY(chunk_expect(reader, TAG_GAP, &contents));
    TRY(ARRAY_RESERVE(recording->gaps, 1));
    const char *text = read_string(&contents);
    if (contents.failed)
        return chunk_damaged(reader, "has text that does not end");
    char *description = strdup(text);
    if (!description)
        return error_no_memory();
    recording->gaps.items[recording->gaps.count++].description = description;
    return NULL;
}

struct error *results_read(struct chunk_reader *reader, struct recording *recording)
{
    struct reader contents;
    TRY(chunk_contents(reader, &contents));
    uint64_t wait_status = read_below(&contents, UINT32_MAX + 2ULL);
    uint32_t gap_count = read_below(&contents, TABLE_MAX_ROWS + 1);
    uint32_t crash_count = read_below(&contents, TABLE_MAX_ROWS + 1);
    if (contents.failed)
        return chunk_damaged(reader, "has a value out of range");
    recording->has_wait_status = wait_status != 0;
    recording->wait_status = wait_status ? (int)(uint32_t)(wait_status - 1) : 0;
    for (uint32_t index = 0; index < gap_count; index++)
        TRY(read_gap(reader, recording));
    TRY(table_read(reader, &crash_table, recording, crash_count));
    ARRAY_FOR(module, recording->modules)
        TRY(table_read(reader, &coverage_table, module, module->graph->blocks.count));
    TRY(source_texts_read(reader, &recording->texts));
    TRY(pairs_read(reader, recording));
    return read_engines(reader, recording);
}
