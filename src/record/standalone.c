/* Puts the map, the marks, the logger of comparisons and the copies within reach of a module, in
 * that order. */
#include "record/standalone.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "binary/dynamic.h"
#include "process/mappings.h"
#include "record/detour/map_image.h"

enum {
    DISTANCE_MAX = JUMP_REACH / 4 * 3,
    LOGGER_SIZE_MAX = 1 << 18,
    GAP = 1 << 16, /* to the program's memory, so that its overflows still fault */
    /* A fork copies one entry for a huge page, and a run then needs one walk of the page tables. */
    HUGE_PAGE_SIZE = 2 << 20,
    HUGE_CODE_SIZE_MIN = 256 << 10,
};

/* Each fork copies the page tables, and the nearer the copies are, the fewer those are. */
static struct error *find_room(pid_t pid, const struct graph *graph, uint64_t bias, uint64_t size,
                               uint64_t *start)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(pid, &mappings));
    /* Low addresses must go on faulting, and the heap follows a program that lies there. */
    bool is_low = graph->base + bias < 2ULL * DISTANCE_MAX;
    uint64_t end = graph->base + bias + (is_low ? roundup(DISTANCE_MAX, GAP) : 0);
    for (uint32_t index = ARRAY_COUNT_BELOW(mappings.list, start, end);
         index-- > 0 && mappings.list.items[index].end + size + 3ULL * GAP > end;)
        end = mappings.list.items[index].start;
    *start = (end - size - GAP) / GAP * GAP;
    if (*start > end ||
        (is_low ? *start < graph->end + bias : graph->end + bias - *start > DISTANCE_MAX))
        return error_new(ERROR_UNSUPPORTED, "there is no room near it for copies of its code");
    return NULL;
}

/*
 * The first `code_size` bytes become executable. Memory without code is shared, and zeros at the
 * end are not written, so that a fork has fewer page tables to copy.
 */
static struct error *map_bytes(struct remote *remote, const void *bytes, size_t size,
                               uint64_t code_size, uint64_t *start)
{
    int64_t result;
    TRY(REMOTE_CALL(
        remote, &result, mmap, *start, MAX(MAX(size, code_size), 1), PROT_READ | PROT_WRITE,
        MAP_ANONYMOUS | (code_size ? MAP_PRIVATE : MAP_SHARED) | (*start ? MAP_FIXED_NOREPLACE : 0),
        UINT64_MAX));
    TRY(remote_check(result, "map memory for ucov"));
    *start = (uint64_t)result;
    if (code_size >= HUGE_PAGE_SIZE)
        TRY(REMOTE_CALL(remote, &result, madvise, *start, code_size, MADV_HUGEPAGE));
    while (size && !((const uint8_t *)bytes)[size - 1])
        size--;
    TRY(memory_write(remote->memory, *start, bytes, size));
    TRY(REMOTE_CALL(remote, &result, mprotect, *start, code_size, PROT_READ | PROT_EXEC));
    return remote_check(result, "map code");
}

struct error *standalone_inject(struct remote *remote, const struct injected *injected,
                                uint64_t start, uint64_t *entry)
{
    TRY(map_bytes(remote, injected->memory.bytes, injected->memory.size, injected->code_size,
                  &start));
    *entry = start + injected->entry;
    return NULL;
}

static struct error *add_logger(struct standalone *standalone, struct map_image *image,
                                uint64_t bias, uint64_t start)
{
    AUTO_FREE struct log_site *sites = NULL;
    TRY(ALLOCATE(sites, image->comparisons.count));
    for (uint32_t index = 0; index < image->comparisons.count; index++) {
        struct comparison *comparison = &sites[index].comparison;
        *comparison = image->comparisons.items[index].found.comparison;
        sites[index].row = (uint16_t)standalone->comparison_count++;
        for (unsigned side = 0; side < 2; side++)
            if (comparison->is_relative && comparison->operands[side].kind == OPERAND_MEMORY)
                comparison->operands[side].offset += bias;
    }
    struct log_settings settings = standalone->log;
    TRY(map_bytes(standalone->remote, sites, image->comparisons.count * sizeof(*sites), 0,
                  &settings.sites));
    CLEANUP(injected_release) struct injected logger = {0};
    TRY(injected_comparison_logger(&settings, &logger));
    TRY(standalone_inject(standalone->remote, &logger, start, &image->logger));
    image->logger -= bias;
    return NULL;
}

