/* Parses .note.bolt_bat: a table of hot parts and one of cold parts, all delta-encoded. */
#include "binary/bolt_map.h"

#include <gelf.h>

#include "binary/debug_file.h"

enum {
    NOTE_TYPE = 1,
    HASH_SIZE = 8,
};

struct parser {
    struct reader in;
    struct bolt_map *map;
    uint64_t address; /* runs through all functions and entries */
};

bool bolt_map_find(const struct binary *binary, struct reader *note)
{
    Elf_Scn *section = binary->elf ? debug_section(binary->elf, ".note.bolt_bat") : NULL;
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    *note = binary_file_part(binary, header.sh_offset, header.sh_size);
    return true;
}

/* Each of the things counted takes a byte or more. */
static uint64_t read_count(struct reader *in)
{
    uint64_t count = read_uleb(in);
    if (count > reader_left(in))
        reader_fail(in);
    return in->failed ? 0 : count;
}

/* The leading entries that lie `skew` bytes further on in the input have only a branch bit. */
static struct error *parse_entries(struct parser *parser, uint32_t function, uint64_t skew)
{
    struct reader *in = &parser->in;
    uint64_t start = parser->address, count = read_count(in), leading = read_count(in);
    const uint8_t *branch_bits = read_bytes(in, (leading + 7) / 8);
    if (leading > count)
        reader_fail(in);
    uint64_t input = 0; /* twice the offset, plus one for a branch */
    for (uint64_t index = 0; index < count && !in->failed; index++) {
        parser->address += read_uleb(in);
        if (index < leading)
            input =
                2 * (parser->address - start + skew) + (branch_bits[index / 8] >> index % 8 & 1);
        else
            input += (uint64_t)read_sleb(in);
        if (input & 1)
            continue;
        read_bytes(in, HASH_SIZE);
        read_uleb(in); /* the block's index */
        TRY(ARRAY_PUSH(parser->map->blocks,
                       (struct bolt_block){parser->address, (uint32_t)input / 2, function}));
    }
    return NULL;
}

static struct error *parse_hot_parts(struct parser *parser)
{
    struct reader *in = &parser->in;
    for (uint64_t left = read_count(in); left && !in->failed; left--) {
        parser->address += read_uleb(in);
        TRY(ARRAY_PUSH(parser->map->functions, parser->address));
        read_bytes(in, HASH_SIZE);
        read_uleb(in); /* the number of blocks */
        uint64_t further_entries = read_count(in);
        TRY(parse_entries(parser, parser->map->functions.count - 1, 0));
        while (further_entries--)
            read_uleb(in);
    }
    return NULL;
}

static struct error *parse_cold_parts(struct parser *parser)
{
    struct reader *in = &parser->in;
    uint64_t function = 0;
    for (uint64_t left = read_count(in); left && !in->failed; left--) {
        parser->address += read_uleb(in);
        function += read_uleb(in);
        if (function >= parser->map->functions.count)
            reader_fail(in);
        TRY(parse_entries(parser, (uint32_t)function, read_uleb(in)));
    }
    return NULL;
}

struct error *bolt_map_parse(struct reader note, struct bolt_map *map)
{
    uint64_t name_size = read_u32(&note), size = read_u32(&note), type = read_u32(&note);
    struct reader name = read_part(&note, (name_size + 3) & ~3ULL);
    struct parser parser = {.in = read_part(&note, size), .map = map};
    if (type != NOTE_TYPE || strcmp(read_string(&name), "BOLT") != 0)
        reader_fail(&parser.in);
    TRY(parse_hot_parts(&parser));
    TRY(parse_cold_parts(&parser));
    if (parser.in.failed || reader_left(&parser.in))
        return error_new(ERROR_FORMAT, "its address map is damaged or not that of BOLT 19");
    return NULL;
}

void bolt_map_free(struct bolt_map *map)
{
    ARRAY_FREE(map->functions);
    ARRAY_FREE(map->blocks);
}
