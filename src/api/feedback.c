/* Standalone detours in the calling process, and reading what they log. */
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "api/boundary.h"
#include "arch/map_notes.h"
#include "fuzz/fuzz_map.h"
#include "record/self.h"
#include "record/space.h"
#include "record/standalone.h"

enum {
    HITS_BITS = 6,
    TYPE_SHIFT = 11,
    BUFFERS_IN_ROW = 8,
};

struct buffer_pair {
    uint8_t buffers[2][LOG_BUFFER_SIZE], sizes[2];
};

struct table {
    uint16_t headers[LOG_ROWS];
    union row {
        uint64_t numbers[LOG_NUMBERS_IN_ROW][2];
        struct buffer_pair pairs[BUFFERS_IN_ROW];
    } rows[LOG_ROWS];
};

static const struct log_layout layout = {
    .header_size = sizeof(uint16_t),
    .hits_bits = HITS_BITS,
    .shape_shift = HITS_BITS,
    .type_shift = TYPE_SHIFT,
    .attribute_shift = TYPE_SHIFT + 1,
    .row_size = sizeof(union row),
    .number_size = 2 * sizeof(uint64_t),
    .second_number = sizeof(uint64_t),
    .buffer_size = sizeof(struct buffer_pair),
    .second_buffer = LOG_BUFFER_SIZE,
    .buffer_room = LOG_BUFFER_SIZE,
    .buffers_in_row = BUFFERS_IN_ROW,
    .lengths = {2 * LOG_BUFFER_SIZE, 2 * LOG_BUFFER_SIZE + 1},
};

struct ucov_feedback {
    struct standalone standalone;
    struct sigaction earlier; /* for SIGTRAP */
    ARRAY(struct ucov_comparison) comparisons;
};

/* The handler needs it, and code that has detours keeps them. */
static struct ucov_feedback the_feedback;

/* All that is needed only to start. */
struct preparation {
    struct api_options options;
    struct session session;
    struct supervisor supervisor;
    struct self_target self;
    struct fuzz_map map;
};

static void release(struct preparation *preparation)
{
    fuzz_map_release(&preparation->map);
    space_drop(preparation->self.process.space);
    supervisor_close(&preparation->supervisor);
    session_release(&preparation->session);
}

/* The program's own signal gets the action that it had. */
static void on_trap(int signal, siginfo_t *information, void *context)
{
    const struct sigaction *earlier = &the_feedback.earlier;
    uint64_t copy = trap_tables_find(&the_feedback.standalone.traps, context_breakpoint(context));
    if (copy && information->si_code == SI_KERNEL)
        context_set_pointer(context, copy);
    else if (earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN)
        earlier->sa_sigaction(signal, information, context);
    else if (earlier->sa_handler == SIG_DFL && sigaction(signal, earlier, NULL) == 0)
        raise(signal);
}

static struct error *check_request(const struct record_options *options)
{
    if (options->mode == MODE_TRACE || options->output || options->seconds > 0 ||
        options->buffer_size ||
        (options->engine != ENGINE_AUTO && options->engine != ENGINE_DETOUR))
        return error_new(ERROR_INVALID,
                         "feedback has no trace mode, output, seconds or buffer_size, "
                         "and no engine but detours");
    if (the_feedback.standalone.map)
        return error_new(ERROR_INVALID, "this process has feedback already");
    return relocator_is_available()
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "there are no detours for this processor");
}

static struct error *select_modules(struct preparation *preparation)
{
    struct session *session = &preparation->session;
    TRY(session_open(session, &preparation->options.record, USE_SELF));
    if (session_has_shadow_stacks(session))
        return error_new(ERROR_UNSUPPORTED, "detours are not safe under shadow stacks");
    preparation->supervisor.session = session;
    TRY(self_select(&preparation->supervisor, &preparation->self));
    TRY(api_check_loaded(session));
    return fuzz_map_make(&preparation->map, &session->modules, true);
}

static struct error *map_memory(size_t size, int sharing, uint64_t *address)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    *address = start == MAP_FAILED ? 0 : (uintptr_t)start;
    return *address ? NULL : error_no_memory();
}

