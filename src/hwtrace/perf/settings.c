/* What the header's features and the trace's description say about the machine and the tracer. */
#include <linux/perf_event.h>

#include "hwtrace/perf/parser.h"

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_RELEASE = 4,
    FEATURE_CPUID = 9,
    FEATURE_COMMAND = 11,
};

/* The words of a PT description. Older versions of perf write only the first ten. */
enum pt_word {
    PT_EVENT_TYPE,
    PT_TIME_SHIFT,
    PT_TIME_MULTIPLIER,
    PT_TIME_ZERO,
    PT_HAS_TIME_ZERO,
    PT_TSC_MASK,
    PT_NO_COMPRESSION_MASK,
    PT_SWITCH_SOURCE,
    PT_IS_SNAPSHOT,
    PT_IS_PER_CPU,
    PT_MTC_MASK,
    PT_MTC_FREQUENCY_MASK,
    PT_CRYSTAL_NUMERATOR,
    PT_CRYSTAL_DENOMINATOR,
    PT_CYCLE_MASK,
    PT_NOMINAL_FREQUENCY,
    PT_FILTER_SIZE,
    PT_WORDS,
};

enum {
    BTS_IS_SNAPSHOT = 5,
    /* With the first bit of the event's config, the second decides whether branches are traced. */
    CONFIG_PASS_THROUGH = 1 << 0,
    CONFIG_BRANCHES = 1 << 13,
};

#define CONFIG_NO_TNT (1ULL << 55)

/*
 * The terms whose packets are understood: pt, cyc, pwr_evt, fup_on_ptw, mtc, tsc, noretcomp, ptw,
 * branch, mtc_period, cyc_thresh, psb_period and event.
 */
#define CONFIG_KNOWN                                                                               \
    (1ULL << 0 | 1ULL << 1 | 1ULL << 4 | 1ULL << 5 | 1ULL << 9 | 1ULL << 10 | 1ULL << 11 |         \
     1ULL << 12 | 1ULL << 13 | 0xfULL << 14 | 0xfULL << 19 | 0xfULL << 24 | 1ULL << 31)

#define RECORD_ADVICE "Record one with 'perf record -e intel_pt//u -- COMMAND'"

bool parser_wants_feature(uint64_t feature)
{
    return feature == FEATURE_BUILD_IDS || feature == FEATURE_RELEASE || feature == FEATURE_CPUID ||
           feature == FEATURE_COMMAND;
}

static struct error *add_string(struct perf_parser *parser, struct reader *reader, uint32_t *text)
{
    return parser_add_text(parser, read_part(reader, read_u32(reader)), text);
}

/* Such as "GenuineIntel,6,78,3", in decimal. */
static void read_processor(const char *text, struct processor *processor)
{
    static const char vendor[] = "GenuineIntel";
    processor->is_intel = strncmp(text, vendor, strlen(vendor)) == 0;
    unsigned *fields[] = {&processor->family, &processor->model, &processor->stepping};
    for (unsigned index = 0; index < LENGTH_OF(fields) && (text = strchr(text, ',')); index++)
        *fields[index] = (unsigned)strtoul(++text, NULL, 10);
}

struct error *parser_add_feature(struct perf_parser *parser, uint64_t feature, struct reader body)
{
    struct perf_data *data = parser->data;
    uint32_t text = 0;
    switch (feature) {
    case FEATURE_BUILD_IDS:
        while (reader_left(&body))
            TRY(parser_add_build_id(parser, parser_next_record(&body)));
        return body.failed ? parser_damaged(parser, "its list of build ids is cut short") : NULL;
    case FEATURE_RELEASE:
        return add_string(parser, &body, &data->release);
    case FEATURE_CPUID:
        TRY(add_string(parser, &body, &text));
        read_processor(perf_text(data, text), &data->processor);
        return NULL;
    case FEATURE_COMMAND:
        for (uint32_t count = read_u32(&body); count && reader_left(&body); count--) {
            TRY(add_string(parser, &body, &text));
            TRY(ARRAY_PUSH(data->command, text));
        }
        return NULL;
    default:
        return NULL;
    }
}

static const struct attribute *find_event(const struct perf_parser *parser, uint64_t type)
{
    ARRAY_FOR(attribute, parser->attributes)
        if (attribute->type == type)
            return attribute;
    return NULL;
}

