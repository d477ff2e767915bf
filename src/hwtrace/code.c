/* Decoding runs, from the bytes that the code had at the time. */
#include "hwtrace/code.h"

/* The kernel patches single instructions; longer pokes fill trampolines, outside any image. */
enum {
    POKE_MAX_SIZE = 64
};

struct decoded {
    struct instruction instruction;
    enum transfer transfer;
    enum system_instruction system;
};

struct fetched {
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size;
    bool is_patched; /* a poke tells what the first byte is */
};

struct error *traced_code_add_image(struct traced_code *code, struct binary *binary,
                                    const char *path, uint32_t *image)
{
    AUTO(binary) owned = binary;
    TRY(ARRAY_RESERVE(code->images, 1));
    char *copy = strdup(path);
    if (!copy)
        return error_no_memory();
    *image = code->images.count++;
    code->images.items[*image] =
        (struct image){.binary = TAKE(owned), .path = copy, .module = NO_ID};
    return NULL;
}

void traced_code_free(struct traced_code *code)
{
    ARRAY_FOR(image, code->images) {
        binary_free(image->binary);
        free(image->path);
        map_free(&image->run_at);
        ARRAY_FREE(image->patch_sites);
    }
    ARRAY_FREE(code->images);
    ARRAY_FREE(code->runs);
}

/*
 * A byte is what the latest poke before `time` made it. Before any, it is what the first one found
 * there, which the image may not know. Narrows `period` to the time in which all this holds.
 */
static void apply_pokes(const struct perf_data *data, uint64_t address, uint64_t time,
                        struct fetched *fetched, struct period *period)
{
    struct period decided[INSTRUCTION_MAX_SIZE];
    bool is_past[INSTRUCTION_MAX_SIZE] = {0};
    for (size_t index = 0; index < fetched->size; index++)
        decided[index] = ALWAYS;
    uint32_t id = ARRAY_COUNT_UP_TO(data->pokes, address, address - POKE_MAX_SIZE);
    for (; id < data->pokes.count && data->pokes.items[id].address < address + fetched->size;
         id++) {
        const struct perf_poke *poke = &data->pokes.items[id];
        const uint8_t *old = data->texts.bytes + poke->bytes;
        for (size_t index = 0; index < fetched->size; index++) {
            uint64_t offset = address + index - poke->address;
            if (offset >= poke->old_size && offset >= poke->new_size)
                continue;
            fetched->is_patched |= index == 0;
            if (poke->time <= time && poke->time >= decided[index].from) {
                decided[index].from = poke->time;
                is_past[index] = true;
                if (offset < poke->new_size)
                    fetched->bytes[index] = old[poke->old_size + offset];
            } else if (poke->time > time && poke->time < decided[index].until) {
                decided[index].until = poke->time;
                if (!is_past[index] && offset < poke->old_size)
                    fetched->bytes[index] = old[offset];
            }
        }
    }
    for (size_t index = 0; index < fetched->size; index++) {
        if (decided[index].from > period->from)
            period->from = decided[index].from;
        if (decided[index].until < period->until)
            period->until = decided[index].until;
    }
}

static bool is_patch_site(const struct image *image, uint64_t address)
{
    return image->patch_sites.count &&
           bsearch(&address, image->patch_sites.items, image->patch_sites.count, sizeof(address),
                   compare_addresses);
}

static enum barrier fetch(const struct image *image, uint64_t address, uint64_t time,
                          struct period *period, struct decoded *decoded)
{
    struct fetched fetched = {0};
    const uint8_t *bytes = image->live
                               ? binary_bytes_at(image->live, address + image->bias, &fetched.size)
                               : binary_bytes_at(image->binary, address, &fetched.size);
    if (!bytes)
        return BARRIER_NO_INSTRUCTION;
    if (fetched.size > INSTRUCTION_MAX_SIZE)
        fetched.size = INSTRUCTION_MAX_SIZE;
    memcpy(fetched.bytes, bytes, fetched.size);
    if (image->patches)
        apply_pokes(image->patches, address + image->bias, time, &fetched, period);
    if (!fetched.is_patched && is_patch_site(image, address))
        return BARRIER_PATCH_SITE;
    const struct architecture *architecture = architecture_of(image->binary->architecture);
    if (!architecture->decode(fetched.bytes, fetched.size, address, &decoded->instruction))
        return BARRIER_NO_INSTRUCTION;
    decoded->system = architecture == &x86_64_architecture
                          ? system_instruction_of(fetched.bytes, decoded->instruction.size)
                          : SYSTEM_NONE;
    decoded->transfer = architecture->transfer(fetched.bytes, &decoded->instruction);
    return BARRIER_NONE;
}

