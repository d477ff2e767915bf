/* The start-up runs with breakpoints, which then give way to the detours. */
#include "fuzz/direct.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "record/rendezvous.h"
#include "record/standalone.h"

enum {
    /* To put back more memory than this takes longer than a fork. */
    SNAPSHOT_SIZE_MAX = 4 << 20,
    /* In the control memory, at a page boundary past the struct fork_shared. */
    MARKS_OFFSET = FUZZ_MAP_SIZE_MAX + (1 << 16),
};

struct error *direct_new(const struct target_options *options, const struct direct_links *links,
                         struct direct **result)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot make a socket for the fork server");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    AUTO(direct) direct = NULL;
    TRY(ALLOCATE(direct, 1));
    direct->socket = take_descriptor(&ours);
    direct->request = direct->reply = direct->theirs = -1;
    TRY(descriptor_for_server(links->request, &direct->request));
    TRY(descriptor_for_server(links->reply, &direct->reply));
    TRY(descriptor_for_server(theirs, &direct->theirs));
    TRY(shared_memory_create(MARKS_OFFSET + FUZZ_MAP_SIZE_MAX, &direct->control));
    direct->shared = (struct fork_shared *)direct->control.bytes;

    struct target_options own = *options;
    own.record.engine = ENGINE_PTRACE;
    own.record.mode = MODE_HIT;
    int lent[] = {direct->request,       direct->reply,         direct->theirs,
                  links->map.descriptor, links->log.descriptor, direct->control.descriptor};
    TRY(startup_reach(&direct->startup, &own, lent, LENGTH_OF(lent)));
    *result = TAKE(direct);
    return NULL;
}

static void close_theirs(struct direct *direct)
{
    close_descriptor(&direct->request);
    close_descriptor(&direct->reply);
    close_descriptor(&direct->theirs);
}

void direct_free(struct direct *direct)
{
    startup_release(&direct->startup);
    shared_memory_release(&direct->control);
    close_descriptor(&direct->socket);
    close_theirs(direct);
    free(direct->awaited.items);
    free(direct);
}

/* Call it before anything of ours is mapped. */
static struct error *list_regions(const struct startup *startup, struct fork_settings *settings)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(startup->thread->tid, &mappings));
    uint64_t size = 0;
    ARRAY_FOR(mapping, mappings.list) {
        if (!(mapping->protection & PROT_WRITE) || mapping->is_shared)
            continue;
        size += mapping->end - mapping->start;
        if (size > SNAPSHOT_SIZE_MAX || settings->region_count == FORK_REGIONS_MAX) {
            observer_notice(startup->options.record.observer,
                            "each input gets a process of its own: %s has so much writable memory "
                            "that a fork is quicker than putting it back",
                            startup->launch.program);
            settings->repeats = false;
            break;
        }
        settings->regions[settings->region_count++] =
            (struct fork_region){mapping->start, mapping->end - mapping->start};
    }
    return NULL;
}

/* A module with several segments of code has a placement for each. */
static bool is_first_part(const struct space *space, const struct placement *placement)
{
    for (const struct placement *other = space->placements.items; other < placement; other++)
        if (other->module == placement->module && other->bias == placement->bias)
            return false;
    return true;
}

static struct error *arm_modules(const struct startup *startup, const struct fuzz_map *map,
                                 struct standalone *standalone, bool *lacks_some)
{
    const struct space *space = thread_space(startup->thread);
    ARRAY_FOR(mapped, map->modules) {
        uint32_t before = standalone->traps.count;
        ARRAY_FOR(placement, space->placements) {
            struct error *error =
                placement->module == mapped->module && is_first_part(space, placement)
                    ? standalone_arm(standalone, mapped->module, mapped->slots, placement->bias)
                    : NULL;
            if (error)
                return error_wrap(error, "%s", mapped->module->path);
        }
        *lacks_some |= standalone->traps.count == before;
    }
    return NULL;
}