static struct error *check_code(struct memory memory, const struct binary *binary, uint64_t bias)
{
    if (dynamic_relocates_code(binary))
        return error_new(ERROR_UNSUPPORTED, "the loader writes to its code");
    ARRAY_FOR(segment, binary->segments) {
        AUTO_FREE uint8_t *present = NULL;
        if (!segment->is_executable)
            continue;
        TRY(ALLOCATE(present, segment->file_size));
        TRY(memory_read(memory, segment->address + bias, present, segment->file_size));
        if (segment->is_writable ||
            memcmp(present, binary->bytes + segment->offset, segment->file_size) != 0)
            return error_new(ERROR_UNSUPPORTED, "its code is writable, or not as the file has it");
    }
    return NULL;
}

static struct error *map_again(struct remote *remote, uint64_t from, uint64_t size, uint64_t to)
{
    int64_t result = 0;
    if (size)
        TRY(REMOTE_CALL(remote, &result, mremap, from, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, to));
    return remote_check(result, "map the fuzzer's map");
}

static struct error *install(struct standalone *standalone, const struct map_image *image,
                             uint64_t bias)
{
    struct remote *remote = standalone->remote;
    const struct layout *layout = &image->image.moved->layout;
    const struct buffer *code = &image->relocator.code;
    standalone->near_map = image->map + bias;
    standalone->near_marks = image->marks + bias;
    TRY(map_again(remote, standalone->map, standalone->map_size, standalone->near_map));
    TRY(map_again(remote, standalone->marks, standalone->mark_count, standalone->near_marks));
    struct trap_table table = {layout->start + bias, layout->size, image->image.origin + bias, 0,
                               image->traps.count};
    uint64_t size =
        code->size < HUGE_CODE_SIZE_MIN ? MAX(code->size, 1) : roundup(code->size, HUGE_PAGE_SIZE);
    TRY(map_bytes(remote, code->bytes, code->size, size, &table.copies));
    TRY(map_bytes(remote, image->traps.items, table.entry_count * sizeof(struct trap_entry), 0,
                  &table.entries));
    standalone->traps.items[standalone->traps.count++] = table;
    standalone->start = image_entry(&image->image, standalone->start - bias) + bias;
    return memory_update(remote->memory, table.code, layout->original, image->image.patched,
                         layout->size);
}

static void release_layout(struct moved_module *moved)
{
    layout_release(&moved->layout);
}

struct error *standalone_arm(struct standalone *standalone, struct probed_module *module,
                             const struct block_slots *slots, uint64_t bias)
{
    struct memory memory = standalone->remote->memory;
    if (standalone->traps.count == TRAP_TABLES_MAX)
        return error_new(ERROR_UNSUPPORTED, "there are more than %d modules", TRAP_TABLES_MAX);
    TRY(check_code(memory, module->binary, bias));
    TRY(module_plan_moves(module));
    CLEANUP(release_layout) struct moved_module moved = {.module = module};
    TRY(layout_make(&moved.layout, module->moved_plan, module->binary));
    for (uint32_t site = 0; site < module->moved_plan->sites.count; site++)
        module->moved_tally.is_unarmed[site] =
            layout_misses_entries(&moved.layout, module->moved_plan->sites.items[site].block);

    CLEANUP(map_image_release)
    struct map_image image = {.slots = slots,
                              .has_counts = standalone->has_counts,
                              .has_marks = standalone->mark_count,
                              .image.moved = &moved};
    if (standalone->log.table)
        TRY(comparisons_list(module->plan, module->binary, &image.comparisons));
    uint64_t map_size = roundup(standalone->map_size, GAP), start;
    uint64_t map_room = map_size + roundup(standalone->mark_count, GAP);
    uint64_t head = map_room + (standalone->log.table ? LOGGER_SIZE_MAX : 0);
    uint64_t limit = map_image_size_limit(&image);
    uint64_t alignment = limit < HUGE_CODE_SIZE_MIN ? GAP : HUGE_PAGE_SIZE;
    TRY(find_room(memory.tid ?: getpid(), module->plan->graph, bias,
                  head + roundup(limit, alignment) + alignment - GAP, &start));
    start = roundup(start + head, alignment) - head;
    image.map = start - bias;
    image.marks = image.map + map_size;
    image.image.origin = image.map + head;
    if (standalone->log.table)
        TRY(add_logger(standalone, &image, bias, start + map_room));
    TRY(map_image_build(&image));
    return install(standalone, &image, bias);
}
