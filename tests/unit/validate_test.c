/* The map file, BOLT's note and e9patch's table; and the ranks of blocks. */
#include "base/buffer.h"
#include "binary/bolt_map.h"
#include "unit.h"
#include "validate/address_map.h"
#include "validate/e9patch.h"
#include "validate/loops.h"

static struct error *parse(const char *text, size_t size, address_map *map)
{
    return address_map_parse(reader_of(text, size), "map", map);
}

static void check_two_pairs(const char *text, size_t size)
{
    AUTO_FREE address_map map = {0};
    CHECK_OK(parse(text, size, &map));
    CHECK(map.count == 2);
    CHECK_EQUAL(map.items[0].addresses[BEFORE], 0x11ab);
    CHECK_EQUAL(map.items[0].addresses[AFTER], 0x40c0);
    CHECK_EQUAL(map.items[1].addresses[BEFORE], 0xface);
    CHECK_EQUAL(map.items[1].addresses[AFTER], 0x10);
}

TEST(map_file_reads_the_same_in_every_spelling)
{
    static const char *const texts[] = {
        "11ab 40c0\nface 10\n",
        "0x11AB,0X40C0\r\n0xFACE,0x10",
        "11ab\t40c0\rface\t10\r",
        "\357\273\27711ab 40c0\nface 10\n",
        "\xef\xbb\xbforiginal,rewritten\r\n\r\n11ab, 40c0\r\n,\r\nface, 10,\r\n",
        "# made by a tool\n\nold address  new address\n11ab 40c0 # main\n  // 1 2\nface 10\n",
        "\"Original\";\"Rewritten\"\n\"11ab\";\"40c0\"\n\"face\";\"10\"\n",
        "11ab 40c0 main\nface 10 add\n",
        "rewritten,original\n40c0,11ab\n10,face\n",
        "name,original,rewritten\nadd,11ab,40c0\n\"f(int, long)\",face,10\n",
        "symbol,old,new,size\nadd,11ab,40c0,12\nf,face,10,checked\n",
        "Function name;New address;Old address\nmain;40c0;11ab\ngr\374n;10;face\n",
        "11ab\302\24040c0\nface\24010\n",
        "000000000000000011ab 40c0\nface 0000000000000010\n",
    };
    for (unsigned index = 0; index < LENGTH_OF(texts); index++)
        check_two_pairs(texts[index], strlen(texts[index]));

    AUTO_FREE struct buffer wide = {0};
    put_unsigned(&wide, 0xfeff, 2);
    for (const char *letter = texts[1]; *letter; letter++)
        put_unsigned(&wide, (uint8_t)*letter, 2);
    check_two_pairs((const char *)wide.bytes, wide.size);
    check_two_pairs((const char *)wide.bytes + 1, wide.size - 2); /* big-endian */
}

TEST(map_file_names_a_bad_line)
{
    static const char *const cases[][2] = {
        {"11ag 40c0\n", "map, line 1: '11ag' is not"},
        {"main 40c0\n", "map, line 1: 'main' is not"},
        {"1 2\r\n\r\nold new\r\n", "map, line 3: 'old' is not"},
        {"1 2\n0x 2\n", "line 2: '0x' is not"},
        {"1 -2\n", "line 1: '-2' is not"},
        {"10000000000000000 2\n", "line 1: '10000000000000000' is not"},
        {"1 2\n3\n", "line 2: it has only one address"},
        {"1 2 3\n", "line 1: it has more than two numbers"},
        {"old new\n", "holds no addresses"},
        {"", "holds no addresses"},
    };
    for (unsigned index = 0; index < LENGTH_OF(cases); index++) {
        AUTO_FREE address_map map = {0};
        CHECK_FAILS(parse(cases[index][0], strlen(cases[index][0]), &map), cases[index][1]);
    }
}

TEST(map_file_gives_pairs_or_an_error_for_any_bytes)
{
    static const char letters[] = "01aFx #,\t\r\n\n\"/\xff\xfe\xef\xbb\xbf";
    for (unsigned round = 0; round < 20000; round++) {
        char text[24];
        size_t size = unit_random() % sizeof(text);
        for (size_t index = 0; index < size; index++)
            text[index] = letters[unit_random() % sizeof(letters)];
        AUTO_FREE address_map map = {0};
        CHECK(error_discard(parse(text, size, &map)) || map.count);
    }
}

static void put_ulebs(struct buffer *buffer, const uint64_t *values, size_t count)
{
    for (size_t index = 0; index < count; index++)
        put_uleb(buffer, values[index]);
}

#define PUT_ULEBS(buffer, ...)                                                                     \
    put_ulebs(buffer, (const uint64_t[]){__VA_ARGS__}, LENGTH_OF(((const uint64_t[]){__VA_ARGS__})))

static void put_block_hash(struct buffer *tables)
{
    put_unsigned(tables, UINT64_MAX, 8);
    put_uleb(tables, UINT64_MAX);
}

/* A function at 0x4000 with a block, a branch and a moved block, and a cold part at 0x5000. */
static void make_note(struct buffer *note)
{
    AUTO_FREE struct buffer tables = {0};
    PUT_ULEBS(&tables, 1, 0x4000);
    put_unsigned(&tables, 0, 8);
    PUT_ULEBS(&tables, 3, 1, 3, 2, 0x02, 0);
    put_block_hash(&tables);
    PUT_ULEBS(&tables, 6, 2);
    put_sleb(&tables, 2 * 0x30 - (2 * 6 + 1));
    put_block_hash(&tables);
    PUT_ULEBS(&tables, 8);
    PUT_ULEBS(&tables, 1, 0xff8, 0, 0x10, 1, 1, 0, 0);
    put_block_hash(&tables);
    put_unsigned(note, 5, 4);
    put_unsigned(note, tables.size, 4);
    put_unsigned(note, 1, 4);
    put_bytes(note, "BOLT\0\0\0", 8);
    put_bytes(note, tables.bytes, tables.size);
}

