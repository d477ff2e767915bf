/*
 * Writes one JSON value to a stream, piece by piece, and places its commas and quotes.
 *
 *     struct json json = {.out = stdout};
 *     json_begin_object(&json, NULL);
 *     json_begin_array(&json, "blocks");
 *     json_address(&json, NULL, 0x1040);
 *     json_end(&json);
 *     json_end(&json);
 *
 * `key` names the value inside an object. It is NULL inside an array and for the outermost value.
 * Keys and strings may be users' text. The caller checks the stream for errors, once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/*
 * A new line starts at each member of the outermost value and at each object in an array, so that
 * grep finds whole records. The last json_end ends the line.
 */
struct json {
    FILE *out;
    bool is_compact; /* no spaces and no line breaks at all */

    bool needs_comma;
    unsigned depth;  /* of open objects and arrays: at most 64 */
    uint64_t arrays; /* which of them are arrays; bit 0 is the innermost */
};

void json_begin_object(struct json *json, const char *key);
void json_begin_array(struct json *json, const char *key);

/* Ends the innermost object or array. */
void json_end(struct json *json);

/* A NULL `text` is written as null. */
void json_string(struct json *json, const char *key, const char *text);

void json_unsigned(struct json *json, const char *key, uint64_t value);

/* A string such as "0x1040", since many readers round numbers above 2^53. */
void json_address(struct json *json, const char *key, uint64_t address);

void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
