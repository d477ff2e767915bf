/* Reading an ELF file, checking its headers and finding its segments. */
#include "binary/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <sys/stat.h>

/* No user address reaches this, so sums of addresses and sizes cannot wrap. */
#define ADDRESS_LIMIT (UINT64_MAX - (1 << 20))

static struct error *damaged(const struct binary *binary, const char *what)
{
    return error_new(ERROR_FORMAT, "%s is a damaged ELF file: %s. Rebuild or reinstall it.",
                     binary->path, what);
}

static const char *machine_name(unsigned machine)
{
    switch (machine) {
    case EM_386:
        return "32-bit x86";
    case EM_X86_64:
        return "x32";
    case EM_AARCH64:
        return "AArch64 with 32-bit pointers";
    case EM_ARM:
        return "32-bit Arm";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another architecture";
    }
}

static bool find_architecture(const Elf64_Ehdr *header, uint8_t *architecture)
{
    for (*architecture = 0; *architecture < ARCHITECTURES; ++*architecture)
        if (abis[*architecture].machine == header->e_machine)
            return header->e_ident[EI_CLASS] == ELFCLASS64 &&
                   header->e_ident[EI_DATA] == ELFDATA2LSB;
    return false;
}

/* Judges a file by its first bytes, before the rest is read. */
static struct error *check_header(struct binary *binary, const Elf64_Ehdr *header, size_t size)
{
    const uint8_t *magic = header->e_ident;
    if (size >= 2 && magic[0] == '#' && magic[1] == '!')
        return error_new(ERROR_FORMAT,
                         "%s is a script, not an ELF file. Name its interpreter or a program that "
                         "it runs instead.",
                         binary->path);
    if (size < SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return error_new(ERROR_FORMAT,
                         "%s is not an ELF file. Name a compiled program or shared library.",
                         binary->path);
    if (size < sizeof(*header))
        return damaged(binary, "its header is cut short");
    if (!find_architecture(header, &binary->architecture))
        return error_new(ERROR_UNSUPPORTED,
                         "%s is built for %s. The supported architectures are x86-64 and AArch64.",
                         binary->path, machine_name(header->e_machine));
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_new(ERROR_FORMAT, "%s is %s. Name a linked program or shared library.",
                         binary->path,
                         header->e_type == ET_REL    ? "an object file"
                         : header->e_type == ET_CORE ? "a core dump"
                                                     : "an ELF file of an unknown kind");
    return NULL;
}

static struct error *read_start(int descriptor, const char *path, void *bytes, size_t *size)
{
    size_t done = 0;
    while (done < *size) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(descriptor, (char *)bytes + done, *size - done, (off_t)done));
        if (got < 0)
            return error_errno("cannot read %s", path);
        if (got == 0)
            break;
        done += (size_t)got;
    }
    *size = done;
    return NULL;
}

static struct error *read_contents(struct binary *binary, int descriptor, Elf64_Ehdr *header)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_errno("cannot read %s", binary->path);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_FORMAT,
                         "%s is %s, not an ELF file. Name a compiled program or shared library.",
                         binary->path, S_ISDIR(status.st_mode) ? "a folder" : "a device or pipe");
    size_t size = sizeof(*header);
    TRY(read_start(descriptor, binary->path, header, &size));
    TRY(check_header(binary, header, size));
    binary->size = (size_t)status.st_size;
    if (error_discard(ALLOCATE(binary->bytes, binary->size)))
        return error_wrap(error_no_memory(), "cannot read the %zu MiB of %s", binary->size >> 20,
                          binary->path);
    array_advise_large(binary->bytes, binary->size);
    return read_start(descriptor, binary->path, binary->bytes, &binary->size);
}

static struct error *add_segment(struct binary *binary, const Elf64_Phdr *header)
{
    if (header->p_filesz && binary_file_part(binary, header->p_offset, header->p_filesz).failed)
        return damaged(binary, "a segment lies past its end");
    if (header->p_filesz > header->p_memsz || header->p_vaddr > ADDRESS_LIMIT ||
        header->p_memsz > ADDRESS_LIMIT - header->p_vaddr)
        return damaged(binary, "a segment has an impossible size");
    if (!header->p_memsz)
        return NULL;
    return ARRAY_PUSH(binary->segments, (struct segment){
                                            .address = header->p_vaddr,
                                            .offset = header->p_filesz ? header->p_offset : 0,
                                            .file_size = header->p_filesz,
                                            .memory_size = header->p_memsz,
                                            .is_executable = header->p_flags & PF_X,
                                            .is_writable = header->p_flags & PF_W,
                                        });
}

static void find_build_id(struct identity *identity, struct reader notes, uint64_t alignment)
{
    const uint8_t *start = notes.at;
    while (reader_left(&notes) && !identity->build_id_size) {
        uint32_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        const uint8_t *name = read_bytes(&notes, name_size);
        read_bytes(&notes, -(uint64_t)(notes.at - start) % alignment);
        const uint8_t *contents = read_bytes(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0 && size <= BUILD_ID_MAX_SIZE) {
            memcpy(identity->build_id, contents, size);
            identity->build_id_size = (uint8_t)size;
        }
        read_bytes(&notes, -(uint64_t)(notes.at - start) % alignment);
    }
}

