/* Every version takes the old handshake, but from 4.20c not from the server of CmpLog. */
#include "fuzz/handshake.h"

#include <errno.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"

#define OLD_HAS_OPTIONS 0x80000001U

enum {
    OLD_MAP_SIZE = 0x40000000,
    OLD_DICTIONARY = 0x10000000,
    OLD_CMPLOG = 0x02000000,
    OLD_SHARED_INPUT = 0x01000000,

    NEW_GREETING = 0x41464c01,
    NEW_MAP_SIZE = 1,
    NEW_SHARED_INPUT = 2,
};

#define SHORT_HEADERS                                                                              \
    .header_size = 2, .hits_bits = 6, .shape_shift = 6, .type_shift = 11, .attribute_shift = 12

static const struct cmplog_version versions[] = {
    /* 4.04c to 4.10c. Later ones of them have 16 pairs of buffers in a row, and 8 suit all. */
    {{.size = 67633152,
      .header_size = 8,
      .hits_bits = 24,
      .shape_shift = 48,
      .type_shift = 53,
      .attribute_shift = 55,
      .number_type = 1,
      .row_size = 1024,
      .number_size = 32,
      .second_number = 8,
      .buffer_size = 64,
      .second_buffer = 32,
      .buffer_room = 31,
      .buffers_in_row = 8,
      .lengths = {31, 63}},
     false},
    /* 4.20c and 4.21c. */
    {{.size = 88211456,
      SHORT_HEADERS,
      .row_size = 1344,
      .number_size = 42,
      .second_number = 8,
      .buffer_size = 66,
      .second_buffer = 33,
      .buffer_room = 32,
      .buffers_in_row = 16,
      .lengths = {32, 65}},
     true},
    /* From 4.22a. */
    {{.size = 151126016,
      SHORT_HEADERS,
      .row_size = 2304,
      .number_size = 72,
      .second_number = 32,
      .buffer_size = 72,
      .second_buffer = 32,
      .buffer_room = 32,
      .buffers_in_row = 16,
      .lengths = {64, 65}},
     true},
};

struct error *cmplog_find_version(size_t size, const struct cmplog_version **version)
{
    for (*version = versions; *version < versions + LENGTH_OF(versions); ++*version)
        if ((*version)->layout.size == size)
            return NULL;
    return error_new(ERROR_FORMAT,
                     "the fuzzer's CmpLog table of %zu bytes has a layout that ucov does not know. "
                     "It knows those of AFL++ 4.04c to 4.22a. Fuzz without -c",
                     size);
}

bool fuzzer_read(uint32_t *word)
{
    return TEMP_FAILURE_RETRY(read(REQUEST_PIPE, word, sizeof(*word))) == sizeof(*word);
}

void fuzzer_write(uint32_t word)
{
    error_discard(file_write_all(REPLY_PIPE, &word, sizeof(word), "the fuzzer"));
}

static struct error *offer_new(const struct offer *offer)
{
    uint32_t answer;
    fuzzer_write(NEW_GREETING);
    if (fuzzer_read(&answer) && answer != ~(uint32_t)NEW_GREETING)
        return error_new(ERROR_FORMAT, "the fuzzer answers the greeting with %#x", answer);
    fuzzer_write(NEW_MAP_SIZE | (offer->wants_shared_input ? NEW_SHARED_INPUT : 0));
    fuzzer_write((uint32_t)offer->map_size);
    fuzzer_write(NEW_GREETING);
    return NULL;
}

struct error *handshake_offer(const struct offer *offer, bool *has_request)
{
    *has_request = false;
    if (offer->cmplog && offer->cmplog->has_new_handshake)
        return offer_new(offer);
    uint32_t answer, wishes = (offer->wants_shared_input ? OLD_SHARED_INPUT : 0) |
                              (offer->dictionary.size ? OLD_DICTIONARY : 0);
    fuzzer_write(OLD_HAS_OPTIONS | OLD_MAP_SIZE | (uint32_t)(offer->map_size - 1) << 1 | wishes |
                 (offer->cmplog ? OLD_CMPLOG : 0));
    if (!wishes || !fuzzer_read(&answer))
        return NULL;
    *has_request = (answer & OLD_HAS_OPTIONS) != OLD_HAS_OPTIONS;
    if (offer->wants_shared_input && !(answer & OLD_SHARED_INPUT))
        return error_new(ERROR_FORMAT, "the fuzzer does not put its inputs into shared memory");
    if (!(answer & wishes & OLD_DICTIONARY))
        return NULL;
    fuzzer_write((uint32_t)offer->dictionary.size);
    return file_write_all(REPLY_PIPE, offer->dictionary.bytes, offer->dictionary.size,
                          "the fuzzer");
}
