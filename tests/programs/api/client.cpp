/* Gets a recording through the API from C++, saves it as copy.data and prints it. */
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <ucov.h>

/* A struct as a later release may have it. */
template <typename Known> struct Grown {
    Known known;
    uint64_t later;
};

static bool is(const char *word, const char *name)
{
    return std::strcmp(word, name) == 0;
}

static ucov_error *obtain(char **words, ucov_recording **recording)
{
    if (is(words[0], "analyse"))
        return ucov_analyse(words[1], recording);
    if (is(words[0], "load"))
        return ucov_load(words[1], recording);

    Grown<ucov_options> grown{};
    ucov_options &options = grown.known;
    options.struct_size = is(words[0], "unsized") ? 0 : sizeof(grown);
    grown.later = is(words[0], "newer");
    options.engine = is(words[1], "bpf")      ? UCOV_ENGINE_BPF
                     : is(words[1], "detour") ? UCOV_ENGINE_DETOUR
                                              : UCOV_ENGINE_PTRACE;
    options.mode = is(words[0], "trace") ? UCOV_MODE_TRACE : UCOV_MODE_COUNT;
    options.output = is(words[0], "trace") ? "trace.data" : nullptr;
    if (is(words[0], "join")) {
        options.seconds = std::strtod(words[3], nullptr);
        return ucov_record_process(std::atoi(words[2]), &options, recording);
    }
    return ucov_record_command(words + 2, &options, recording);
}

static void print(const ucov_recording *recording)
{
    ucov_summary summary{};
    summary.struct_size = sizeof(summary);
    ucov_module module{};
    module.struct_size = sizeof(module);
    Grown<ucov_block> grown{{}, 1};
    ucov_block &block = grown.known;
    if (!ucov_get_summary(recording, &summary) || ucov_get_block(recording, 0, 0, &block))
        std::abort();
    block.struct_size = sizeof(grown);

    std::printf("%s %d %u %d\n", summary.engine, summary.mode, summary.gap_count,
                summary.wait_status);
    for (uint32_t id = 0; ucov_get_module(recording, id, &module); id++) {
        std::printf("%s ", module.path);
        for (uint32_t index = 0; index < module.build_id_size; index++)
            std::printf("%02x", module.build_id[index]);
        std::printf(" %u\n", module.block_count);
        for (uint32_t index = 0; ucov_get_block(recording, id, index, &block); index++)
            std::printf("0x%" PRIx64 " %u %s %d %" PRIu64 "\n", block.address, block.size,
                        block.function, block.state, block.count + grown.later);
    }
}

int main(int, char **argv)
{
    ucov_recording *recording;
    ucov_error *error = obtain(argv + 1, &recording);
    if (!error)
        error = ucov_save(recording, "copy.data");
    if (error)
        std::printf("%d %d %s\n", ucov_error_code(error), ucov_error_errno(error),
                    ucov_error_message(error));
    else
        print(recording);
    int status = error ? 1 : 0;
    ucov_recording_free(recording);
    ucov_error_free(error);
    return status;
}