static struct error *use_program_header(struct binary *binary, const Elf64_Phdr *header)
{
    struct reader contents = binary_file_part(binary, header->p_offset, header->p_filesz);
    switch (header->p_type) {
    case PT_LOAD:
        return add_segment(binary, header);
    case PT_INTERP: {
        const char *interpreter = read_string(&contents);
        binary->interpreter = *interpreter ? interpreter : NULL;
        break;
    }
    case PT_NOTE:
        find_build_id(&binary->identity, contents, header->p_align == 8 ? 8 : 4);
        break;
    case PT_DYNAMIC:
        binary->dynamic = (struct extent){header->p_vaddr, header->p_filesz};
        break;
    case PT_GNU_EH_FRAME:
        binary->unwind_index = (struct extent){header->p_vaddr, header->p_filesz};
        break;
    case PT_GNU_RELRO:
        binary->relocated_constants = (struct extent){header->p_vaddr, header->p_memsz};
        break;
    default:
        break;
    }
    return NULL;
}

static int compare_segments(const void *left, const void *right)
{
    return COMPARE(((const struct segment *)left)->address,
                   ((const struct segment *)right)->address);
}

static struct error *read_program_headers(struct binary *binary, const Elf64_Ehdr *header)
{
    struct reader table =
        binary_file_part(binary, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    if (table.failed || header->e_phentsize != sizeof(Elf64_Phdr))
        return damaged(binary, "its program headers are missing or cut short");
    while (reader_left(&table)) {
        Elf64_Phdr entry;
        memcpy(&entry, read_bytes(&table, sizeof(entry)), sizeof(entry));
        TRY(use_program_header(binary, &entry));
    }
    if (!binary->segments.count)
        return damaged(binary, "it loads nothing");
    ARRAY_SORT(binary->segments, compare_segments);

    /* Segments may share a page of the file, but not so much that the work outgrows the file. */
    uint64_t end = 0, loaded = 0;
    ARRAY_FOR(segment, binary->segments) {
        loaded += segment->file_size;
        if (segment->address < end || loaded / 4 > binary->size)
            return damaged(binary, "its segments overlap");
        end = segment->address + segment->file_size;
    }
    return NULL;
}

struct error *binary_open_descriptor(int descriptor, const char *path, struct binary **result)
{
    AUTO(binary) binary = NULL;
    TRY(ALLOCATE(binary, 1));
    binary->path = strdup(path);
    if (!binary->path)
        return error_no_memory();
    Elf64_Ehdr header = {0};
    TRY(read_contents(binary, descriptor, &header));
    TRY(read_program_headers(binary, &header));
    binary->entry = header.e_entry;
    binary->is_position_independent = header.e_type == ET_DYN;
    TRY(identity_hash_contents(binary, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr),
                               binary->identity.content_hash));

    /* The kernel ignores section headers, so a file whose table is damaged still runs. */
    elf_version(EV_CURRENT);
    binary->elf = elf_memory((char *)binary->bytes, binary->size);
    *result = TAKE(binary);
    return NULL;
}

struct error *binary_open(const char *path, struct binary **result)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_errno("cannot open %s", path);
    return binary_open_descriptor(descriptor, path, result);
}

struct error *binary_check_native(const struct binary *binary)
{
    if (binary->architecture == HOST_ARCHITECTURE)
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "%s is built for %s, and this machine is %s. Record it on a machine of its "
                     "own kind; the recording opens on any.",
                     binary->path, binary_abi(binary)->name, abis[HOST_ARCHITECTURE].name);
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    elf_end(binary->elf);
    free(binary->segments.items);
    free(binary->bytes);
    free(binary->path);
    free(binary);
}

const struct segment *binary_segment_at(const struct binary *binary, uint64_t address)
{
    uint32_t count = ARRAY_COUNT_UP_TO(binary->segments, address, address);
    const struct segment *segment = count ? &binary->segments.items[count - 1] : NULL;
    return segment && address - segment->address < segment->file_size ? segment : NULL;
}

const uint8_t *binary_bytes_at(const struct binary *binary, uint64_t address, size_t *available)
{
    const struct segment *segment = binary_segment_at(binary, address);
    *available = segment ? segment->file_size - (address - segment->address) : 0;
    return segment ? binary->bytes + segment->offset + (address - segment->address) : NULL;
}

struct reader binary_reader_at(const struct binary *binary, uint64_t address)
{
    size_t available;
    const uint8_t *bytes = binary_bytes_at(binary, address, &available);
    struct reader reader = reader_of(bytes, available);
    reader.failed = !bytes;
    return reader;
}

struct reader binary_file_part(const struct binary *binary, uint64_t offset, uint64_t size)
{
    struct reader file = reader_of(binary->bytes, binary->size);
    read_bytes(&file, offset);
    return read_part(&file, size);
}

bool binary_loads(const struct binary *binary, uint64_t address)
{
    uint32_t count = ARRAY_COUNT_UP_TO(binary->segments, address, address);
    const struct segment *segment = count ? &binary->segments.items[count - 1] : NULL;
    return segment && address - segment->address <= segment->memory_size;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    const struct segment *segment = binary_segment_at(binary, address);
    if (segment)
        *offset = segment->offset + (address - segment->address);
    return segment != NULL;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct segment *found = NULL;
    ARRAY_FOR(segment, binary->segments)
        if (offset - segment->offset < segment->file_size &&
            (!found || (segment->is_executable && !found->is_executable)))
            found = segment;
    if (found)
        *address = found->address + (offset - found->offset);
    return found != NULL;
}
