/* Loads the embedded ELF files. They need no relocation. */
#include "inject/injected.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "inject/placeholder.h"

static const _Alignas(Elf64_Ehdr) uint8_t fork_server[] = {
#include "fork_server.inc"
};

static const _Alignas(Elf64_Ehdr) uint8_t comparison_logger[] = {
#include "comparison_logger.inc"
};

void injected_release(struct injected *injected)
{
    buffer_free(&injected->memory);
}

static struct error *load(const uint8_t *file, const void *settings, size_t settings_size,
                          struct injected *result)
{
    const Elf64_Ehdr *header = (const void *)file;
    const Elf64_Phdr *segments = (const void *)(file + header->e_phoff);
    struct buffer *memory = &result->memory;
    result->entry = header->e_entry;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        size_t growth = segment->p_vaddr + segment->p_memsz - memory->size;
        if (!buffer_reserve(memory, growth))
            return error_no_memory();
        memset(memory->bytes + memory->size, 0, growth);
        memcpy(memory->bytes + segment->p_vaddr, file + segment->p_offset, segment->p_filesz);
        memory->size += growth;
        if (segment->p_flags & PF_X)
            result->code_size = roundup(memory->size, (size_t)getpagesize());
    }
    void *place =
        memmem(memory->bytes, memory->size, &(uint64_t){SETTINGS_PLACEHOLDER}, sizeof(uint64_t));
    if (!place)
        return error_new(ERROR_FORMAT, "injected code was built without room for its settings");
    memcpy(place, settings, settings_size);
    return NULL;
}

struct error *injected_fork_server(const struct fork_settings *settings, struct injected *result)
{
    return load(fork_server, settings, sizeof(*settings), result);
}

struct error *injected_comparison_logger(const struct log_settings *settings,
                                         struct injected *result)
{
    return load(comparison_logger, settings, sizeof(*settings), result);
}
