/* Passes the action through the remote's scratch memory. */
#include "process/trap_action.h"

#include <sys/syscall.h>

struct error *trap_action_exchange(struct remote *remote, struct signal_action *action, bool is_set,
                                   int64_t *result)
{
    TRY(memory_write(remote->memory, remote->scratch, action, sizeof(*action)));
    TRY(REMOTE_CALL(remote, result, rt_sigaction, SIGTRAP, is_set ? remote->scratch : 0,
                    is_set ? 0 : remote->scratch, sizeof(action->mask)));
    return memory_read(remote->memory, remote->scratch, action, sizeof(*action));
}
