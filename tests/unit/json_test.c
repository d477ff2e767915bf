/* Tests of the JSON writer. */
#include "base/json.h"

#include <string.h>

#include "base/cleanup.h"
#include "unit.h"

static void check_written(void (*write_value)(struct json *), bool is_compact, const char *expected)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct json json = {.out = open_memstream(&text, &size), .is_compact = is_compact};
    write_value(&json);
    CHECK(fclose(json.out) == 0);
    if (strcmp(text, expected) != 0)
        unit_fail(__FILE__, __LINE__, "wrote %s", text);
}

static void write_records(struct json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "none");
    json_end(json);
    json_begin_array(json, "blocks");
    for (unsigned block = 0; block < 2; block++) {
        json_begin_object(json, NULL);
        json_begin_array(json, "to");
        json_unsigned(json, NULL, block);
        json_null(json, NULL);
        json_end(json);
        json_begin_object(json, "more");
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

TEST(json_puts_each_record_on_a_line)
{
    check_written(write_records, false,
                  "{\n \"none\": [],\n \"blocks\": [\n"
                  "  {\"to\": [0, null], \"more\": {}},\n"
                  "  {\"to\": [1, null], \"more\": {}}]}\n");
    check_written(write_records, true,
                  "{\"none\":[],\"blocks\":[{\"to\":[0,null],\"more\":{}},"
                  "{\"to\":[1,null],\"more\":{}}]}");
}

static void write_extremes(struct json *json)
{
    json_begin_array(json, NULL);
    json_unsigned(json, NULL, UINT64_MAX);
    json_address(json, NULL, UINT64_MAX);
    json_address(json, NULL, 0);
    json_bool(json, NULL, false);
    json_string(json, NULL, NULL);
    json_end(json);
}

TEST(json_writes_extreme_values)
{
    check_written(write_extremes, true,
                  "[18446744073709551615,\"0xffffffffffffffff\",\"0x0\",false,null]");
}

static void write_users_text(struct json *json)
{
    json_begin_object(json, NULL);
    json_string(json, "a\"b", "</script>\\\n\xff");
    json_end(json);
}

TEST(json_escapes_keys_and_strings)
{
    check_written(write_users_text, true, "{\"a\\\"b\":\"\\u003c/script>\\\\\\u000a\\\\xff\"}");
}
