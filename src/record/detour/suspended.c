/* A handler's frame lies on the stack that the handler runs on, and holds the address. */
#include "record/detour/suspended.h"

#include <sys/param.h>

enum {
    STACK_SEARCH_MAX = 1 << 20,
};

static bool is_covered(const struct placement *placement, uint64_t pointer)
{
    uint64_t address = pointer - placement->bias;
    enum byte_role role = layout_role(&placement->image->moved->layout, address);
    return (role == ROLE_COVERED || role == ROLE_ISLAND) &&
           image_instruction(placement->image, address);
}

static struct error *search_stack(const struct thread *thread, const struct mappings *mappings,
                                  const struct placement *placement)
{
    struct registers registers;
    if (error_discard(tracee_get_registers(thread->tid, &registers)))
        return NULL;
    uint64_t stack = registers_stack(&registers) & ~(sizeof(uint64_t) - 1);
    const struct mapping *mapping = mappings_find(mappings, stack);
    size_t count = mapping ? MIN(mapping->end - stack, STACK_SEARCH_MAX) / sizeof(uint64_t) : 0;
    AUTO_FREE uint64_t *words = NULL;
    TRY(ALLOCATE(words, count));
    TRY(memory_read(thread_memory(thread), stack, words, count * sizeof(*words)));
    for (size_t index = 0; index < count; index++)
        if (is_covered(placement, words[index]))
            return error_new(ERROR_UNSUPPORTED, "a signal handler may have interrupted its code");
    return NULL;
}

/* Go preempts by SIGURG, and keeps the interrupted code on stacks that no thread is using. */
struct error *suspended_check(const struct supervisor *supervisor, const struct thread *thread,
                              const struct placement *placement)
{
    struct thread_status status;
    TRY(thread_status_read(thread->tid, &status));
    if (status.caught & signal_bit(SIGURG) && status.threads > 1)
        return error_new(ERROR_UNSUPPORTED, "the process may have preempted its code by SIGURG");
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(thread->tid, &mappings));
    ARRAY_FOR(other, supervisor->threads)
        if (thread_space(*other) == thread_space(thread))
            TRY(search_stack(*other, &mappings, placement));
    return NULL;
}
