/* Line tables as bytes, hashes of source lines, and the pairing of two versions of a file. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "binary/line_codec.h"
#include "diff/line_pairs.h"
#include "source/coverage.h"
#include "unit.h"

static uint32_t draw(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(*seed >> 33) % limit;
}

static id_array hashes_of(const char *text)
{
    AUTO_CLOSE int descriptor = memfd_create("source", 0);
    CHECK_OK(file_write_all(descriptor, text, strlen(text), "source"));
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    id_array lines = {0};
    CHECK_OK(source_lines_hash(path, &lines));
    return lines;
}

static bool are_same_source(const char *left, const char *right)
{
    AUTO_FREE id_array first = hashes_of(left);
    AUTO_FREE id_array second = hashes_of(right);
    return source_lines_equal(&first, &second);
}

TEST(source_hashes_ignore_only_spacing_and_comments)
{
    CHECK(are_same_source("a = 1;\nb();\n", "\xef\xbb\xbf\ta=1; // one\r\n/* two */ b( );"));
    CHECK(are_same_source("c = '\"';", "c = '\"'; // quote"));
    CHECK(!are_same_source("get(\"http://a\");", "get(\"http://b\");"));
    CHECK(!are_same_source("f(\"\\\"//a\");", "f(\"\\\"//b\");"));
    CHECK(!are_same_source("puts(\"a b\");", "puts(\"ab\");"));
    CHECK(!are_same_source("glob(`a/*`)\nx()\n", "glob(`a/*`)\ny()\n"));
    CHECK(!are_same_source("a();\n", "\na();\n"));
}

/* Lines come from few hashes, and edits insert or delete. Returns how many lines were kept. */
static uint32_t make_versions(uint64_t *seed, struct source_text texts[SIDES])
{
    uint32_t kept = 0, kinds = 2 + draw(seed, 200);
    for (uint32_t left = draw(seed, 150); left; left--) {
        uint32_t line = (1 + draw(seed, kinds)) << MARKER_BITS, fate = draw(seed, 20);
        FOR_SIDES(side)
            if (fate != side)
                CHECK_OK(ARRAY_PUSH(texts[side].lines, line));
        kept += fate >= SIDES;
    }
    return kept;
}

TEST(line_pairs_are_mutual_equal_and_nearly_all)
{
    uint64_t seed = 1, kept = 0, paired = 0;
    for (unsigned round = 0; round < 500; round++) {
        struct source_text texts[SIDES] = {0};
        CLEANUP(line_pairs_free) struct line_pairs pairs = {0};
        kept += make_versions(&seed, texts);
        CHECK_OK(line_pairs_find((const struct source_text *[]){&texts[0], &texts[1]}, &pairs));
        for (uint32_t line = 1; line <= texts[AFTER].lines.count; line++) {
            uint32_t old = line_partner(&pairs, AFTER, line);
            paired += old != 0;
            CHECK(!old || line_partner(&pairs, BEFORE, old) == line);
            CHECK(!old ||
                  source_text_hash(&texts[BEFORE], old) == source_text_hash(&texts[AFTER], line));
        }
        FOR_SIDES(side)
            source_text_free(&texts[side]);
    }
    CHECK(paired * 100 > kept * 97);
}

/* Two functions in two files, the second inlined into the first, and one that was dropped. */
static struct buffer sample_table(void)
{
    AUTO(line_table) table = NULL;
    CHECK_OK(ALLOCATE(table, 1));
    put_bytes(&table->texts, "a.c\0b.h\0f\0", 10);
    for (uint32_t id = 0; id < 2; id++) {
        CHECK_OK(ARRAY_PUSH(table->files, 4 * id));
        CHECK_OK(ARRAY_PUSH(table->functions, (struct source_function){8, id, 1, id, false}));
        CHECK_OK(ARRAY_PUSH(table->ranges, (struct code_range){0x1000 + 4 * id, 0x1010}));
        CHECK_OK(ARRAY_PUSH(table->instances, (struct function_instance){
                                                  0x1000 + 4 * id, id, id - 1, 0, 2 * id, id, 1}));
    }
    for (uint32_t row = 0; row < 4; row++)
        CHECK_OK(ARRAY_PUSH(table->rows, (struct line_row){0x1000 + 4 * row, row % 2, 2 + row, 1}));
    CHECK_OK(ARRAY_PUSH(table->rows, (struct line_row){0x1010, NO_ID, 0, 0}));
    CHECK_OK(ARRAY_PUSH(table->functions, (struct source_function){8, 0, 20, 0, true}));
    CHECK_OK(ARRAY_PUSH(table->dropped_lines, (struct dropped_line){2, 21}));
    struct buffer bytes = {0};
    CHECK_OK(line_table_encode(table, &bytes));
    return bytes;
}

/* Four blocks that end in branches, of which the first two ran. Takes the table. */
static struct share lines_with_table(struct buffer table)
{
    AUTO(recording) recording = NULL;
    AUTO(source_coverage) coverage = NULL;
    struct graph *graph;
    struct function function = {0};
    CHECK_OK(ALLOCATE(graph, 1));
    CHECK_OK(graph_add_text(graph, "f", &function.name));
    CHECK_OK(ARRAY_PUSH(graph->functions, function));
    for (uint32_t id = 0; id < 4; id++)
        CHECK_OK(ARRAY_PUSH(graph->blocks,
                            (struct block){0x1000 + 4 * id, 4, .end = END_BRANCH, .last_size = 2}));
    graph->line_table = table;
    CHECK_OK(recording_new(MODE_HIT, "bpf", &recording));
    CHECK_OK(recording_restore_module(recording, "/absent", &(struct identity){0}, graph));
    for (uint32_t id = 0; id < 2; id++)
        recording->modules.items[0].counts[id] = recording->modules.items[0].states[id] =
            STATE_COVERED;
    CHECK_OK(source_coverage_new(recording, &(struct source_options){0}, &coverage));
    return coverage->totals.lines;
}

TEST(line_tables_read_back_and_survive_damage)
{
    AUTO_FREE struct buffer first = sample_table(), second = {0};
    AUTO(line_table) table = NULL;
    CHECK_OK(line_table_decode(&first, &table));
    CHECK_OK(line_table_encode(table, &second));
    CHECK(first.size == second.size && memcmp(first.bytes, second.bytes, first.size) == 0);
    struct share lines = lines_with_table(sample_table());
    CHECK_EQUAL(lines.all, 8);
    CHECK_EQUAL(lines.covered, 4);

    uint64_t seed = 1;
    for (unsigned round = 0; round < 5000; round++) {
        struct buffer damaged = sample_table();
        for (unsigned left = 1 + draw(&seed, 3); left; left--)
            damaged.bytes[draw(&seed, damaged.size)] = draw(&seed, round % 2 ? 256 : 4);
        lines = lines_with_table(damaged);
        CHECK(lines.covered + lines.unknown <= lines.all);
    }
}
