/* Embeds the substituting library. */
#include "inject/substitute.h"

#include <stdio.h>
#include <string.h>

#include "inject/substitute_protocol.h"

static const uint8_t library[] = {
#include "substitute.inc"
};

struct error *substitute_image(const char *name, const char *other_name, const char *path,
                               struct buffer *image)
{
    put_bytes(image, library, sizeof(library));
    TRY(buffer_check(image));
    struct substitution *place =
        memmem(image->bytes, image->size, SUBSTITUTE_PLACEHOLDER, sizeof(SUBSTITUTE_PLACEHOLDER));
    if (!place || strlen(path) >= sizeof(place->path))
        return error_new(ERROR_INVALID, "cannot make programs load %s", path);
    snprintf(place->path, sizeof(place->path), "%s", path);
    snprintf(place->names[0], sizeof(place->names[0]), "%s", name);
    snprintf(place->names[1], sizeof(place->names[1]), "%s", other_name);
    return NULL;
}
