/* Embeds the fork server. */
#include "inject/fork_stub.h"

#include <elf.h>
#include <string.h>

/* An ELF file whose code and constants lie at their own offsets, and need no relocation. */
static const uint8_t server[] = {
#include "fork_server.inc"
};

struct error *fork_stub_image(const struct fork_settings *settings, struct buffer *image,
                              uint64_t *entry)
{
    put_bytes(image, server, sizeof(server));
    TRY(buffer_check(image));
    memcpy(entry, server + offsetof(Elf64_Ehdr, e_entry), sizeof(*entry));
    void *place =
        memmem(image->bytes, image->size, &(uint64_t){FORK_PLACEHOLDER}, sizeof(uint64_t));
    if (!place)
        return error_new(ERROR_FORMAT, "the fork server was built without room for its settings");
    memcpy(place, settings, sizeof(*settings));
    return NULL;
}
