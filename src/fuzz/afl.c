/* Decides, for each of the fuzzer's inputs, which server runs it and which map it gets. */
#include "fuzz/afl.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "fuzz/campaign.h"
#include "fuzz/input.h"

enum {
    REQUEST_PIPE = 198,
    REPLY_PIPE = 199,
    MAP_MAX_SIZE = 1 << 23, /* what the greeting can say */
    /* See note_offer(). */
    OFFERS_MAX = 3,
    OFFER_SPACING_RUNS = 4096,
};

#define GREETING 0xc0000001U

/*
 * The fuzzer's clock starts when it hears the pid. A run that ends within this time is reported
 * only when its map is ready, so that a second, fully armed run is not taken for a timeout. The
 * time grows with that of a usual run, as the fuzzer's limit does.
 */
#define GRACE_LEAST_SECONDS 0.02
#define GRACE_MOST_SECONDS 2.0
#define GRACE_USUAL_RUNS 3
#define USUAL_RUN_WEIGHT 0.125
#define FULL_RUN_LEAST_SECONDS 10.0
#define FULL_RUN_SLOWDOWN 100

struct offers {
    uint32_t latest_period;
    uint8_t count;
};

struct afl {
    const struct afl_options *options;
    struct executor *executor;
    struct campaign campaign;
    struct input input;
    uint8_t *map;
    size_t map_size;
    bool is_full;
    uint64_t runs;
    double usual_seconds;     /* a moving average of the runs that were not killed */
    struct map kept_inputs;   /* by hash: those that the fuzzer has queued */
    struct offers *offers;    /* for each feature */
    uint64_t remembered_hash; /* the latest input that got a full map, and that map */
    feature_hit_array remembered;
    bool awaits_verdict; /* the run before this one showed something new */
};

static void release(struct afl *afl)
{
    if (afl->executor)
        executor_free(afl->executor);
    if (afl->map)
        shmdt(afl->map);
    campaign_release(&afl->campaign);
    input_release(&afl->input);
    map_free(&afl->kept_inputs);
    free(afl->offers);
    free(afl->remembered.items);
}

