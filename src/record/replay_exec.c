/* Replays what a new program finds: its auxiliary vector, and where its memory will come from. */
#include <elf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/personality.h>
#include <sys/syscall.h>

#include "process/mappings.h"
#include "record/replay.h"

enum {
    RANDOM_SIZE = 16, /* of AT_RANDOM */
    /* By this much a static program, and what ucov maps, may be larger than in the first run. */
    MAPPING_SLACK = 128 << 20,
};

/* Moves past a list of pointers and the null that ends it. */
static struct error *skip_list(struct memory memory, uint64_t *address)
{
    for (uint64_t word = 1; word; *address += sizeof(word))
        TRY(memory_read(memory, *address, &word, sizeof(word)));
    return NULL;
}

/* A program that is not told of the vDSO asks the kernel for the time, where we can answer. */
static struct error *edit_auxiliary_vector(struct replay *replay, struct memory memory,
                                           uint64_t stack)
{
    uint64_t address = stack + sizeof(uint64_t);
    TRY(skip_list(memory, &address));
    TRY(skip_list(memory, &address));
    for (Elf64_auxv_t entry = {.a_type = AT_IGNORE}; entry.a_type; address += sizeof(entry)) {
        TRY(memory_read(memory, address, &entry, sizeof(entry)));
        if (entry.a_type == AT_SYSINFO_EHDR)
            TRY(memory_write(memory, address, &(Elf64_auxv_t){.a_type = AT_IGNORE}, sizeof(entry)));
        if (entry.a_type == AT_RANDOM)
            replay_exchange_memory(replay, STREAM_RANDOM, memory, entry.a_un.a_val, RANDOM_SIZE);
    }
    return NULL;
}

/* The heap starts where the file ends. The program takes the present break for its start. */
static struct error *move_heap(struct replay *replay, struct remote *remote)
{
    int64_t start;
    uint64_t slack = journal_heap_slack(replay->journal);
    TRY(REMOTE_CALL(remote, &start, brk, 0));
    uint64_t wanted = start + roundup(slack, getpagesize());
    replay_exchange(replay, STREAM_ADDRESSES, &wanted, sizeof(wanted));
    bool is_near = wanted - start <= 2 * (slack + getpagesize());
    return is_near ? REMOTE_CALL(remote, &start, brk, wanted) : NULL;
}

static struct error *reserve(struct remote *remote, uint64_t start, uint64_t size, int64_t *result)
{
    return REMOTE_CALL(remote, result, mmap, start, size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

/* New mappings get the highest room that is free, so all room above a fixed address is filled. */
static struct error *move_mappings(struct replay *replay, struct remote *remote)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    int64_t top, result;
    TRY(reserve(remote, 0, getpagesize(), &top));
    int64_t start = top - MAPPING_SLACK;
    replay_exchange(replay, STREAM_ADDRESSES, &start, sizeof(start));
    if (start <= 0 || top - start > 2 * MAPPING_SLACK ||
        error_discard(mappings_read(remote->memory.tid, &mappings)))
        return NULL;
    uint64_t filled = start;
    ARRAY_FOR(mapping, mappings.list) {
        if (filled < mapping->start && filled < (uint64_t)top)
            TRY(reserve(remote, filled, mapping->start - filled, &result));
        filled = MAX(filled, mapping->end);
    }
    return NULL;
}

struct error *replay_exec(struct replay *replay, struct remote *remote)
{
    struct registers registers;
    if (!replay->journal)
        return NULL;
    TRY(tracee_get_registers(remote->memory.tid, &registers));
    if (!registers_are_native(&registers))
        return NULL;
    TRY(edit_auxiliary_vector(replay, remote->memory, registers_stack(&registers)));
    int64_t persona = 0;
    if (remote->is_open)
        TRY(REMOTE_CALL(remote, &persona, personality, UINT32_MAX));
    if (persona < 0 || !(persona & ADDR_NO_RANDOMIZE))
        return NULL;
    TRY(move_heap(replay, remote));
    return move_mappings(replay, remote);
}
