/* Finds a module's lasting mapping in a process, and writes original bytes to it. */
#include "record/bpf/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "process/auxiliary.h"
#include "process/mappings.h"

enum {
    PAGE = 4096,
    CHAIN_MAX_LENGTH = 4096, /* bounds walks through the target's memory */
};

static bool read_auxiliary(pid_t pid, struct auxiliary *auxiliary)
{
    return !error_discard(auxiliary_read(pid, auxiliary)) && auxiliary->entry != 0;
}

static bool peek(int descriptor, uint64_t address, void *bytes, size_t size)
{
    return pread(descriptor, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The dynamic loader's list of objects, which it names in the program's DT_DEBUG entry. */
static uint64_t find_object_list(int descriptor, const struct auxiliary *auxiliary)
{
    uint64_t bias = 0, dynamic = 0;
    Elf64_Phdr header;
    for (uint64_t index = 0; index < auxiliary->header_count; index++) {
        if (!peek(descriptor, auxiliary->headers + index * sizeof(header), &header, sizeof(header)))
            return 0;
        bias = header.p_type == PT_PHDR ? auxiliary->headers - header.p_vaddr : bias;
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
static bool was_loaded_at_start(int descriptor, const struct auxiliary *auxiliary, uint64_t bias)
{
    bool has_seen_module = false;
    struct link_map object;
    uint64_t address = auxiliary->loader_base ? find_object_list(descriptor, auxiliary) : 0;
    for (unsigned length = 0;
         address && length < CHAIN_MAX_LENGTH && peek(descriptor, address, &object, sizeof(object));
         length++, address = (uintptr_t)object.l_next) {
        has_seen_module |= object.l_addr == bias;
        if (object.l_addr == auxiliary->loader_base)
            return has_seen_module;
    }
    return false;
}

static bool find_lasting_mapping(struct memory *memory, const struct auxiliary *auxiliary,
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
        if (is_still || memory->bias + binary->entry == auxiliary->entry ||
            (auxiliary->loader_base && memory->bias == auxiliary->loader_base) ||
            was_loaded_at_start(memory->descriptor, auxiliary, memory->bias))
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
    struct auxiliary before, after;
    if (read_auxiliary(pid, &before))
        memory->descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (memory->descriptor >= 0 &&
        !(find_lasting_mapping(memory, &before, is_still) && read_auxiliary(pid, &after) &&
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