static struct error *plant_server(struct direct *direct, const struct direct_links *links,
                                  const struct fuzz_map *map)
{
    struct startup *startup = &direct->startup;
    const struct file_selection *selection = &startup->session.selection;
    /* A run that logs comparisons need not be exact, and is rare. */
    struct fork_settings settings = {
        .request = direct->request,
        .reply = direct->reply,
        .socket = direct->theirs,
        .map_size = map->size,
        .repeats = startup->options.style != FORK_PLAIN && !links->log.bytes,
        .is_guarded = !links->log.bytes,
        .watches_loads = !selection_is_closed(selection),
    };
    TRY(rendezvous_withdraw(&startup->supervisor, startup->thread));
    if (settings.repeats && startup->options.style == FORK_PERSISTENT)
        TRY(list_regions(startup, &settings));

    CLEANUP(remote_end) struct remote remote = {0};
    TRY(supervisor_begin_calls(&startup->supervisor, startup->thread, &remote));
    struct standalone standalone = {.remote = &remote,
                                    .map_size = map->size,
                                    .has_counts = map->has_counts,
                                    .start = startup->pointer};
    if (links->log_layout)
        standalone.log.layout = *links->log_layout;
    TRY(shared_memory_give(&links->map, &remote, &standalone.map));
    TRY(shared_memory_give(&links->log, &remote, &standalone.log.table));
    TRY(shared_memory_give(&direct->control, &remote, &settings.shared));
    standalone.marks = settings.shared + MARKS_OFFSET;
    standalone.mark_count = map->has_counts && !links->log.bytes ? map->mark_count : 0;
    TRY(arm_modules(startup, map, &standalone, &settings.watches_loads));
    settings.map = standalone.near_map ?: standalone.map;
    settings.marks = standalone.near_marks ?: standalone.marks;
    settings.mark_count = standalone.mark_count;
    settings.traps = standalone.traps;
    settings.resume = standalone.start;
    return startup_plant_server(startup, &remote, &settings);
}

/* The start-up may have left processes, which go on without us. */
static struct error *leave_target(struct startup *startup)
{
    supervisor_leave(&startup->supervisor);
    supervisor_close(&startup->supervisor);
    *startup->session.recording->engine = 0;
    return session_name_engine(&startup->session, "detour");
}

/* A block that the copies do not note is unknown, unless the start-up has covered it. */
static struct error *await_blocks(struct direct *direct, const struct mapped_module *mapped)
{
    const struct probed_module *probed = mapped->module;
    uint8_t *states = direct->startup.session.recording->modules.items[probed->id].states;
    for (uint32_t block = 0; block < probed->plan->graph->blocks.count; block++) {
        const struct block_slots *slots = &mapped->slots[block];
        bool is_mapped = map_has_block(probed->plan, block);
        bool is_bypassed = is_mapped && probed->moved_plan &&
                           probed->moved_tally.is_unarmed[probed->moved_plan->site_of[block]];
        if (states[block] == STATE_NOT_COVERED && (!is_mapped || is_bypassed))
            states[block] = STATE_UNKNOWN;
        uint32_t offset = slots->block ? offsetof(struct fork_shared, unseen) + slots->block
                                       : MARKS_OFFSET + slots->mark;
        if (is_mapped)
            TRY(ARRAY_PUSH(direct->awaited, (struct awaited_block){offset, probed->id, block}));
    }
    return NULL;
}

struct error *direct_start(struct direct *direct, const struct direct_links *links,
                           const struct fuzz_map *map)
{
    struct startup *startup = &direct->startup;
    if (session_has_shadow_stacks(&startup->session))
        return error_new(ERROR_UNSUPPORTED, "detours are not safe under shadow stacks");
    memset(direct->shared->unseen + 1, UINT8_MAX, map->size - 1);
    memset(direct->control.bytes + MARKS_OFFSET, 0, map->mark_count);
    TRY(plant_server(direct, links, map));
    TRY(leave_target(startup));
    close_theirs(direct);
    ARRAY_FOR(mapped, map->modules)
        TRY(await_blocks(direct, mapped));

    struct fork_message message;
    if (TEMP_FAILURE_RETRY(read(direct->socket, &message, sizeof(message))) != sizeof(message))
        return error_new(ERROR_UNSUPPORTED, "the fork server in %s has ended",
                         startup->launch.program);
    if (message.value == EBUSY)
        return error_new(ERROR_UNSUPPORTED, "it has a handler for SIGTRAP or SIGSYS");
    return message.value ? error_new(ERROR_UNSUPPORTED, "it cannot have a seccomp filter: %s",
                                     strerror(message.value))
                         : NULL;
}

const struct recording *direct_results(struct direct *direct)
{
    struct recording *recording = direct->startup.session.recording;
    uint32_t kept = 0;
    direct->shared->has_unsaved = false;
    ARRAY_FOR(awaited, direct->awaited) {
        if (direct->control.bytes[awaited->offset] != (awaited->offset >= MARKS_OFFSET)) {
            direct->awaited.items[kept++] = *awaited;
            continue;
        }
        struct module *module = &recording->modules.items[awaited->module];
        module->states[awaited->block] = STATE_COVERED;
        module->counts[awaited->block] = 1;
    }
    direct->awaited.count = kept;
    return recording;
}
