/* The columns of a graph's tables. Differences start from zero in each slice. */
#include "store/graph_codec.h"

#include <sys/param.h>
#include <xxhash.h>

#include "store/source_codec.h"
#include "store/table.h"

enum {
    TEXT_SLICE_SIZE = 1 << 20
};

/* The tables, in the order of the file. */
enum graph_table {
    BLOCKS,
    EDGES,
    FUNCTIONS,
    UNEXPLAINED,
    SIGNATURES,
    REFERENCES,
    LINES,
    GRAPH_TABLES,
};

/* A graph as it is read. Ids are checked against the stated sizes, which are then insisted on. */
struct decoding {
    struct graph *graph;
    uint32_t rows[GRAPH_TABLES];
};

static void put_blocks(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t end = 0, function = 0, first_edge = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        const struct block *block = &graph->blocks.items[row];
        put_delta(&columns[0], &end, block->address);
        end += block->size;
        put_uleb(&columns[1], block->size);
        put_delta(&columns[2], &function, block->function);
        put_delta(&columns[3], &first_edge, block->first_edge);
        put_uleb(&columns[4], block->instruction_count);
        put_optional_id(&columns[5], block->first_safe);
        put_optional_id(&columns[6], block->first_emulated);
        put_uleb(&columns[7], block->flags);
        put_uleb(&columns[8], block->end);
        put_uleb(&columns[9], block->last_size);
        put_uleb(&columns[10], block->condition);
    }
}

static struct error *read_blocks(void *target, struct slice slice, struct reader *columns)
{
    const struct decoding *decoding = target;
    TRY(ARRAY_EXTEND(decoding->graph->blocks, slice));
    struct block *blocks = decoding->graph->blocks.items;
    uint64_t end = 0, function = 0, first_edge = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        struct block *block = &blocks[row];
        block->address = end + (uint64_t)read_sleb(&columns[0]);
        block->size = read_below(&columns[1], NO_ID);
        end = block->address + block->size;
        block->function = read_id_delta(&columns[2], &function, decoding->rows[FUNCTIONS]);
        block->first_edge = read_id_delta(&columns[3], &first_edge, decoding->rows[EDGES] + 1);
        block->instruction_count = read_below(&columns[4], block->size + 1ULL);
        block->first_safe = read_optional_id(&columns[5], block->size);
        block->first_emulated = read_optional_id(&columns[6], block->size);
        block->flags = read_below(&columns[7], UINT16_MAX + 1);
        block->end = read_below(&columns[8], END_KINDS);
        block->last_size = read_below(&columns[9], MIN(block->size, UINT8_MAX) + 1);
        block->condition = read_below(&columns[10], UINT8_MAX + 1);
        if (end <= block->address || (row && (block->address <= block[-1].address ||
                                              block->first_edge < block[-1].first_edge)))
            reader_fail(&columns[0]);
    }
    return NULL;
}

/* Callees recur and lie anywhere, so they are stored whole; other targets lie near each other. */
static void put_edges(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t to = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        const struct edge *edge = &graph->edges.items[row];
        put_uleb(&columns[0], edge->kind);
        if (edge->kind == EDGE_CALL)
            put_uleb(&columns[1], edge->to);
        else
            put_delta(&columns[2], &to, edge->to);
    }
}

static struct error *read_edges(void *target, struct slice slice, struct reader *columns)
{
    const struct decoding *decoding = target;
    TRY(ARRAY_EXTEND(decoding->graph->edges, slice));
    struct edge *edges = decoding->graph->edges.items;
    uint32_t block_count = decoding->rows[BLOCKS];
    uint64_t to = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        uint8_t kind = read_below(&columns[0], EDGE_KINDS);
        edges[row].kind = kind;
        edges[row].to = kind == EDGE_CALL ? read_below(&columns[1], block_count)
                                          : read_id_delta(&columns[2], &to, block_count);
    }
    return NULL;
}