/* `later` is the first block that may start at `address` or after it, and is moved on. */
static bool starts_block(const struct graph *graph, uint64_t address, uint32_t *later)
{
    while (*later < graph->blocks.count && graph->blocks.items[*later].address < address)
        ++*later;
    return *later < graph->blocks.count && graph->blocks.items[*later].address == address;
}

static void decode_run(const struct image *image, uint64_t time, struct code_run *run)
{
    const struct graph *graph = image->graph;
    uint64_t block_end = 0;
    uint32_t later = 0;
    if (graph) {
        later = ARRAY_COUNT_BELOW(graph->blocks, address, run->address);
        run->block = starts_block(graph, run->address, &later) ? later : NO_ID;
        uint32_t within = run_block_containing(run, graph);
        if (within != NO_ID)
            block_end = graph->blocks.items[within].address + graph->blocks.items[within].size;
    }
    for (;;) {
        struct decoded decoded;
        enum barrier barrier = fetch(image, run_end(run), time, &run->period, &decoded);
        if (barrier) {
            run->barrier = run->size ? BARRIER_NONE : barrier;
            return;
        }
        run->size += decoded.instruction.size;
        run->instruction_count++;
        run->last_size = decoded.instruction.size;
        run->transfer = decoded.transfer;
        run->system = decoded.system;
        run->target = decoded.instruction.target;
        if (decoded.instruction.end != END_FALL || decoded.system || run_end(run) == block_end ||
            (graph && starts_block(graph, run_end(run), &later)))
            return;
    }
}

static uint32_t find_run(const struct traced_code *code, uint32_t image, uint64_t address,
                         uint64_t time)
{
    uint32_t id = map_get(&code->images.items[image].run_at, address);
    while (id != NO_ID && !period_holds(code->runs.items[id].period, time))
        id = code->runs.items[id].older;
    return id;
}

static struct error *add_run(struct traced_code *code, struct code_run run, uint32_t *id)
{
    struct map *run_at = &code->images.items[run.image].run_at;
    run.older = map_get(run_at, run.address);
    *id = code->runs.count;
    TRY(ARRAY_PUSH(code->runs, run));
    return map_put(run_at, run.address, *id);
}

struct error *traced_code_run_at(struct traced_code *code, uint32_t image, uint64_t address,
                                 uint64_t time, uint32_t *id)
{
    if ((*id = find_run(code, image, address, time)) != NO_ID)
        return NULL;
    struct code_run run = {.address = address,
                           .next = {NO_ID, NO_ID},
                           .image = image,
                           .block = NO_ID,
                           .period = ALWAYS};
    decode_run(&code->images.items[image], time, &run);
    run.is_patched = run.period.from || run.period.until != UINT64_MAX;
    return add_run(code, run, id);
}

struct error *traced_code_adopt_run(struct traced_code *code, const struct code_run *run,
                                    uint32_t *id)
{
    *id = find_run(code, run->image, run->address, 0);
    return *id == NO_ID ? add_run(code, *run, id) : NULL;
}

bool traced_code_find_position(const struct traced_code *code, const struct code_run *run,
                               uint64_t address, struct run_position *position)
{
    *position = (struct run_position){0};
    for (uint64_t at = run->address; at < run_end(run); position->instructions_before++) {
        struct period period = ALWAYS;
        struct decoded decoded;
        if (fetch(&code->images.items[run->image], at, run->period.from, &period, &decoded))
            break;
        position->instruction_size = decoded.instruction.size;
        if (at == address)
            return true;
        at += decoded.instruction.size;
    }
    return !run->size && address == run->address;
}
