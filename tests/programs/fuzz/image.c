/* A real parser for the benchmark: the image decoders of Debian's libstb-dev. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#define STBI_MAX_DIMENSIONS 128
#include <stb/stb_image.h>

int main(int argc, char **argv)
{
    int width, height, channels;
    stbi_uc *pixels = argc > 1 ? stbi_load(argv[1], &width, &height, &channels, 0) : NULL;
    stbi_image_free(pixels);
    return pixels ? 0 : 1;
}