static void put_functions(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t entry = 0, name = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        const struct function *function = &graph->functions.items[row];
        put_delta(&columns[0], &entry, function->entry);
        put_delta(&columns[1], &name, function->name);
        put_uleb(&columns[2], function->flags);
    }
}

static struct error *read_functions(void *target, struct slice slice, struct reader *columns)
{
    struct graph *graph = ((struct decoding *)target)->graph;
    TRY(ARRAY_EXTEND(graph->functions, slice));
    uint64_t entry = 0, name = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        struct function *function = &graph->functions.items[row];
        function->entry = read_id_delta(&columns[0], &entry, graph->blocks.count);
        function->name = read_id_delta(&columns[1], &name, graph->texts.size);
        function->flags = read_below(&columns[2], UINT32_MAX + 1ULL);
    }
    return NULL;
}

static void put_unexplained(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t address = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        put_delta(&columns[0], &address, graph->unexplained.items[row].address);
        put_uleb(&columns[1], graph->unexplained.items[row].size);
    }
}

static struct error *read_unexplained(void *target, struct slice slice, struct reader *columns)
{
    struct graph *graph = ((struct decoding *)target)->graph;
    TRY(ARRAY_EXTEND(graph->unexplained, slice));
    uint64_t address = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        address += (uint64_t)read_sleb(&columns[0]);
        uint64_t size = read_below(&columns[1], UINT64_MAX - address);
        graph->unexplained.items[row] = (struct range){address, size};
    }
    return NULL;
}

static void put_signatures(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        put_unsigned(&columns[0], graph->signatures.items[row].exact, sizeof(uint32_t));
        put_unsigned(&columns[0], graph->signatures.items[row].loose, sizeof(uint32_t));
        put_unsigned(&columns[0], graph->signatures.items[row].sketch, sizeof(uint32_t));
    }
}

static struct error *read_signatures(void *target, struct slice slice, struct reader *columns)
{
    struct graph *graph = ((struct decoding *)target)->graph;
    TRY(ARRAY_EXTEND(graph->signatures, slice));
    for (uint32_t row = slice.first; row < slice.end; row++) {
        graph->signatures.items[row].exact = read_u32(&columns[0]);
        graph->signatures.items[row].loose = read_u32(&columns[0]);
        graph->signatures.items[row].sketch = read_u32(&columns[0]);
    }
    return NULL;
}

static void put_references(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t block = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        const struct reference *reference = &graph->references.items[row];
        put_delta(&columns[0], &block, reference->block);
        put_uleb(&columns[1], reference->kind);
        put_uleb(&columns[2], reference->address);
        put_uleb(&columns[3], reference->hash);
    }
}

static struct error *read_references(void *target, struct slice slice, struct reader *columns)
{
    struct graph *graph = ((struct decoding *)target)->graph;
    TRY(ARRAY_EXTEND(graph->references, slice));
    uint64_t block = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        struct reference *reference = &graph->references.items[row];
        reference->block = read_id_delta(&columns[0], &block, graph->blocks.count);
        reference->kind = read_below(&columns[1], REFERENCE_KINDS);
        reference->address = read_uleb(&columns[2]);
        reference->hash = read_below(&columns[3], UINT32_MAX + 1ULL);
        if (row && reference->block < reference[-1].block)
            reader_fail(&columns[0]);
    }
    return NULL;
}

/* A block without a line has no file either. */
static void put_lines(const void *source, struct slice slice, struct buffer *columns)
{
    const struct graph *graph = source;
    uint64_t line = 0, file = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        put_delta(&columns[0], &line, graph->lines.items[row].line);
        if (line)
            put_delta(&columns[1], &file, graph->lines.items[row].file);
    }
}

