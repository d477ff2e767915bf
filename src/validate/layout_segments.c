/* Builds the program headers of a layout copy: the original's, in the rewritten file's order. */
#include <elf.h>
#include <sys/param.h>

#include "arch/machine.h"
#include "validate/layout_copy.h"

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_ALIGNMENT = 1 << 24,
    LARGEST_SEGMENT = 1 << 30,
};

typedef ARRAY(Elf64_Phdr) header_array;

struct header_tables {
    header_array of[SIDES], merged;
    uint64_t end; /* of the original in memory */
};

static void header_tables_free(struct header_tables *tables)
{
    FOR_SIDES(side)
        ARRAY_FREE(tables->of[side]);
    ARRAY_FREE(tables->merged);
}

static Elf64_Ehdr file_header(const struct binary *binary)
{
    Elf64_Ehdr header;
    memcpy(&header, binary->bytes, sizeof(header));
    return header;
}

/* binary_open() has checked that the table is in the file. */
static struct error *read_headers(const struct binary *binary, header_array *headers)
{
    Elf64_Ehdr header = file_header(binary);
    TRY(ARRAY_RESERVE(*headers, header.e_phnum));
    memcpy(headers->items, binary->bytes + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    headers->count = header.e_phnum;
    return NULL;
}

static bool is_added(const struct header_tables *tables, const Elf64_Phdr *header)
{
    return header->p_type == PT_LOAD && header->p_vaddr >= roundup(tables->end, SMALLEST_PAGE) &&
           header->p_vaddr - tables->end <= LARGEST_SEGMENT &&
           header->p_filesz <= LARGEST_SEGMENT && header->p_align <= LARGEST_ALIGNMENT;
}

static bool take_header(header_array *headers, uint32_t type, Elf64_Phdr *taken)
{
    ARRAY_FOR(header, *headers) {
        if (header->p_type == type) {
            *taken = *header;
            header->p_type = PT_NULL;
            return true;
        }
    }
    return false;
}

/* Leaves `merged` empty unless every header that the original needs has a place in it. */
static struct error *merge_headers(struct header_tables *tables, bool *are_alike)
{
    bool fits = *are_alike = true;
    ARRAY_FOR(theirs, tables->of[AFTER]) {
        Elf64_Phdr header = *theirs;
        if (!is_added(tables, theirs) &&
            !take_header(&tables->of[BEFORE], theirs->p_type, &header)) {
            fits &= theirs->p_type != PT_LOAD;
            header.p_type = theirs->p_type == PT_PHDR ? PT_PHDR : PT_NULL;
        }
        if (header.p_type == PT_LOAD)
            *are_alike &= header.p_vaddr == theirs->p_vaddr && header.p_align == theirs->p_align &&
                          (header.p_memsz == theirs->p_memsz || header.p_flags & PF_X);
        TRY(ARRAY_PUSH(tables->merged, header));
    }
    ARRAY_FOR(left, tables->of[BEFORE])
        fits &= left->p_type == PT_NULL || left->p_type == PT_NOTE || left->p_type == PT_GNU_STACK;
    *are_alike &= fits;
    tables->merged.count = fits ? tables->merged.count : 0;
    return NULL;
}

static struct error *fill_up_to(struct buffer *image, uint64_t size, uint8_t byte)
{
    uint8_t piece[SMALLEST_PAGE];
    memset(piece, byte, sizeof(piece));
    while (image->size < size && !image->failed)
        put_bytes(image, piece, MIN(sizeof(piece), size - image->size));
    return buffer_check(image);
}

/* Kernels before 5.18 find the headers only if their segment keeps its offset, as it does if it
 * can. */
static struct error *append_segment(struct buffer *image, Elf64_Phdr *header)
{
    uint64_t alignment = MAX(header->p_align, SMALLEST_PAGE);
    uint64_t start = roundup(image->size, SMALLEST_PAGE);
    if (header->p_offset < start || header->p_offset - start > LARGEST_ALIGNMENT)
        header->p_offset = start + (header->p_vaddr - start) % alignment;
    TRY(fill_up_to(image, header->p_offset, 0));
    return fill_up_to(image, header->p_offset + header->p_filesz,
                      header->p_flags & PF_X ? BREAKPOINT_BYTE : 0);
}

/* The table goes where the rewritten file has its own: in an added segment, or in the old place. */
static void write_table(const struct binary *const binaries[SIDES], header_array *headers,
                        const segment_array *added, struct buffer *image, bool *are_alike)
{
    Elf64_Ehdr file = file_header(binaries[BEFORE]);
    uint64_t size = headers->count * sizeof(Elf64_Phdr), address = 0;
    bool has_room = headers->count <= file.e_phnum;
    binary_address_of(binaries[AFTER], file_header(binaries[AFTER]).e_phoff, &address);
    ARRAY_FOR(segment, *added) {
        if (address < segment->address || address + size > segment->address + segment->file_size)
            continue;
        file.e_phoff = segment->offset + (address - segment->address);
        has_room = true;
        ARRAY_FOR(header, *headers)
            if (header->p_type == PT_PHDR)
                *header =
                    (Elf64_Phdr){PT_PHDR, PF_R, file.e_phoff, address, address, size, size, 8};
    }
    *are_alike &= has_room;
    if (!has_room)
        return;
    file.e_phnum = (uint16_t)headers->count;
    memcpy(image->bytes + file.e_phoff, headers->items, size);
    memcpy(image->bytes, &file, sizeof(file));
}

struct error *layout_add_segments(const struct binary *const binaries[SIDES], struct buffer *image,
                                  bool *are_alike, segment_array *added)
{
    CLEANUP(header_tables_free) struct header_tables tables = {0};
    FOR_SIDES(side)
        TRY(read_headers(binaries[side], &tables.of[side]));
    ARRAY_FOR(segment, binaries[BEFORE]->segments)
        tables.end = MAX(tables.end, segment->address + segment->memory_size);
    TRY(merge_headers(&tables, are_alike));
    ARRAY_FOR(header, tables.merged) {
        if (!is_added(&tables, header))
            continue;
        TRY(append_segment(image, header));
        TRY(ARRAY_PUSH(*added, (struct segment){header->p_vaddr, header->p_offset, header->p_filesz,
                                                header->p_memsz, header->p_flags & PF_X,
                                                header->p_flags & PF_W}));
    }
    if (!added->count)
        return NULL;
    write_table(binaries, &tables.merged, added, image, are_alike);
    if (memcmp(image->bytes, binaries[BEFORE]->bytes, binaries[BEFORE]->size) == 0)
        added->count = 0;
    return NULL;
}
