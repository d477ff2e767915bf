/* Both ends of the keeper's socket. */
#include "record/bpf/keeper.h"

#include <sys/stat.h>

#include "process/helper.h"
#include "record/bpf/copy.h"
#include "record/bpf/link.h"

static void keep(int socket, void *unused)
{
    (void)unused;
    setsid();
    helper_keep_only(socket);
    if (chdir("/") < 0)
        return;
    AUTO_FREE id_array copies = {0}, links = {0};
    for (int descriptor; descriptor_receive(socket, &descriptor);) {
        struct stat status;
        if (fstat(descriptor, &status) == 0)
            error_discard(ARRAY_PUSH(*(status.st_size ? &copies : &links), (uint32_t)descriptor));
    }
    ARRAY_FOR(copy, copies)
        copy_restore((int)*copy);
    links_close(links.items, links.count);
}

struct error *keeper_start(int *keeper)
{
    return helper_start(HELPER_PREFIX "keeper", keep, NULL, keeper);
}

struct error *keeper_share(int keeper, int descriptor)
{
    return descriptor_send(keeper, descriptor)
               ? NULL
               : error_errno("cannot reach the process that keeps the probes");
}