static struct error *read_lines(void *target, struct slice slice, struct reader *columns)
{
    struct graph *graph = ((struct decoding *)target)->graph;
    TRY(ARRAY_EXTEND(graph->lines, slice));
    uint64_t line = 0, file = 0;
    for (uint32_t row = slice.first; row < slice.end; row++) {
        line += (uint64_t)read_sleb(&columns[0]);
        if (line > UINT32_MAX)
            reader_fail(&columns[0]);
        graph->lines.items[row] = (struct source_line){
            .file = line ? read_id_delta(&columns[1], &file, graph->texts.size) : 0,
            .line = (uint32_t)line,
        };
    }
    return NULL;
}

static const struct table tables[GRAPH_TABLES] = {
    [BLOCKS] = {TAG_BLOCKS, 11, put_blocks, read_blocks},
    [EDGES] = {TAG_EDGES, 3, put_edges, read_edges},
    [FUNCTIONS] = {TAG_FUNCTIONS, 3, put_functions, read_functions},
    [UNEXPLAINED] = {TAG_UNEXPLAINED, 2, put_unexplained, read_unexplained},
    [SIGNATURES] = {TAG_SIGNATURES, 1, put_signatures, read_signatures},
    [REFERENCES] = {TAG_REFERENCES, 4, put_references, read_references},
    [LINES] = {TAG_LINES, 2, put_lines, read_lines},
};

#define HASH_TABLE(table, seed)                                                                    \
    XXH3_64bits_withSeed((table).items, (table).count * sizeof(*(table).items), seed)

/* Of the graph's memory, so it tells only whether this very graph has changed. */
static uint64_t fingerprint(const struct graph *graph)
{
    const uint64_t numbers[] = {graph->analyser_version, graph->architecture, graph->base,
                                graph->end};
    uint64_t hash = XXH3_64bits(numbers, sizeof(numbers));
    hash = XXH3_64bits_withSeed(graph->texts.bytes, graph->texts.size, hash);
    hash = HASH_TABLE(graph->blocks, hash);
    hash = HASH_TABLE(graph->edges, hash);
    hash = HASH_TABLE(graph->functions, hash);
    hash = HASH_TABLE(graph->unexplained, hash);
    hash = HASH_TABLE(graph->signatures, hash);
    hash = HASH_TABLE(graph->references, hash);
    hash = XXH3_64bits_withSeed(graph->line_table.bytes, graph->line_table.size, hash);
    return HASH_TABLE(graph->lines, hash);
}

/* `encoded` holds the chunks and then the fingerprint. */
void graph_keep_chunks(struct graph *graph, struct buffer *chunks)
{
    put_unsigned(chunks, fingerprint(graph), sizeof(uint64_t));
    if (chunks->failed)
        return;
    buffer_free(&graph->encoded);
    graph->encoded = *chunks;
    *chunks = (struct buffer){0};
}

static bool copy_kept_chunks(struct buffer *out, const struct graph *graph)
{
    if (!graph->encoded.size)
        return false;
    struct reader kept = reader_of(graph->encoded.bytes, graph->encoded.size);
    size_t size = graph->encoded.size - sizeof(uint64_t);
    const uint8_t *chunks = read_bytes(&kept, size);
    if (read_u64(&kept) != fingerprint(graph))
        return false;
    put_bytes(out, chunks, size);
    return true;
}

struct error *graph_write(struct chunk_writer *writer, const struct graph *graph)
{
    if (copy_kept_chunks(&writer->out, graph))
        return buffer_check(&writer->out);
    const uint32_t rows[GRAPH_TABLES] = {
        [BLOCKS] = graph->blocks.count,         [EDGES] = graph->edges.count,
        [FUNCTIONS] = graph->functions.count,   [UNEXPLAINED] = graph->unexplained.count,
        [SIGNATURES] = graph->signatures.count, [REFERENCES] = graph->references.count,
        [LINES] = graph->lines.count,
    };
    if (graph->architecture != ARCHITECTURE_X86_64) {
        put_uleb(&writer->contents, graph->architecture);
        TRY(chunk_write(writer, TAG_ARCHITECTURE));
    }
    put_uleb(&writer->contents, graph->analyser_version);
    put_uleb(&writer->contents, graph->base);
    put_uleb(&writer->contents, graph->end);
    put_uleb(&writer->contents, graph->texts.size);
    for (unsigned index = 0; index < GRAPH_TABLES; index++)
        put_uleb(&writer->contents, rows[index]);
    TRY(chunk_write(writer, TAG_GRAPH));

