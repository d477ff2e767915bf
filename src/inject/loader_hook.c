/* Embeds the loader hook. */
#include "inject/loader_hook.h"

#include <string.h>
#include <sys/un.h>

#include "inject/loader_protocol.h"

static const uint8_t library[] = {
#include "loader_hook.inc"
};

struct error *loader_hook_image(const char *socket_path, struct buffer *image)
{
    put_bytes(image, library, sizeof(library));
    TRY(buffer_check(image));
    struct sockaddr_un address;
    char *place = memmem(image->bytes, image->size, LOADER_SOCKET_PLACEHOLDER,
                         sizeof(LOADER_SOCKET_PLACEHOLDER));
    if (!place || strlen(socket_path) >= sizeof(address.sun_path))
        return error_new(ERROR_INVALID, "the loader hook cannot reach %s", socket_path);
    strncpy(place, socket_path, sizeof(address.sun_path) - 1);
    return NULL;
}
