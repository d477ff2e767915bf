/* Parsing .eh_frame and the language-specific data of C++ and Rust. */
#include "binary/unwind.h"

#include <dwarf.h>

#include "binary/sections.h"

/* A reader that knows the address of its bytes, which relative pointers need. */
struct cursor {
    struct reader reader;
    uint64_t end_address;
};

/* What the frames that share a common entry (CIE) need from it. */
struct common {
    uint64_t address;
    uint8_t pointer_encoding, exception_encoding;
    bool is_valid, has_extra_data, is_signal_return, moves_stack;
};

struct parser {
    const struct binary *binary;
    struct unwind_tables *tables;
    struct common common;    /* the last one used */
    uint64_t exception_room; /* bounds the work when frames share one exception table */
};

static struct cursor cursor_at(const struct binary *binary, uint64_t address)
{
    struct reader reader = binary_reader_at(binary, address);
    return (struct cursor){reader, address + reader_left(&reader)};
}

static uint64_t address_of(const struct cursor *cursor)
{
    return cursor->end_address - reader_left(&cursor->reader);
}

static struct cursor read_subcursor(struct cursor *cursor, uint64_t size)
{
    struct reader part = read_part(&cursor->reader, size);
    return (struct cursor){part, address_of(cursor)};
}

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return read_u64(reader);
    case DW_EH_PE_uleb128:
        return read_uleb(reader);
    case DW_EH_PE_udata2:
        return read_u16(reader);
    case DW_EH_PE_udata4:
        return read_u32(reader);
    case DW_EH_PE_sleb128:
        return (uint64_t)read_sleb(reader);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_u16(reader);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_u32(reader);
    default:
        reader_fail(reader);
        return 0;
    }
}

static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t here = address_of(cursor), value = read_number(&cursor->reader, encoding);
    return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

static struct cursor read_record(struct cursor *cursor)
{
    uint64_t size = read_u32(&cursor->reader);
    return read_subcursor(cursor, size == UINT32_MAX ? read_u64(&cursor->reader) : size);
}

/* Whether the rules for the first instruction put the frame elsewhere than a call does. */
static bool moves_stack(const struct abi *abi, struct reader rules)
{
    uint64_t base = abi->entry_frame_register, offset = abi->entry_frame_offset;
    for (unsigned count = 0; count < 32 && reader_left(&rules); count++) {
        uint8_t operation = read_u8(&rules);
        if (operation == DW_CFA_def_cfa_expression)
            return true;
        if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_register)
            base = read_uleb(&rules);
        if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
            offset = read_uleb(&rules);
        else if ((operation & 0xc0) == DW_CFA_offset)
            read_uleb(&rules);
        else if (operation != DW_CFA_nop && operation != DW_CFA_def_cfa_register)
            break;
    }
    return base != abi->entry_frame_register || offset != abi->entry_frame_offset;
}

static void read_augmentation(const char *letters, struct cursor data, struct common *common)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = read_u8(&data.reader);
        else if (*letters == 'L')
            common->exception_encoding = read_u8(&data.reader);
        else if (*letters == 'P')
            read_pointer(&data, read_u8(&data.reader));
        else if (*letters == 'S')
            common->is_signal_return = true;
        else if (*letters != 'B' && *letters != 'G') /* Arm's second key, and its tagged stack */
            break;
    }
}

static struct common read_common(const struct binary *binary, uint64_t address)
{
    struct common common = {address, DW_EH_PE_absptr, DW_EH_PE_omit, .is_valid = false};
    struct cursor rest = cursor_at(binary, address), record = read_record(&rest);
    uint32_t id = read_u32(&record.reader);
    uint8_t version = read_u8(&record.reader);
    if (id != 0 || (version != 1 && version != 3) || reader_left(&record.reader) > 4096)
        return common;
    const char *letters = read_string(&record.reader);
    read_uleb(&record.reader); /* code alignment */
    read_sleb(&record.reader); /* data alignment */
    read_uleb(&record.reader); /* return address register */
    common.has_extra_data = letters[0] == 'z';
    if (common.has_extra_data)
        read_augmentation(letters + 1, read_subcursor(&record, read_uleb(&record.reader)), &common);
    common.is_valid = !record.reader.failed && (common.has_extra_data || !letters[0]);
    common.moves_stack = moves_stack(binary_abi(binary), record.reader);
    return common;
}