    for (size_t done = 0; done < graph->texts.size; done += TEXT_SLICE_SIZE) {
        put_bytes(&writer->contents, graph->texts.bytes + done,
                  MIN(TEXT_SLICE_SIZE, graph->texts.size - done));
        TRY(chunk_write(writer, TAG_TEXTS));
    }
    for (unsigned index = 0; index < GRAPH_TABLES; index++)
        TRY(table_write(writer, &tables[index], graph, rows[index]));
    return optional_bytes_write(writer, TAG_LINE_TABLE, &graph->line_table);
}

static struct error *read_texts(struct chunk_reader *reader, struct buffer *texts, size_t size)
{
    while (texts->size < size) {
        struct reader contents;
        TRY(chunk_expect(reader, TAG_TEXTS, &contents));
        put_bytes(texts, contents.at, reader_left(&contents));
        TRY(buffer_check(texts));
    }
    if (texts->size != size || (size && texts->bytes[size - 1]))
        return chunk_damaged(reader, "has names that do not end where they should");
    return NULL;
}

/* Moves past the mark that a graph has unless it is of x86-64, and gives the chunk that follows. */
static struct error *read_architecture(struct chunk_reader *reader, struct graph *graph,
                                       struct reader *next)
{
    TRY(chunk_next(reader));
    if (reader->tag != TAG_ARCHITECTURE)
        return reader->tag == TAG_GRAPH ? chunk_contents(reader, next) : chunk_unexpected(reader);
    struct reader contents;
    TRY(chunk_contents(reader, &contents));
    graph->architecture = read_below(&contents, ARCHITECTURES);
    if (contents.failed)
        return error_new(
            ERROR_FORMAT,
            "it has a module of an architecture that this ucov does not know. Use a newer ucov");
    return chunk_expect(reader, TAG_GRAPH, next);
}

struct error *graph_read(struct chunk_reader *reader, struct graph **result)
{
    AUTO(graph) graph = NULL;
    TRY(ALLOCATE(graph, 1));
    struct decoding decoding = {.graph = graph};
    uint32_t *rows = decoding.rows;

    struct reader contents;
    TRY(read_architecture(reader, graph, &contents));
    graph->analyser_version = read_below(&contents, UINT32_MAX + 1ULL);
    graph->base = read_uleb(&contents);
    graph->end = read_uleb(&contents);
    size_t texts_size = read_below(&contents, UINT32_MAX + 1ULL);
    for (unsigned index = 0; index < GRAPH_TABLES; index++)
        rows[index] = read_below(&contents, TABLE_MAX_ROWS + 1);
    if (contents.failed || graph->end < graph->base ||
        (rows[SIGNATURES] && rows[SIGNATURES] != rows[BLOCKS]) ||
        (rows[LINES] && rows[LINES] != rows[BLOCKS]))
        return chunk_damaged(reader, "has a wrong size in it");

    TRY(ARRAY_RESERVE(graph->edges, 1)); /* FOR_EDGES needs an array, even an empty one */
    TRY(read_texts(reader, &graph->texts, texts_size));
    for (unsigned index = 0; index < GRAPH_TABLES; index++)
        TRY(table_read(reader, &tables[index], &decoding, rows[index]));
    TRY(optional_bytes_read(reader, TAG_LINE_TABLE, &graph->line_table));
    *result = TAKE(graph);
    return NULL;
}