bool afl_is_listening(void)
{
    return fcntl(REQUEST_PIPE, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(REPLY_PIPE, F_SETFD, FD_CLOEXEC) == 0;
}

void afl_hang_up(void)
{
    close(REQUEST_PIPE);
    close(REPLY_PIPE);
}

/* Byte 0 is set in every map, because the fuzzer takes an empty one for a broken target. */
static struct error *attach_map(struct afl *afl)
{
    afl->map_size = roundup((size_t)afl->executor->feature_count + 1, 64);
    const char *name = getenv("__AFL_SHM_ID");
    if (!name)
        return NULL;
    int id = (int)strtol(name, NULL, 10);
    struct shmid_ds status;
    void *map = shmctl(id, IPC_STAT, &status) < 0 ? (void *)-1 : shmat(id, NULL, 0);
    if (map == (void *)-1)
        return error_errno("cannot attach the fuzzer's map");
    afl->map = map;
    if (afl->map_size > MAP_MAX_SIZE)
        return error_new(ERROR_LIMIT, "more than %d blocks to fuzz. Narrow them with --function",
                         MAP_MAX_SIZE - 1);
    /* A fuzzer whose map is too small starts us again once it has heard the size. */
    if (status.shm_segsz < afl->map_size) {
        shmdt(map);
        afl->map = NULL;
    }
    return NULL;
}

static void write_map(struct afl *afl, const feature_hit_array *hits)
{
    if (!afl->map)
        return;
    afl->map[0] = 1;
    ARRAY_FOR(hit, *hits)
        afl->map[hit->feature + 1] =
            afl->options->executor.counts ? (uint8_t)MIN(hit->count, UINT8_MAX) : 1;
}

static bool saw_anything_new(const struct executor *executor)
{
    ARRAY_FOR(hit, executor->hits)
        if (!executor->is_known[hit->feature])
            return true;
    return false;
}

/*
 * A feature is disarmed when the fuzzer keeps the input that showed it. The fuzzer ignores what it
 * meets while trimming, and does not keep what it knows from elsewhere; a feature that it turns
 * down on several separate occasions is of the second kind.
 */
static void note_offer(struct afl *afl, uint32_t feature)
{
    struct offers *offers = &afl->offers[feature];
    uint32_t period = (uint32_t)(afl->runs / OFFER_SPACING_RUNS) + 1;
    if (afl->executor->is_known[feature] || offers->latest_period == period)
        return;
    offers->latest_period = period;
    if (++offers->count > OFFERS_MAX)
        executor_learn(afl->executor, feature);
}

/* The fuzzer calibrates an input that it keeps at once, so the same input again is its verdict. */
static struct error *take_verdict(struct afl *afl, uint64_t hash, bool timed_out)
{
    if (!afl->awaits_verdict)
        return NULL;
    afl->awaits_verdict = false;
    bool is_kept = hash == afl->remembered_hash && !timed_out;
    ARRAY_FOR(hit, afl->remembered) {
        if (is_kept)
            executor_learn(afl->executor, hit->feature);
        else
            note_offer(afl, hit->feature);
    }
    return is_kept ? map_put(&afl->kept_inputs, hash, 0) : NULL;
}

static struct error *remember_hits(struct afl *afl)
{
    ARRAY_FOR(hit, afl->executor->hits)
        TRY(ARRAY_PUSH(afl->remembered, *hit));
    return NULL;
}

static struct error *run_fully_armed(struct afl *afl, uint64_t hash, double quick_seconds)
{
    struct executor *executor = afl->executor;
    afl->remembered.count = 0;
    afl->remembered_hash = hash;
    TRY(remember_hits(afl));
    TRY(executor_begin(executor, SERVER_FULL));
    TRY(executor_wait(executor,
                      clock_seconds() + FULL_RUN_LEAST_SECONDS + quick_seconds * FULL_RUN_SLOWDOWN,
                      REQUEST_PIPE));
    TRY(executor_kill(executor));
    return remember_hits(afl);
}

/* After a quick run. A run that the fuzzer killed would only hang again, and keeps its own map. */
static struct error *complete_map(struct afl *afl, uint64_t hash, double seconds)
{
    struct executor *executor = afl->executor;
    bool is_killed =
        WIFSIGNALED(executor->wait_status) && WTERMSIG(executor->wait_status) == SIGKILL;
    bool has_crashed = WIFSIGNALED(executor->wait_status) && !is_killed;
    bool is_new = saw_anything_new(executor);
    bool is_remembered = hash == afl->remembered_hash && afl->remembered.count;
    if (is_killed ||
        !(is_new || has_crashed || is_remembered || map_get(&afl->kept_inputs, hash) != NO_ID)) {
        if (is_new)
            write_map(afl, &executor->hits);
        return NULL;
    }
    if (is_new || has_crashed || !is_remembered)
        TRY(run_fully_armed(afl, hash, seconds));
    afl->awaits_verdict = is_new && !has_crashed;
    write_map(afl, &afl->remembered);
    return NULL;
}

/* A fuzzer that is gone shows at the next read. */
static void reply(const int32_t *words, size_t count)
{
    while (write(REPLY_PIPE, words, count * sizeof(*words)) < 0 && errno == EINTR)
        continue;
}

static struct error *serve_input(struct afl *afl, bool previous_timed_out)
{
    struct executor *executor = afl->executor;
    uint64_t hash = 0;
    if (!afl->is_full) {
        TRY(input_hash(&afl->input, &hash));
        TRY(take_verdict(afl, hash, previous_timed_out));
    }
    double start = clock_seconds();
    TRY(executor_begin(executor, afl->is_full ? SERVER_FULL : SERVER_QUICK));
    double grace = GRACE_LEAST_SECONDS + GRACE_USUAL_RUNS * afl->usual_seconds;
    TRY(executor_wait(executor, start + MIN(grace, GRACE_MOST_SECONDS), -1));
    bool is_announced = executor->is_running;
    int32_t words[] = {executor->child, 0};
    if (is_announced) {
        reply(words, 1);
        TRY(executor_wait(executor, 0, REQUEST_PIPE));
        TRY(executor_kill(executor));
    }
    words[1] = executor->wait_status;
    afl->campaign.has_changed |= executor->hits.count != 0;
    write_map(afl, afl->is_full ? &executor->hits : &(feature_hit_array){0});
    if (!afl->is_full) {
        double seconds = clock_seconds() - start;
        if (!WIFSIGNALED(executor->wait_status))
            afl->usual_seconds +=
                (seconds - afl->usual_seconds) * (afl->runs ? USUAL_RUN_WEIGHT : 1);
        TRY(complete_map(afl, hash, seconds));
    }
    reply(words + is_announced, LENGTH_OF(words) - is_announced);
    return NULL;
}

static struct error *find_input(struct afl *afl)
{
    TRY(input_find(&afl->input, afl->options->executor.record.launch.command, afl->campaign.start));
    if (!input_is_found(&afl->input) && !afl->is_full) {
        observer_notice(
            afl->options->executor.record.observer,
            "the input is neither an argument nor standard input, so every run is fully "
            "armed");
        afl->is_full = true;
    }
    return NULL;
}

struct error *afl_serve(const struct afl_options *options)
{
    CLEANUP(release)
    struct afl afl = {.options = options, .is_full = options->is_full || options->executor.counts};
    TRY(campaign_start(&afl.campaign, options->output));
    TRY(executor_new(&options->executor, &afl.executor));
    TRY(attach_map(&afl));
    TRY(ALLOCATE(afl.offers, afl.executor->feature_count));
    reply(&(int32_t){(int32_t)(GREETING | (afl.map_size - 1) << 1)}, 1);

    for (uint32_t timed_out;
         TEMP_FAILURE_RETRY(read(REQUEST_PIPE, &timed_out, sizeof(timed_out))) == sizeof(timed_out);
         afl.runs++) {
        if (!afl.runs)
            TRY(find_input(&afl));
        TRY(serve_input(&afl, timed_out));
        campaign_save_now_and_then(&afl.campaign, afl.executor);
    }
    return afl.runs ? campaign_finish(&afl.campaign, afl.executor) : NULL;
}

struct error *afl_run_once(const struct afl_options *options, int *wait_status,
                           uint32_t *features_seen)
{
    CLEANUP(release) struct afl afl = {.options = options};
    TRY(campaign_start(&afl.campaign, options->output));
    TRY(executor_new(&options->executor, &afl.executor));
    TRY(attach_map(&afl));
    if (!afl.map && getenv("__AFL_SHM_ID"))
        return error_new(ERROR_LIMIT, "the fuzzer's map is too small. Set AFL_MAP_SIZE=%zu",
                         afl.map_size);
    TRY(executor_begin(afl.executor, SERVER_FULL));
    TRY(executor_wait(afl.executor, 0, -1));
    write_map(&afl, &afl.executor->hits);
    *wait_status = afl.executor->wait_status;
    *features_seen = afl.executor->hits.count;
    return campaign_finish(&afl.campaign, afl.executor);
}
