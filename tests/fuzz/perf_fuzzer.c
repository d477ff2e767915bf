/* A perf.data, decoded as PT or BTS against the files in programs/. What is saved must load. */
#include <stdio.h>

#include "fuzz.h"
#include "hwtrace/decode.h"
#include "store/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char output[32];
    snprintf(output, sizeof(output), "decoded-%d.data", getpid());
    fuzz_require(dup2(fuzz_file(bytes, size), STDIN_FILENO) >= 0, "the input can be read");
    const struct decode_options options = {
        .input = "-", .symfs = "programs", .vmlinux = "programs/kernel", .counts_packets = true};
    AUTO(recording) recording = NULL;
    AUTO(recording) saved = NULL;
    AUTO_FREE struct witness witness = {0};
    /* Records are whole words, so the lowest bits of the size seldom change. */
    enum mode mode = size / sizeof(uint64_t) % 2 ? MODE_COUNT : MODE_TRACE;
    if (error_discard(decode_to_file(&options, mode, output, &recording, &witness)))
        return 0;
    fuzz_require_ok(recording_load(output, &saved));
    unlink(output);
    return 0;
}
