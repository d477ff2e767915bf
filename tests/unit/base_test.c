/* Tests of src/base. */
#include "base/buffer.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/map.h"
#include "base/reader.h"
#include "unit.h"

TEST(leb128_round_trips)
{
    for (int round = 0; round < 2000; round++) {
        uint64_t value = unit_random() >> unit_random() % 64;
        AUTO_FREE struct buffer buffer = {0};
        put_uleb(&buffer, value);
        put_sleb(&buffer, (int64_t)value);
        put_sleb(&buffer, (int64_t)~value);
        struct reader reader = reader_of(buffer.bytes, buffer.size);
        CHECK_EQUAL(read_uleb(&reader), value);
        CHECK_EQUAL(read_sleb(&reader), value);
        CHECK_EQUAL(read_sleb(&reader), ~value);
        CHECK(!reader.failed && reader_left(&reader) == 0);
    }
}

TEST(reader_fails_for_good_past_the_end)
{
    struct reader reader = reader_of("abc", 3);
    CHECK_EQUAL(read_u32(&reader), 0);
    CHECK_EQUAL(read_u8(&reader), 0);
    CHECK(reader.failed);
}

TEST(map_agrees_with_a_plain_table)
{
    AUTO_FREE struct map map = {0};
    uint32_t table[500];
    memset(table, 0xff, sizeof(table));
    for (uint32_t round = 0; round < 50000; round++) {
        uint64_t key = unit_random() % LENGTH_OF(table);
        CHECK_EQUAL(map_get(&map, key << 40), table[key]);
        table[key] = unit_random() % 2 ? round : NO_ID;
        if (table[key] == NO_ID)
            map_remove(&map, key << 40);
        else
            CHECK_OK(map_put(&map, key << 40, round));
    }
}

static bool escapes_to(void (*escape)(FILE *, const char *), const char *text, const char *expected)
{
    AUTO_FREE char *written = NULL;
    size_t size;
    FILE *out = open_memstream(&written, &size);
    escape(out, text);
    fclose(out);
    return strcmp(written, expected) == 0;
}

TEST(escaping_keeps_text_text)
{
    CHECK(escapes_to(escape_terminal, "é\033[0m\xff", "é\\x1b[0m\\xff"));
    CHECK(escapes_to(escape_json, "\"<\n\xc0\x80", "\"\\\"\\u003c\\u000a\\\\xc0\\\\x80\""));
    CHECK(escapes_to(escape_markup, "<a b='&'>\001", "&#60;a b=&#39;&#38;&#39;&#62;\\x01"));
}

TEST(output_file_replaces_its_path_only_when_published)
{
    const char *const texts[] = {"first", "second"};
    for (size_t index = 0; index < LENGTH_OF(texts); index++) {
        struct output_file file;
        CHECK_OK(output_file_create("out", &file));
        CHECK_OK(file_write_all(file.descriptor, texts[index], strlen(texts[index]), "out"));
        if (index == 0)
            CHECK_OK(output_file_publish(&file));
        output_file_close(&file);
    }
    AUTO_FREE struct buffer contents = {0};
    CHECK_OK(file_read("out", &contents));
    CHECK(contents.size == 5 && memcmp(contents.bytes, "first", 5) == 0);

    struct output_file file;
    CHECK_FAILS(output_file_create("missing/out", &file), "No such file");
    CHECK_FAILS(output_file_create(".", &file), "Is a directory");
}

TEST(output_file_appends_to_an_open_descriptor)
{
    FILE *log = fopen("log", "w");
    CHECK(log && fputs("old ", log) >= 0 && fflush(log) == 0);
    char path[32];
    snprintf(path, sizeof(path), "/dev/fd/%d", fileno(log));
    CLEANUP(output_file_close) struct output_file file = {0};
    CHECK_OK(output_file_create(path, &file));
    CHECK_OK(file_write_all(file.descriptor, "new", 3, path));
    CHECK_OK(output_file_publish(&file));
    AUTO_FREE struct buffer contents = {0};
    CHECK_OK(file_read("log", &contents));
    CHECK(contents.size == 7 && memcmp(contents.bytes, "old new", 7) == 0);
    fclose(log);
}