TEST(bolt_map_gives_hot_and_cold_blocks)
{
    static const struct bolt_block expected[] = {
        {0x4000, 0, 0}, {0x4008, 0x30, 0}, {0x5000, 0x10, 0}};
    AUTO_FREE struct buffer note = {0};
    make_note(&note);
    CLEANUP(bolt_map_free) struct bolt_map map = {0};
    CHECK_OK(bolt_map_parse(reader_of(note.bytes, note.size), &map));
    CHECK(map.blocks.count == LENGTH_OF(expected));
    CHECK(memcmp(map.blocks.items, expected, sizeof(expected)) == 0);
}

TEST(bolt_map_must_fill_its_note_exactly)
{
    AUTO_FREE struct buffer note = {0};
    make_note(&note);
    size_t whole = note.size;
    put_unsigned(&note, 0, 1);
    for (size_t size = 20; size <= note.size; size++) {
        CLEANUP(bolt_map_free) struct bolt_map map = {0};
        note.bytes[4] = (uint8_t)(size - 20);
        CHECK_EQUAL(error_discard(bolt_map_parse(reader_of(note.bytes, size), &map)),
                    size != whole);
    }
}

TEST(bolt_map_keeps_its_indexes_in_range_when_damaged)
{
    for (unsigned round = 0; round < 20000; round++) {
        AUTO_FREE struct buffer note = {0};
        make_note(&note);
        for (unsigned left = 1 + round % 3; left; left--)
            note.bytes[unit_random() % note.size] = (uint8_t)unit_random();
        CLEANUP(bolt_map_free) struct bolt_map map = {0};
        if (error_discard(bolt_map_parse(reader_of(note.bytes, note.size), &map)))
            continue;
        ARRAY_FOR(block, map.blocks)
            CHECK(block->function < map.functions.count);
    }
}

TEST(e9patch_table_is_read_or_refused_when_damaged)
{
    for (unsigned round = 0; round < 1500; round++) {
        /* One executable page at -0x1000, which shows the file from its start. */
        uint32_t words[24] = {[4] = 0x9000, [13] = 1, [15] = 64, [16] = ~0U, [18] = 1 | 1 << 30};
        memcpy(words, "E9PATCH", 8);
        uint8_t *bytes = (uint8_t *)words, code[INSTRUCTION_MAX_SIZE];
        for (unsigned left = round % 3; left; left--)
            bytes[unit_random() % sizeof(words)] = (uint8_t)unit_random() & 0xf3;
        struct segment segment = {0x9000, 0, sizeof(words), sizeof(words), true, false};
        struct binary binary = {
            .bytes = bytes, .size = sizeof(words), .segments = {&segment, 1, 0}};
        AUTO_FREE struct real_mapping mapping = {0};
        bool is_read = !error_discard(e9patch_read_mapping(&binary, &mapping)) && mapping.binary;
        size_t size = is_read ? real_mapping_read(&mapping, (uint64_t)-0x1000 + 90, code) : 0;
        CHECK(round % 3 || size == sizeof(words) - 90);
    }
}

enum {
    RANKED_BLOCKS = 8
};

static void close_paths(bool reaches[RANKED_BLOCKS][RANKED_BLOCKS])
{
    for (unsigned via = 0; via < RANKED_BLOCKS; via++)
        for (unsigned from = 0; from < RANKED_BLOCKS; from++)
            for (unsigned to = 0; to < RANKED_BLOCKS; to++)
                reaches[from][to] |= reaches[from][via] && reaches[via][to];
}

TEST(ranks_follow_the_paths_of_any_graph)
{
    for (unsigned round = 0; round < 2000; round++) {
        struct block blocks[RANKED_BLOCKS];
        struct edge edges[2 * RANKED_BLOCKS];
        struct graph graph = {.blocks = {blocks, RANKED_BLOCKS, 0}, .edges.items = edges};
        bool reaches[RANKED_BLOCKS][RANKED_BLOCKS] = {0};
        for (unsigned block = 0; block < RANKED_BLOCKS; block++) {
            blocks[block] = (struct block){.first_edge = graph.edges.count};
            reaches[block][block] = true;
            for (unsigned left = unit_random() % 3; left; left--) {
                struct edge edge = {unit_random() % RANKED_BLOCKS, unit_random() % EDGE_KINDS};
                edges[graph.edges.count++] = edge;
                reaches[block][edge.to] |= edge.kind != EDGE_CALL;
            }
        }
        close_paths(reaches);
        AUTO_FREE uint32_t *ranks = NULL;
        CHECK_OK(loops_rank_blocks(&graph, &ranks));
        for (unsigned from = 0; from < RANKED_BLOCKS; from++) {
            for (unsigned to = 0; to < RANKED_BLOCKS; to++) {
                CHECK(!reaches[from][to] || ranks[from] >= ranks[to]);
                CHECK((reaches[from][to] && reaches[to][from]) == (ranks[from] == ranks[to]));
            }
        }
    }
}
