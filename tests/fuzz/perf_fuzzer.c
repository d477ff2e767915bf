/*
 * A perf.data, decoded as PT or BTS against the files in programs/. What is saved must load. An
 * ELF file is a saved kcore instead, and what follows its last zero byte is the kallsyms file.
 */
#include <elf.h>
#include <stdio.h>

#include "fuzz.h"
#include "hwtrace/decode.h"
#include "hwtrace/kernel.h"
#include "store/load.h"

static void save(const char *path, const uint8_t *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    fuzz_require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0,
                 "the input can be written");
}

static struct error *open_kcore(const uint8_t *bytes, size_t size)
{
    const uint8_t *text = (const uint8_t *)(memrchr(bytes, 0, size) ?: bytes) + 1;
    save("kcore", bytes, (size_t)(text - bytes));
    save("kallsyms", text, (size_t)(bytes + size - text));
    AUTO(binary) binary = NULL;
    TRY(kernel_open_kcore("kcore", &binary));
    return kernel_prepare(&(struct image){.binary = binary, .live = binary}, "_text", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size && bytes[0] == ELFMAG0) {
        error_free(open_kcore(bytes, size));
        return 0;
    }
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
