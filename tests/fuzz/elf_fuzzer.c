/*
 * An ELF file: its tables, the analysis, the disassembly, and the copies that detours make of it.
 * An input that is no ELF file is bare code, so that most mutations hit instructions. Its first
 * byte chooses the architecture.
 */
#include <elf.h>

#include "cfg/analyse.h"
#include "cfg/details.h"
#include "cfg/listing.h"
#include "fuzz.h"
#include "fuzz/dictionary.h"
#include "record/detour/map_image.h"
#include "record/detour/state.h"
#include "validate/e9patch.h"

enum {
    CODE_BASE = 0x10000,
    ROOM = 1 << 24,          /* between a module, its map and its copies */
    MOST_SPAN = 1 << 20,     /* of code that is copied: the layout has arrays of that size */
    MOST_CHECKED_BLOCKS = 32 /* looking into a copy writes it again for each instruction */
};

static int file_of_code(uint8_t form, const uint8_t *code, size_t size)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } headers = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = form / ARCHITECTURES % 2 ? ET_DYN : ET_EXEC,
         .e_machine = abis[form % ARCHITECTURES].machine,
         .e_version = EV_CURRENT,
         .e_entry = CODE_BASE + sizeof(headers),
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1},
        {PT_LOAD, PF_R | PF_X, sizeof(headers), CODE_BASE + sizeof(headers), 0, size, size, 1},
    };
    AUTO_FREE struct buffer file = {0};
    put_bytes(&file, &headers, sizeof(headers));
    put_bytes(&file, code, size);
    return fuzz_file(file.bytes, file.size);
}

static struct error *list_blocks(const struct graph *graph, const struct binary *binary)
{
    AUTO(listing) listing = NULL;
    TRY(listing_new(graph, binary, &listing));
    for (uint32_t block = 0; block < graph->blocks.count && block < MOST_CHECKED_BLOCKS; block++)
        TRY(listing_read_block(listing, block));
    return NULL;
}

static struct error *read_e9patch(const struct binary *binary)
{
    AUTO_FREE struct real_mapping mapping = {0};
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    TRY(e9patch_read_mapping(binary, &mapping));
    if (mapping.binary)
        real_mapping_read(&mapping, binary->entry, bytes);
    return NULL;
}

static void check_entries(const struct image *image)
{
    const struct layout *layout = &image->moved->layout;
    ARRAY_FOR(entry, layout->entries) {
        uint64_t start = layout->plan->graph->blocks.items[entry->block].address, at = start;
        for (int jumps = entry->island ? 2 : 1; jumps; jumps--)
            at = relocator_jump_target(image->patched + (at - layout->start), at);
        fuzz_require(at == image_entry(image, start), "an entry's jumps lead to its copy");
    }
}

/* A signal may stop a thread at any instruction of a copy. */
static void check_copy(const struct image *image, const struct buffer *code, uint32_t block)
{
    const struct layout *layout = &image->moved->layout;
    struct instruction copy, original;
    for (uint32_t at = image->offsets[block]; at < image->offsets[block + 1]; at += copy.size) {
        struct copy_point point;
        fuzz_require(
            instruction_decode(code->bytes + at, code->size - at, image->origin + at, &copy),
            "a copy consists of instructions");
        fuzz_require(image_point_at(image, copy.address, &point),
                     "each instruction of a copy stands for a place in the program");
        size_t offset = point.address - layout->start;
        if (point.is_instruction &&
            instruction_decode(layout->original + offset, layout->size - offset, point.address,
                               &original) &&
            original.end == END_FALL && original.data_offset)
            fuzz_require(copy.data == original.data, "a copy names the same data");
    }
}

static struct error *copy_for_areas(const struct moved_module *moved)
{
    const struct graph *graph = moved->layout.plan->graph;
    AUTO_FREE struct buffer code = {0};
    AUTO(image) image = NULL;
    TRY(image_build(moved, moved->layout.start + ROOM, &code, &image));
    fuzz_require(code.size <= image_size_limit(moved), "the copies fit their room");
    check_entries(image);
    for (uint32_t block = 0; block < graph->blocks.count && block < MOST_CHECKED_BLOCKS; block++)
        check_copy(image, &code, block);
    relocator_switch_off(code.bytes, code.size);
    return NULL;
}

static struct error *copy_for_fuzzing(const struct moved_module *moved)
{
    struct probed_module *module = moved->module;
    AUTO_FREE struct buffer dictionary = {0};
    TRY(dictionary_make(&(struct modules){.list = {&module, 1, 1}}, &dictionary));

    AUTO_FREE struct block_slots *slots = NULL;
    TRY(map_slots_assign(module->plan, true, &(struct slot_counts){1, 1}, &slots));
    uint64_t map = moved->layout.start + ROOM;
    CLEANUP(map_image_release)
    struct map_image image = {.slots = slots,
                              .has_counts = true,
                              .has_marks = true,
                              .map = map,
                              .marks = map,
                              .logger = map,
                              .image = {.moved = moved, .origin = map + ROOM}};
    TRY(comparisons_list(module->plan, module->binary, &image.comparisons));
    TRY(map_image_build(&image));
    fuzz_require(image.relocator.code.size <= map_image_size_limit(&image),
                 "the copies for a fuzzer fit their room");
    return NULL;
}

static void release_module(struct probed_module *module)
{
    tally_release(&module->moved_tally);
    plan_free(module->moved_plan);
    plan_free(module->plan);
    free(module->hooks.items);
}

static struct error *find_hooks(struct probed_module *module)
{
    const struct binary *binary = module->binary;
    ARRAY_FOR(segment, binary->segments) {
        const uint8_t *code = binary->bytes + segment->offset;
        hooks_find_rival(code, segment->file_size, HOOKS_FOR_DETOURS);
        TRY(hooks_find_calls(code, segment->file_size, segment->offset, "input",
                             HOOKS_FOR_BREAKPOINTS | HOOKS_FOR_DETOURS, &module->hooks));
    }
    hooks_are_needless(binary);
    return hooks_find_loader(binary, &module->hooks);
}

static struct error *make_detours(struct binary *binary, const struct graph *graph, enum mode mode)
{
    CLEANUP(release_module) struct probed_module module = {.binary = binary};
    TRY(find_hooks(&module));
    if (!relocator_is_available() || graph->end - graph->base > MOST_SPAN)
        return NULL;
    TRY(plan_new(graph, mode, PLAN_SPARSE, NULL, &module.plan));
    struct supervisor supervisor = {0};
    TRY(ALLOCATE(supervisor.detours, 1));
    *supervisor.detours = (struct detours){.file = -1, .keeper = -1, .area_size = ROOM};
    struct error *error = detour_engine.prepare(&supervisor, &module)
                              ?: copy_for_areas(module.moved)
                                     ?: copy_for_fuzzing(module.moved);
    detour_engine.close(&supervisor);
    return error;
}

static struct error *analyse(int descriptor, enum mode mode)
{
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    TRY(binary_open_descriptor(descriptor, "input", &binary));
    error_free(read_e9patch(binary));
    TRY(analyse_binary(binary, NULL, &graph));
    TRY(graph_add_details(graph, binary));
    fuzz_use_graph(graph);
    TRY(list_blocks(graph, binary));
    TRY(binary_check_native(binary));
    return make_detours(binary, graph, mode);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bool is_file = !size || bytes[0] == ELFMAG0;
    int file = is_file ? fuzz_file(bytes, size) : file_of_code(bytes[0], bytes + 1, size - 1);
    error_free(analyse(file, size % (MODE_TRACE + 1)));
    return 0;
}