/* A library stays loaded, since its copies would outlast it. */
static struct error *arm_module(const struct mapped_module *mapped, const struct mappings *mappings)
{
    struct probed_module *module = mapped->module;
    ARRAY_FOR(mapping, mappings->list) {
        uint64_t bias;
        if (!mapping->is_executable || mapping->inode != module->status.st_ino ||
            !mapping_bias(mapping, module->binary, &bias))
            continue;
        dlopen(module->path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        struct error *error = standalone_arm(&the_feedback.standalone, module, mapped->slots, bias);
        return error ? error_wrap(error, "%s", module->path) : NULL;
    }
    return error_new(ERROR_NOT_FOUND, "the code of %s is not mapped from its file", module->path);
}

static struct error *start(const struct ucov_options *given)
{
    CLEANUP(release) struct preparation preparation = {0};
    preparation.options.is_for_feedback = true;
    TRY(api_options_read(given, getpid(), &preparation.options));
    TRY(check_request(&preparation.options.record));
    TRY(select_modules(&preparation));
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(getpid(), &mappings));

    AUTO_CLOSE int memory = memory_open(0);
    struct standalone *standalone = &the_feedback.standalone;
    struct remote remote = {.memory = {memory, 0}};
    *standalone = (struct standalone){
        .map_size = preparation.map.size, .has_counts = true, .log.layout = layout};
    if (preparation.options.logs_comparisons)
        TRY(map_memory(sizeof(struct table), MAP_PRIVATE | MAP_NORESERVE, &standalone->log.table));
    TRY(map_memory(standalone->map_size, MAP_SHARED, &standalone->map));
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO},
              &the_feedback.earlier);
    struct error *error = NULL;
    standalone->remote = &remote;
    ARRAY_FOR(mapped, preparation.map.modules)
        error = error ?: arm_module(mapped, &mappings);
    standalone->remote = NULL;
    return error;
}

struct ucov_error *ucov_feedback_start(const struct ucov_options *options,
                                       struct ucov_feedback **result)
{
    struct error *error = start(options);
    *result = error ? NULL : &the_feedback;
    return public_error(error);
}

uint8_t *ucov_feedback_counters(const struct ucov_feedback *feedback, size_t *count)
{
    *count = feedback->standalone.map_size;
    return (uint8_t *)(uintptr_t)feedback->standalone.map;
}

/* Returns whether the two differ. */
static bool read_entry(const union row *row, uint16_t header, unsigned index,
                       struct ucov_comparison *comparison)
{
    comparison->is_number = !(header >> TYPE_SHIFT & 1);
    if (comparison->is_number) {
        memset(comparison->sizes, (header % (1 << TYPE_SHIFT) >> HITS_BITS) + 1, 2);
        memcpy(comparison->operands.numbers, row->numbers[index], sizeof(row->numbers[index]));
        return row->numbers[index][0] != row->numbers[index][1];
    }
    const struct buffer_pair *pair = &row->pairs[index];
    memcpy(comparison->operands.buffers, pair->buffers, sizeof(pair->buffers));
    for (unsigned side = 0; side < 2; side++)
        comparison->sizes[side] = pair->sizes[side] % LOG_IS_STRING;
    return memcmp(pair->buffers[0], pair->buffers[1], LOG_BUFFER_SIZE) != 0;
}

size_t ucov_feedback_take(struct ucov_feedback *feedback,
                          const struct ucov_comparison **comparisons)
{
    struct table *table = (struct table *)(uintptr_t)feedback->standalone.log.table;
    __auto_type list = &feedback->comparisons;
    list->count = 0;
    for (uint32_t site = 0; site < MIN(feedback->standalone.comparison_count, LOG_ROWS); site++) {
        uint16_t header = table->headers[site];
        if (!header)
            continue;
        table->headers[site] = 0;
        unsigned count = MIN(header % (1U << HITS_BITS),
                             header >> TYPE_SHIFT & 1 ? BUFFERS_IN_ROW : LOG_NUMBERS_IN_ROW);
        if (error_discard(ARRAY_RESERVE(*list, count)))
            break;
        for (unsigned index = 0; index < count; index++) {
            list->items[list->count].site = site;
            list->count += read_entry(&table->rows[site], header, index, &list->items[list->count]);
        }
    }
    *comparisons = list->items;
    return list->count;
}
