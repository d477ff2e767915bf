/* The JSON writer. It avoids printf, which would take most of the time for a million blocks. */
#include "base/json.h"

#include <assert.h>

#include "base/digits.h"
#include "base/escape.h"

static void put_text(FILE *out, const char *text)
{
    while (*text)
        putc_unlocked(*text++, out);
}

static bool is_in_array(const struct json *json)
{
    return json->arrays & 1;
}

/* Everything that comes before a value: a comma, white space and the key. */
static void begin_value(struct json *json, const char *key, bool is_object)
{
    assert((key != NULL) == (json->depth && !is_in_array(json)));
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (!json->is_compact) {
        if (json->depth == 1 || (is_object && is_in_array(json))) {
            putc_unlocked('\n', json->out);
            for (unsigned level = 0; level < json->depth; level++)
                putc_unlocked(' ', json->out);
        } else if (json->needs_comma) {
            putc_unlocked(' ', json->out);
        }
    }
    if (key) {
        escape_json(json->out, key);
        put_text(json->out, json->is_compact ? ":" : ": ");
    }
    json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, bool is_array)
{
    assert(json->depth < 64);
    begin_value(json, key, !is_array);
    putc_unlocked(is_array ? '[' : '{', json->out);
    json->arrays = json->arrays << 1 | is_array;
    json->depth++;
    json->needs_comma = false;
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, false);
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, true);
}

void json_end(struct json *json)
{
    assert(json->depth);
    putc_unlocked(is_in_array(json) ? ']' : '}', json->out);
    json->arrays >>= 1;
    json->needs_comma = --json->depth > 0;
    if (!json->depth && !json->is_compact)
        putc_unlocked('\n', json->out);
}

static void write_word(struct json *json, const char *key, const char *word)
{
    begin_value(json, key, false);
    put_text(json->out, word);
}

void json_null(struct json *json, const char *key)
{
    write_word(json, key, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    write_word(json, key, value ? "true" : "false");
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_value(json, key, false);
    if (text)
        escape_json(json->out, text);
    else
        put_text(json->out, "null");
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key, false);
    print_digits(json->out, value, 10);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    write_word(json, key, "\"0x");
    print_digits(json->out, address, 16);
    putc_unlocked('"', json->out);
}
