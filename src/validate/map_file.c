/* Reads the text file of address pairs, however an editor or a spreadsheet saved it. */
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/file.h"
#include "validate/address_map.h"

enum {
    FEWEST_MISSES = 4, /* that tell against a map */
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

/* As a header orders them. */
struct columns {
    bool has_name_first, is_reversed;
};

/* Only ASCII matters, so this reads UTF-8, UTF-16 and the rest alike. Lines then end in LF. */
static struct error *reduce_to_ascii(struct reader text, struct buffer *plain)
{
    for (uint8_t previous = 0; reader_left(&text);) {
        uint8_t byte = read_u8(&text);
        if (byte && (byte != '\n' || previous != '\r'))
            put_unsigned(plain, byte == '\r' ? '\n' : byte > 0x7f ? ' ' : byte, 1);
        previous = byte ?: previous;
    }
    put_unsigned(plain, 0, 1);
    return buffer_check(plain);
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

/* A name that comes first may have several words. Then the first two addresses after it count. */
static void add_field(struct line *line, struct field field, unsigned index, bool has_name_first)
{
    uint64_t address;
    if (has_name_first && line->field_count == SIDES) {
        if (index > SIDES && parse_address(line->fields[0], &address) &&
            parse_address(line->fields[1], &address))
            return;
        line->fields[0] = line->fields[--line->field_count];
    }
    if (line->field_count < MOST_FIELDS)
        line->fields[line->field_count++] = field;
}

/* Returns the start of the next line. */
static const char *split_line(const char *at, bool has_name_first, struct line *line)
{
    line->number++;
    line->field_count = 0;
    for (unsigned index = 0;; index++) {
        at += strspn(at, " \t,;|\"\x1a");
        size_t size = strcspn(at, " \t,;|\"\x1a#\n");
        if (!size || strncmp(at, "//", 2) == 0)
            break;
        add_field(line, (struct field){at, size}, index, has_name_first);
        at += size;
    }
    at += strcspn(at, "\n");
    return *at ? at + 1 : at;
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

static bool starts_with_any(struct field field, const char *const *words)
{
    for (; *words; words++)
        if (strncasecmp(field.text, *words, strlen(*words)) == 0)
            return true;
    return false;
}

static struct columns read_header(const struct line *line)
{
    static const char *const names[] = {"name", "func", "sym", "label", NULL};
    static const char *const rewritten[] = {"rewritten", "new", "output", "after", NULL};
    /* "Function name" is two fields. */
    for (unsigned index = 0; index < line->field_count; index++)
        if (!starts_with_any(line->fields[index], names))
            return (struct columns){index > 0, starts_with_any(line->fields[index], rewritten)};
    return (struct columns){0};
}

static struct error *parse_pair(const struct line *line, bool is_reversed,
                                struct address_pair *pair)
{
    pair->line = line->number;
    for (unsigned index = 0; index < line->field_count && index < SIDES; index++) {
        struct field field = line->fields[index];
        if (!parse_address(field, &pair->addresses[index ^ is_reversed]))
            return error_new(
                ERROR_FORMAT, "'%.*s' is not a hexadecimal address%s",
                field.size < MOST_QUOTED ? (int)field.size : MOST_QUOTED, field.text,
                index == 0 && line->field_count > SIDES
                    ? ". If names come first, start the file with the line: name original rewritten"
                    : "");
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
    TRY(reduce_to_ascii(text, &plain));
    struct line line = {0};
    struct columns columns = {0};
    for (const char *at = (const char *)plain.bytes; *at;) {
        at = split_line(at, columns.has_name_first, &line);
        if (!line.field_count)
            continue;
        if (!map->count && is_header(&line)) {
            columns = read_header(&line);
            continue;
        }
        struct address_pair pair = {0};
        struct error *error = parse_pair(&line, columns.is_reversed, &pair);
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

/* A function that was inlined may start anywhere, but most still start a block. */
static struct error *check_starts(const struct map_file *file,
                                  const struct graph *const graphs[SIDES])
{
    uint32_t functions = 0, misses = 0, line = 0;
    ARRAY_FOR(pair, file->pairs) {
        uint32_t block = graph_block_at(graphs[BEFORE], pair->addresses[BEFORE]);
        if (block == NO_ID || !(graphs[BEFORE]->blocks.items[block].flags & BLOCK_ENTRY))
            continue;
        functions++;
        if (graph_block_at(graphs[AFTER], pair->addresses[AFTER]) == NO_ID && !misses++)
            line = pair->line;
    }
    return misses < FEWEST_MISSES || 2 * misses <= functions
               ? NULL
               : error_new(ERROR_FORMAT,
                           "%s seems to be for another build: it puts %" PRIu32 " of %" PRIu32
                           " functions where no block of the rewritten file starts, first in line "
                           "%" PRIu32,
                           file->path, misses, functions, line);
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
    return check_starts(file, graphs);
}