static struct error *check_terms(const char *name, uint64_t config)
{
    if ((config & (CONFIG_PASS_THROUGH | CONFIG_BRANCHES)) == CONFIG_PASS_THROUGH)
        return error_new(ERROR_FORMAT,
                         "%s holds no branch trace: it was recorded with branch=0. " RECORD_ADVICE,
                         name);
    if (config & CONFIG_NO_TNT)
        return error_new(ERROR_FORMAT,
                         "%s holds no trace of conditional branches: it was recorded with "
                         "notnt. " RECORD_ADVICE,
                         name);
    if (config & ~CONFIG_KNOWN)
        return error_new(ERROR_FORMAT,
                         "%s was recorded with a term of intel_pt that ucov does not know, "
                         "config:%d, and cannot be trusted as a branch trace. " RECORD_ADVICE,
                         name, __builtin_ctzll(config & ~CONFIG_KNOWN));
    return NULL;
}

static bool can_pause(const struct perf_parser *parser)
{
    ARRAY_FOR(attribute, parser->attributes)
        if (attribute->pauses_trace)
            return true;
    return false;
}

static struct error *read_pt_settings(struct perf_parser *parser, const struct attribute *event,
                                      const uint64_t words[PT_WORDS])
{
    if (!event || words[PT_TIME_SHIFT] >= 64)
        return parser_damaged(parser, "its description of the PT event is wrong");
    TRY(check_terms(parser->data->name, event->config));
    uint64_t frequency_mask = words[PT_MTC_FREQUENCY_MASK];
    parser->data->is_snapshot = words[PT_IS_SNAPSHOT];
    parser->data->pt = (struct pt_settings){
        .has_time = event->config & words[PT_TSC_MASK] && words[PT_HAS_TIME_ZERO] &&
                    words[PT_TIME_MULTIPLIER] && event->trailer & PERF_SAMPLE_TIME,
        .compresses_returns = !(event->config & words[PT_NO_COMPRESSION_MASK]),
        .can_pause = can_pause(parser),
        .mtc_frequency =
            frequency_mask
                ? (event->config & frequency_mask) >> __builtin_ctzll(frequency_mask) & 0xf
                : 0,
        .crystal_numerator = (uint32_t)words[PT_CRYSTAL_NUMERATOR],
        .crystal_denominator = (uint32_t)words[PT_CRYSTAL_DENOMINATOR],
        .time_shift = words[PT_TIME_SHIFT],
        .time_multiplier = words[PT_TIME_MULTIPLIER],
        .time_zero = words[PT_TIME_ZERO],
    };
    return NULL;
}

struct error *parser_read_settings(struct perf_parser *parser)
{
    struct perf_data *data = parser->data;
    struct reader info = reader_of(parser->trace_info.bytes, parser->trace_info.size);
    uint32_t kind = (uint32_t)read_u64(&info);
    if (kind == TRACE_NONE && data->is_cut_short)
        return error_new(ERROR_FORMAT,
                         "%s is cut short, and what is left holds no branch trace. " RECORD_ADVICE,
                         data->name);
    if (kind != TRACE_PT && kind != TRACE_BTS)
        return error_new(ERROR_FORMAT,
                         "%s holds no branch trace from Intel PT or BTS. " RECORD_ADVICE,
                         data->name);
    if (!data->streams.count)
        return error_new(ERROR_FORMAT,
                         "%s holds no branch trace: tracing was set up, but no buffer was saved. "
                         "With --snapshot, send perf SIGUSR2; --aux-sample is not read",
                         data->name);
    data->kind = kind;
    uint64_t words[PT_WORDS];
    for (unsigned index = 0; index < PT_WORDS; index++)
        words[index] = read_u64(&info);
    const struct attribute *event = find_event(parser, words[PT_EVENT_TYPE]); /* BTS's too */
    data->excludes_kernel = event && event->excludes_kernel;
    if (kind == TRACE_BTS) {
        data->is_snapshot = words[BTS_IS_SNAPSHOT];
        return NULL;
    }
    TRY(parser_add_text(parser, read_part(&info, words[PT_FILTER_SIZE]), &data->address_filter));
    return read_pt_settings(parser, event, words);
}
