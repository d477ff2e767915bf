/* A real parser for the benchmark: the image decoders of Debian's libstb-dev. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#define STBI_MAX_DIMENSIONS 128
#include <stb/stb_image.h>

#include "driver.h"

int fuzz_one(const unsigned char *input, size_t size)
{
    int width, height, channels;
    stbi_uc *pixels = stbi_load_from_memory(input, (int)size, &width, &height, &channels, 0);
    stbi_image_free(pixels);
    return pixels ? 0 : 1;
}
