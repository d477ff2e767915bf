/* Reads the text file of address pairs, however an editor or a spreadsheet saved it. */
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/file.h"
#include "validate/address_map.h"

enum {
    MOST_BYTES = 1 << 30,
    MOST_FIELDS = 3,
    MOST_DIGITS = 16,
    MOST_QUOTED = 40,
};

struct field {
    const char *text;
    size_t size;
};

struct line {
    struct field fields[MOST_FIELDS];
    unsigned field_count;
    uint32_t number;
};

static bool skip_mark(struct reader *text, const char *mark)
{
    size_t size = strlen(mark);
    return reader_left(text) >= size && memcmp(text->at, mark, size) == 0 && read_bytes(text, size);
}

/* Only ASCII matters outside comments. Lines end in LF, and no-break spaces become plain ones. */
static struct error *reduce_to_bytes(struct reader text, struct buffer *plain)
{
    bool is_little = skip_mark(&text, "\xff\xfe");
    bool is_big = !is_little && skip_mark(&text, "\xfe\xff");
    for (unsigned previous = 0; reader_left(&text);) {
        if (!is_little && !is_big &&
            (skip_mark(&text, "\xef\xbb\xbf") || skip_mark(&text, "\xc2\xa0"))) {
            put_unsigned(plain, ' ', 1);
            continue;
        }
        unsigned letter = is_little || is_big ? read_u16(&text) : read_u8(&text);
        if (is_big)
            letter = __builtin_bswap16((uint16_t)letter);
        if (letter != '\n' || previous != '\r')
            put_unsigned(plain, letter == '\r' ? '\n' : !letter || letter > 0xff ? '?' : letter, 1);
        previous = letter;
    }
    put_unsigned(plain, 0, 1);
    return buffer_check(plain);
}

/* Returns the start of the next line. */
static const char *split_line(const char *at, struct line *line)
{
    line->number++;
    line->field_count = 0;
    for (;;) {
        at += strspn(at, " \t,;|\"\x1a");
        size_t size = strcspn(at, " \t,;|\"\x1a#\n");
        if (!size || strncmp(at, "//", 2) == 0)
            break;
        if (line->field_count < MOST_FIELDS)
            line->fields[line->field_count++] = (struct field){at, size};
        at += size;
    }
    at += strcspn(at, "\n");
    return *at ? at + 1 : at;
}

static bool parse_address(struct field field, uint64_t *address)
{
    size_t at = field.size > 2 && strncasecmp(field.text, "0x", 2) == 0 ? 2 : 0;
    for (*address = 0; at < field.size; at++) {
        int digit = tolower((unsigned char)field.text[at]);
        if (!isxdigit(digit) || *address >> 4 * (MOST_DIGITS - 1))
            return false;
        *address = *address << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

/* A mistyped first pair must not pass for a header. */
static bool is_header(const struct line *line)
{
    uint64_t address;
    for (unsigned index = 0; index < line->field_count && index < SIDES; index++)
        if (isdigit((unsigned char)line->fields[index].text[0]) ||
            parse_address(line->fields[index], &address))
            return false;
    return true;
}

static bool names_rewritten_column(struct field field)
{
    static const char *const names[] = {"rewritten", "new", "output", "after"};
    for (unsigned index = 0; index < LENGTH_OF(names); index++)
        if (strncasecmp(field.text, names[index], strlen(names[index])) == 0)
            return true;
    return false;
}

static struct error *parse_pair(const struct line *line, bool is_reversed,
                                struct address_pair *pair)
{
    pair->line = line->number;
    for (unsigned index = 0; index < line->field_count && index < SIDES; index++) {
        struct field field = line->fields[index];
        if (!parse_address(field, &pair->addresses[index ^ is_reversed]))
            return error_new(ERROR_FORMAT, "'%.*s' is not a hexadecimal address",
                             field.size < MOST_QUOTED ? (int)field.size : MOST_QUOTED, field.text);
    }
    /* A name may follow. With a third number, which two are the addresses is not clear. */
    uint64_t third;
    if (line->field_count < SIDES ||
        (line->field_count > SIDES && parse_address(line->fields[SIDES], &third) &&
         isdigit((unsigned char)line->fields[SIDES].text[0])))
        return error_new(ERROR_FORMAT, "it has %s. Give the original address and the rewritten one",
                         line->field_count < SIDES ? "only one address" : "more than two numbers");
    return NULL;
}

struct error *address_map_parse(struct reader text, const char *name, address_map *map)
{
    AUTO_FREE struct buffer plain = {0};
    TRY(reduce_to_bytes(text, &plain));
    struct line line = {0};
    bool is_reversed = false;
    for (const char *at = (const char *)plain.bytes; *at;) {
        at = split_line(at, &line);
        if (!line.field_count)
            continue;
        if (!map->count && is_header(&line)) {
            is_reversed = names_rewritten_column(line.fields[0]);
            continue;
        }
        struct address_pair pair = {0};
        struct error *error = parse_pair(&line, is_reversed, &pair);
        if (error)
            return error_wrap(error, "%s, line %" PRIu32, name, line.number);
        TRY(ARRAY_PUSH(*map, pair));
    }
    if (!map->count)
        return error_new(ERROR_FORMAT,
                         "%s holds no addresses. Give an original and a rewritten one on each line",
                         name);
    return NULL;
}

struct error *map_file_read(const char *path, struct map_file *file)
{
    AUTO_FREE struct buffer text = {0};
    TRY(file_read_at_most(path, MOST_BYTES, &text));
    file->path = path;
    return address_map_parse(reader_of(text.bytes, text.size), path, &file->pairs);
}

struct error *map_file_check(const struct map_file *file, const struct graph *const graphs[SIDES])
{
    ARRAY_FOR(pair, file->pairs) {
        FOR_SIDES(side) {
            uint64_t address = pair->addresses[side];
            if (address < graphs[side]->base || address > graphs[side]->end)
                return error_new(ERROR_FORMAT,
                                 "%s, line %" PRIu32 ": 0x%" PRIx64 " is outside the %s file. "
                                 "Give addresses as objdump prints them, the original one first",
                                 file->path, pair->line, address,
                                 side == BEFORE ? "original" : "rewritten");
        }
    }
    return NULL;
}
