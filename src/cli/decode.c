/* ucov decode: makes a recording of a hardware branch trace. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "hwtrace/decode.h"

struct request {
    word_array globs; /* first, for AUTO_FREE */
    struct decode_options options;
    const char *output;
    enum mode mode;
};

static struct error *read_options(int argc, char **argv, struct request *request)
{
    const struct cli_option options[] = {
        {"output", "FILE", "where to save the recording (default: " DEFAULT_RECORDING ")",
         .letter = 'o', .text = &request->output},
        {"mode", "MODE", "trace (default) keeps the order; count and hit are faster and smaller",
         .choice = {&request->mode, mode_names}},
        {"module", "GLOB", "record only the files of that name (repeatable)", .letter = 'm',
         .list = &request->globs},
        {"symfs", "DIR", "look for the traced files under DIR first",
         .text = &request->options.symfs},
        {"vmlinux", "FILE", "the image of the traced kernel", .text = &request->options.vmlinux},
        {"stats", NULL, "print packet and instruction counts",
         .is_given = &request->options.counts_packets},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
    if (argc - optind != 1)
        return cli_usage_error("give one perf.data file");
    TRY(output_check_recording(request->output, argv[optind]));
    request->options.input = argv[optind];
    request->options.module_globs = request->globs.items;
    request->options.module_glob_count = request->globs.count;
    return NULL;
}

static void print_count(const char *name, uint64_t count)
{
    printf("%-20s %14" PRIu64 "\n", name, count);
}

static void print_stats(const struct recording *recording, const struct witness *witness)
{
    const struct packet_counts *packets = &witness->packets;
    print_count("trace bytes", packets->bytes);
    if (strcmp(recording->engine, "pt") == 0) {
        print_count("PSB", packets->psb);
        print_count("TNT", packets->tnt);
        print_count("TNT bits", packets->tnt_bits);
        print_count("TIP", packets->tip);
        print_count("TIP.PGE", packets->tip_pge);
        print_count("TIP.PGD", packets->tip_pgd);
        print_count("FUP", packets->fup);
        print_count("OVF", packets->ovf);
        print_count("other packets", packets->other);
    } else {
        print_count("BTS records", packets->bts_records);
    }
    print_count("threads", witness->threads);
    print_count("instructions", witness->instructions);
    print_count("branch instructions", witness->branch_instructions);
    print_count("block starts", witness->block_starts);
    print_count("blocks covered", recording_count_covered(recording));
    print_count("blocks added", witness->surprises.count);
    print_count("gaps", recording->gaps.count);
}

static struct error *run(int argc, char **argv, int *status)
{
    AUTO_FREE struct request request = {
        .options.observer = &cli_observer, .output = DEFAULT_RECORDING, .mode = MODE_TRACE};
    TRY(read_options(argc, argv, &request));
    AUTO(recording) recording = NULL;
    AUTO_FREE struct witness witness = {0};
    struct error *error =
        decode_to_file(&request.options, request.mode, request.output, &recording, &witness);
    if (error && (error->code != ERROR_NOT_FOUND || !recording))
        return error;
    if (request.options.counts_packets)
        print_stats(recording, &witness);
    fflush(stdout);
    ARRAY_FOR(gap, recording->gaps)
        cli_message("gap: %s", gap->description);
    if (!error)
        cli_message("%" PRIu64 " blocks covered in %" PRIu32 " module%s; saved %s%s",
                    recording_count_covered(recording), recording->modules.count,
                    recording->modules.count == 1 ? "" : "s", request.output,
                    recording_is_complete(recording) ? "" : ", which is incomplete");
    *status = 0;
    return error;
}

COMMAND(.name = "decode", .summary = "make a recording of an Intel PT or BTS trace",
        .usage =
            "Usage: ucov decode [-o FILE] [--stats] [--symfs DIR] [--vmlinux FILE] PERF_DATA\n"
            "\n"
            "Turns an Intel PT or BTS trace from 'perf record' into a recording. PERF_DATA is a "
            "file,\n"
            "the folder that 'perf record --kcore' makes, or - for standard input. What cannot be\n"
            "decoded is listed as a gap, and makes the recording incomplete.\n",
        .example = "  perf record -e intel_pt//u -- gzip -k notes.txt\n"
                   "  ucov decode perf.data && ucov report\n",
        .run = run);