static struct error *add_call_sites(struct parser *parser, const struct frame *frame,
                                    uint64_t address)
{
    struct cursor header = cursor_at(parser->binary, address);
    uint8_t base_encoding = read_u8(&header.reader);
    uint64_t base =
        base_encoding == DW_EH_PE_omit ? frame->address : read_pointer(&header, base_encoding);
    if (read_u8(&header.reader) != DW_EH_PE_omit)
        read_uleb(&header.reader); /* where the types are */
    uint8_t encoding = read_u8(&header.reader);
    struct reader table = read_part(&header.reader, read_uleb(&header.reader));
    for (uint64_t covered = 0; reader_left(&table) && parser->exception_room;) {
        parser->exception_room--;
        uint64_t start = read_number(&table, encoding), size = read_number(&table, encoding);
        uint64_t pad = read_number(&table, encoding);
        read_uleb(&table); /* the action */
        /* Where clang splits a function, one part's table runs on into the header of the next. */
        if (table.failed || start < covered || start > frame->size || size > frame->size - start)
            break;
        covered = start + size;
        if (pad && size)
            TRY(ARRAY_PUSH(parser->tables->call_sites,
                           (struct call_site){frame->address + start, size, base + pad}));
    }
    return NULL;
}

static struct error *add_record(struct parser *parser, struct cursor record)
{
    uint64_t here = address_of(&record);
    uint32_t distance = read_u32(&record.reader);
    if (!distance)
        return NULL;
    /* BOLT lets frames refer forwards, so the distance is signed. */
    uint64_t common_address = here - (uint64_t)(int64_t)(int32_t)distance;
    if (parser->common.address != common_address)
        parser->common = read_common(parser->binary, common_address);
    const struct common *common = &parser->common;
    struct frame frame = {.is_signal_return = common->is_signal_return};
    frame.address = read_pointer(&record, common->pointer_encoding);
    frame.size = read_number(&record.reader, common->pointer_encoding);
    struct cursor extra =
        read_subcursor(&record, common->has_extra_data ? read_uleb(&record.reader) : 0);
    if (!common->is_valid || record.reader.failed || !frame.address || !frame.size)
        return NULL;
    frame.starts_inside =
        common->moves_stack || moves_stack(binary_abi(parser->binary), record.reader);
    TRY(ARRAY_PUSH(parser->tables->frames, frame));
    uint64_t exceptions = read_pointer(&extra, common->exception_encoding);
    return exceptions ? add_call_sites(parser, &frame, exceptions) : NULL;
}

static struct error *add_records(struct parser *parser, struct cursor records)
{
    while (reader_left(&records.reader)) {
        struct cursor record = read_record(&records);
        if (!reader_left(&record.reader))
            break;
        TRY(add_record(parser, record));
    }
    return NULL;
}

/* The search table of .eh_frame_hdr is what the unwinder uses, so it lists just the live frames. */
static struct error *add_indexed_records(struct parser *parser)
{
    uint64_t base = parser->binary->unwind_index.address;
    struct cursor index = cursor_at(parser->binary, base);
    uint8_t version = read_u8(&index.reader), start_encoding = read_u8(&index.reader);
    uint8_t count_encoding = read_u8(&index.reader), table_encoding = read_u8(&index.reader);
    uint64_t start = read_pointer(&index, start_encoding);
    uint64_t count = read_pointer(&index, count_encoding);
    if (version != 1 || index.reader.failed)
        return NULL;
    if (table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return add_records(parser, cursor_at(parser->binary, start));
    for (; count && reader_left(&index.reader) >= 8; count--) {
        read_u32(&index.reader);
        struct cursor rest =
            cursor_at(parser->binary, base + read_number(&index.reader, table_encoding));
        TRY(add_record(parser, read_record(&rest)));
    }
    return NULL;
}

/* A static program has no index. Without section headers, its first common entry gives it away. */
static struct cursor find_records(const struct binary *binary)
{
    static const char signature[] = "\0\0\0\0\1zR\0\1\x78\x10\1";
    struct extent section = section_named(binary, ".eh_frame");
    struct cursor rest = cursor_at(binary, section.address);
    if (section.size || section_named(binary, ".text").size)
        return read_subcursor(&rest, section.size);
    ARRAY_FOR(segment, binary->segments) {
        const uint8_t *bytes = binary->bytes + segment->offset;
        const uint8_t *found = memmem(bytes, segment->file_size, signature, sizeof(signature) - 1);
        if (found && found - bytes >= 4)
            return cursor_at(binary, segment->address + (uint64_t)(found - bytes) - 4);
    }
    return (struct cursor){0};
}

static int compare_call_sites(const void *left_item, const void *right_item)
{
    const struct call_site *left = left_item, *right = right_item;
    return COMPARE(left->address, right->address) ?: COMPARE(left->landing_pad, right->landing_pad);
}

struct error *unwind_tables_read(const struct binary *binary, struct unwind_tables *tables)
{
    struct parser parser = {binary, tables, .exception_room = binary->size / 4};
    if (binary->unwind_index.size)
        TRY(add_indexed_records(&parser));
    if (!tables->frames.count)
        TRY(add_records(&parser, find_records(binary)));
    ARRAY_SORT(tables->call_sites, compare_call_sites);
    return NULL;
}

void unwind_tables_free(struct unwind_tables *tables)
{
    ARRAY_FREE(tables->frames);
    ARRAY_FREE(tables->call_sites);
}
