/* Runs a command, and prints how often each block of its executable ran. */
#include <inttypes.h>
#include <stdio.h>

#include <ucov.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "Usage: %s COMMAND...\n", argv[0]);
        return 2;
    }
    struct ucov_options options = {.struct_size = sizeof(options), .mode = UCOV_MODE_COUNT};
    struct ucov_recording *recording;
    struct ucov_error *error =
        ucov_record_command((const char *const *)argv + 1, &options, &recording);
    if (error) {
        fprintf(stderr, "%s\n", ucov_error_message(error));
        ucov_error_free(error);
        return 2;
    }

    struct ucov_block block = {.struct_size = sizeof(block)};
    for (uint32_t id = 0; ucov_get_block(recording, 0, id, &block); id++)
        if (block.state == UCOV_STATE_COVERED)
            printf("0x%" PRIx64 " %s %" PRIu64 "\n", block.address, block.function, block.count);

    uint32_t gaps = 0;
    for (const char *gap; (gap = ucov_get_gap(recording, gaps)); gaps++)
        fprintf(stderr, "incomplete: %s\n", gap);
    ucov_recording_free(recording);
    return gaps ? 2 : 0;
}
