/* Each unpacked section goes to the end of the copy, and its header is pointed there. */
#include "binary/zstd_sections.h"

#include <gelf.h>
#include <string.h>
#include <zstd.h>

#include "base/reader.h"

enum {
    COMPRESSION_ZSTD = 2,
    /* Real DWARF shrinks to a third or a tenth: more than this is a decompression bomb. */
    MOST_GROWTH = 200,
};

/* Gives the section's header, and the compressed bytes with their plain size. */
static bool read_packed(Elf_Scn *section, Elf64_Shdr *header, struct reader *packed, uint64_t *size)
{
    if (!gelf_getshdr(section, header) || !(header->sh_flags & SHF_COMPRESSED))
        return false;
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return false;
    *packed = reader_of(data->d_buf, data->d_size);
    uint32_t kind = (uint32_t)read_u64(packed); /* and a reserved word */
    *size = read_u64(packed);
    read_u64(packed); /* the alignment */
    return !packed->failed && kind == COMPRESSION_ZSTD;
}

bool zstd_sections_exist(Elf *elf)
{
    Elf64_Shdr header;
    struct reader packed;
    uint64_t size;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (read_packed(section, &header, &packed, &size))
            return true;
    return false;
}

struct error *zstd_sections_unpack(Elf *elf, struct buffer *image)
{
    size_t file_size = 0;
    GElf_Ehdr file;
    const char *bytes = elf_rawfile(elf, &file_size);
    if (!bytes || !gelf_getehdr(elf, &file) || file.e_shoff > file_size)
        return NULL;
    put_bytes(image, bytes, file_size);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf64_Shdr header;
        struct reader packed;
        uint64_t size, place = file.e_shoff + elf_ndxscn(section) * sizeof(header);
        if (!read_packed(section, &header, &packed, &size) || place + sizeof(header) > file_size ||
            size / MOST_GROWTH > file_size || (image->size + size) / MOST_GROWTH > file_size)
            continue;
        uint8_t *room = buffer_reserve(image, size);
        if (!room || ZSTD_decompress(room, size, packed.at, reader_left(&packed)) != size)
            continue;
        header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        header.sh_offset = image->size;
        header.sh_size = size;
        header.sh_addralign = 1;
        memcpy(image->bytes + place, &header, sizeof(header));
        image->size += size;
    }
    return buffer_check(image);
}
