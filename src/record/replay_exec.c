/* Which file an exec starts, and what that finds: its auxiliary vector and its addresses. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "process/mappings.h"
#include "record/replay.h"

enum {
    RANDOM_SIZE = 16, /* of AT_RANDOM */
    /* By this much a static program, and what ucov maps, may be larger than in the first run. */
    MAPPING_SLACK = 128 << 20,
};

/* Looks a name up as the thread would. An empty one stands for `folder` itself. */
static bool find_file(pid_t tid, int folder, const char *name, struct stat *status)
{
    char path[PATH_MAX + 48];
    if (*name == '/' || folder == AT_FDCWD)
        snprintf(path, sizeof(path), "/proc/%d/%s/%s", tid, *name == '/' ? "root" : "cwd", name);
    else
        snprintf(path, sizeof(path), "/proc/%d/fd/%d%s%s", tid, folder, *name ? "/" : "", name);
    return stat(path, status) == 0;
}

struct error *replay_enter_exec(struct replay *replay, struct memory memory, long number,
                                const uint64_t arguments[CALL_ARGUMENTS])
{
    struct journal_rules *rules = journal_rules(replay->journal);
    unsigned index = number == SYS_execveat;
    char name[PATH_MAX];
    struct stat status;
    if (!*rules->stand_in ||
        error_discard(memory_read_string(memory, arguments[index], name, sizeof(name))) ||
        !find_file(memory.tid, index ? (int)arguments[0] : AT_FDCWD, name, &status) ||
        status.st_dev != rules->device || status.st_ino != rules->inode)
        return NULL;
    if (!find_file(memory.tid, AT_FDCWD, rules->stand_in, &status)) {
        rules->was_out_of_reach = true;
        return NULL;
    }
    return replay_lend_argument(replay, memory, index, rules->stand_in,
                                strlen(rules->stand_in) + 1);
}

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

/* The kernel takes the heap's start only together with all its other notes on the process. */
static struct error *read_memory_map(pid_t tid, struct prctl_mm_map *map)
{
    char path[32];
    AUTO_FREE struct buffer text = {0};
    snprintf(path, sizeof(path), "/proc/%d/stat", tid);
    TRY(file_read(path, &text));
    put_unsigned(&text, 0, 1);
    TRY(buffer_check(&text));
    uint64_t fields[52] = {0}; /* by their numbers in proc(5) */
    char *at = strrchr((char *)text.bytes, ')');
    for (unsigned number = 3; at && number < LENGTH_OF(fields) && (at = strchr(at, ' ')); number++)
        fields[number] = strtoull(++at, NULL, 10);
    *map = (struct prctl_mm_map){
        .start_code = fields[26],
        .end_code = fields[27],
        .start_stack = fields[28],
        .start_data = fields[45],
        .end_data = fields[46],
        .start_brk = fields[47],
        .arg_start = fields[48],
        .arg_end = fields[49],
        .env_start = fields[50],
        .env_end = fields[51],
        .exe_fd = UINT32_MAX,
    };
    return NULL;
}

/* The heap starts where the file ends. A new program has nothing below its stack pointer yet. */
static struct error *move_heap(struct replay *replay, struct remote *remote)
{
    struct prctl_mm_map map;
    if (error_discard(read_memory_map(remote->memory.tid, &map)))
        return NULL;
    uint64_t slack = roundup(journal_heap_slack(replay->journal), getpagesize());
    uint64_t wanted = map.start_brk + slack, place = remote->scratch - sizeof(map);
    replay_exchange(replay, STREAM_ADDRESSES, &wanted, sizeof(wanted));
    if (wanted == map.start_brk || wanted - map.start_brk > 2 * slack)
        return NULL;
    map.start_brk = map.brk = wanted;
    int64_t result;
    TRY(memory_write(remote->memory, place, &map, sizeof(map)));
    TRY(REMOTE_CALL(remote, &result, prctl, PR_SET_MM, PR_SET_MM_MAP, place, sizeof(map)));
    return memory_write(remote->memory, place, &(struct prctl_mm_map){0}, sizeof(map));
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
    replay->own_pointer = 0;
    if (!replay->journal || journal_rules(replay->journal)->is_live)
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
