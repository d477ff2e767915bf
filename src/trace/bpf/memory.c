/* Finds a module's lasting mapping in a process, and writes original bytes to it. */
#include "trace/bpf/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/reader.h"
#include "trace/mappings.h"

enum {
    PAGE = 4096,
    CHAIN_MAX_LENGTH = 4096, /* bounds walks through the target's memory */
};

/* The auxiliary vector, which also tells one program in a process from the next. */
struct startup {
    uint64_t headers, header_count, entry, loader_base, random, name;
};

static bool read_startup(pid_t pid, struct startup *startup)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
    AUTO_FREE struct buffer vector = {0};
    *startup = (struct startup){0};
    if (error_discard(file_read(path, &vector)))
        return false;
    for (struct reader reader = reader_of(vector.bytes, vector.size); reader_left(&reader);) {
        uint64_t type = read_u64(&reader), value = read_u64(&reader);
        startup->headers = type == AT_PHDR ? value : startup->headers;
        startup->header_count = type == AT_PHNUM ? value : startup->header_count;
        startup->entry = type == AT_ENTRY ? value : startup->entry;
        startup->loader_base = type == AT_BASE ? value : startup->loader_base;
        startup->random = type == AT_RANDOM ? value : startup->random;
        startup->name = type == AT_EXECFN ? value : startup->name;
    }
    return startup->entry != 0;
}

static bool peek(int descriptor, uint64_t address, void *bytes, size_t size)
{
    return pread(descriptor, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The dynamic loader's list of objects, which it names in the program's DT_DEBUG entry. */
static uint64_t find_object_list(int descriptor, const struct startup *startup)
{
    uint64_t bias = 0, dynamic = 0;
    Elf64_Phdr header;
    for (uint64_t index = 0; index < startup->header_count; index++) {
        if (!peek(descriptor, startup->headers + index * sizeof(header), &header, sizeof(header)))
            return 0;
        bias = header.p_type == PT_PHDR ? startup->headers - header.p_vaddr : bias;
        dynamic = header.p_type == PT_DYNAMIC ? header.p_vaddr : dynamic;
    }
    Elf64_Dyn entry = {.d_tag = DT_NULL};
    for (uint64_t index = 0; dynamic && index < CHAIN_MAX_LENGTH && entry.d_tag != DT_DEBUG;
         index++)
        if (!peek(descriptor, bias + dynamic + index * sizeof(entry), &entry, sizeof(entry)) ||
            entry.d_tag == DT_NULL)
            return 0;
    struct r_debug debug;
    bool has_list =
        entry.d_tag == DT_DEBUG && peek(descriptor, entry.d_un.d_ptr, &debug, sizeof(debug));
    return has_list ? (uintptr_t)debug.r_map : 0;
}

/* dlopen() appends to the list, so whatever precedes the loader itself was loaded at start. */
static bool was_loaded_at_start(int descriptor, const struct startup *startup, uint64_t bias)
{
    bool has_seen_module = false;
    struct link_map object;
    uint64_t address = startup->loader_base ? find_object_list(descriptor, startup) : 0;
    for (unsigned length = 0;
         address && length < CHAIN_MAX_LENGTH && peek(descriptor, address, &object, sizeof(object));
         length++, address = (uintptr_t)object.l_next) {
        has_seen_module |= object.l_addr == bias;
        if (object.l_addr == startup->loader_base)
            return has_seen_module;
    }
    return false;
}

static bool find_lasting_mapping(struct memory *memory, const struct startup *startup,
                                 bool is_still)
{
    const struct binary *binary = memory->probes->module->binary;
    CLEANUP(mappings_free) struct mappings mappings = {0};
    if (error_discard(mappings_read(memory->pid, &mappings)))
        return false;
    ARRAY_FOR(mapping, mappings.list) {
        if (!mapping->is_executable ||
            !probes_are_in(memory->probes, mapping->device, mapping->inode, mapping->path) ||
            !mapping_bias(mapping, binary, &memory->bias))
            continue;
        if (is_still || memory->bias + binary->entry == startup->entry ||
            (startup->loader_base && memory->bias == startup->loader_base) ||
            was_loaded_at_start(memory->descriptor, startup, memory->bias))
            return true;
    }
    return false;
}

void memory_open(struct memory *memory, const struct probes *probes, pid_t pid, bool is_still)
{
    *memory = (struct memory){.probes = probes, .pid = pid, .descriptor = -1};
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    /* If no exec came between the two reads, the descriptor and the maps are of one program. */
    struct startup before, after;
    if (read_startup(pid, &before))
        memory->descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (memory->descriptor >= 0 &&
        !(find_lasting_mapping(memory, &before, is_still) && read_startup(pid, &after) &&
          memcmp(&before, &after, sizeof(before)) == 0))
        close_descriptor(&memory->descriptor);
}

void memory_close(struct memory *memory)
{
    if (memory->probes)
        close_descriptor(&memory->descriptor);
    memory->probes = NULL;
}

static uint64_t address_of(const struct memory *memory, uint32_t site)
{
    return memory->probes->module->plan->sites.items[site].address + memory->bias;
}

static uint8_t original_byte(const struct memory *memory, uint32_t site)
{
    return memory->probes->module->binary->bytes[probes_offset_of(memory->probes, site)];
}

enum restoration memory_restore(const struct memory *memory, uint32_t site)
{
    uint8_t byte;
    if (memory->descriptor < 0 || !peek(memory->descriptor, address_of(memory, site), &byte, 1))
        return RESTORE_IMPOSSIBLE;
    if (byte != INT3)
        return RESTORE_NEEDLESS;
    byte = original_byte(memory, site);
    return pwrite(memory->descriptor, &byte, 1, (off_t)address_of(memory, site)) == 1
               ? RESTORE_DONE
               : RESTORE_IMPOSSIBLE;
}

bool memory_rearm(const struct memory *memory, uint32_t site)
{
    uint8_t byte = INT3;
    return pwrite(memory->descriptor, &byte, 1, (off_t)address_of(memory, site)) == 1;
}

void memory_restore_all(const struct memory *memory)
{
    uint32_t site_count = memory->probes->module->plan->sites.count;
    uint8_t page[PAGE];
    for (uint32_t site = 0; site < site_count;) {
        uint64_t start = address_of(memory, site) / PAGE * PAGE;
        if (memory->descriptor < 0 || !peek(memory->descriptor, start, page, PAGE))
            return;
        for (; site < site_count && address_of(memory, site) - start < PAGE; site++)
            if (page[address_of(memory, site) - start] == INT3)
                page[address_of(memory, site) - start] = original_byte(memory, site);
        if (pwrite(memory->descriptor, page, PAGE, (off_t)start) != PAGE)
            return;
    }
}
