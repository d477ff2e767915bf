/* Both ends of the keeper's socket. */
#include "record/detour/keeper.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "arch/relocator.h"
#include "process/helper.h"

/* A private mapping shows what is written to its file, except in pages that have a hook. */
static void switch_off(int file)
{
    for (off_t at = 0, hole; (at = lseek(file, at, SEEK_DATA)) >= 0; at = hole) {
        hole = lseek(file, at, SEEK_HOLE);
        size_t size = (size_t)(hole - at);
        uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, at);
        if (bytes == MAP_FAILED)
            return;
        relocator_switch_off(bytes, size);
        munmap(bytes, size);
    }
}

static void keep(int socket, void *unused)
{
    (void)unused;
    setsid();
    helper_keep_only(socket);
    int file;
    char dismissal;
    if (chdir("/") == 0 && descriptor_receive(socket, &file) &&
        recv(socket, &dismissal, sizeof(dismissal), 0) <= 0)
        switch_off(file);
}

struct error *detour_keeper_start(int file, int *keeper)
{
    TRY(helper_start(HELPER_PREFIX "keeper", keep, NULL, keeper));
    return descriptor_send(*keeper, file)
               ? NULL
               : error_errno("cannot reach the process that keeps the detours");
}

void detour_keeper_dismiss(int keeper)
{
    send(keeper, "", 1, MSG_NOSIGNAL);
}
