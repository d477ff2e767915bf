/* Greets the fuzzer, runs the inputs that must be followed, ends hangs, and saves the campaign. */
#include "fuzz/afl.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/relocator.h"
#include "fuzz/campaign.h"
#include "fuzz/decoy.h"
#include "fuzz/dictionary.h"
#include "fuzz/executor.h"
#include "fuzz/links.h"

enum {
    /* A fuzzer that ends closes its pipes one after the other, and the server may notice first. */
    HANG_UP_MILLISECONDS = 100,
};

struct afl {
    struct target_options target;
    bool has_counts;
    struct fuzzer_links links;
    struct direct *direct;     /* or NULL */
    struct executor *executor; /* beside a direct server, only once an input has needed it */
    struct fuzz_map map;
    struct campaign campaign;
    struct decoy decoy;
    bool has_told_of_residue;
};

static void release(struct afl *afl)
{
    decoy_release(&afl->decoy);
    fuzz_map_release(&afl->map);
    if (afl->direct)
        direct_free(afl->direct);
    if (afl->executor)
        executor_free(afl->executor);
    campaign_release(&afl->campaign);
    links_release(&afl->links);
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

static struct error *prepare(struct afl *afl, const struct afl_options *options)
{
    afl->target = options->target;
    afl->has_counts = options->has_counts;
    afl->target.record.mode = options->has_counts ? MODE_COUNT : MODE_HIT;
    TRY(links_attach(&afl->links));
    /* The other server runs the same inputs. */
    return campaign_start(&afl->campaign, afl->links.cmplog ? NULL : options->output,
                          afl->target.record.observer);
}

static const struct modules *modules_of(const struct afl *afl)
{
    return &(afl->direct ? &afl->direct->startup : &afl->executor->startup)->session.modules;
}

static bool map_fits(const struct afl *afl)
{
    return afl->map.size <= afl->links.direct.map.size;
}

static struct error *map_is_too_small(const struct afl *afl)
{
    return error_new(ERROR_LIMIT, "the fuzzer's map is too small. Set AFL_MAP_SIZE=%zu",
                     afl->map.size);
}

static struct error *start_executor(struct afl *afl)
{
    TRY(executor_new(&afl->target, &afl->executor));
    if (!afl->direct)
        TRY(fuzz_map_make(&afl->map, modules_of(afl), afl->has_counts));
    return campaign_add(&afl->campaign, executor_results(afl->executor));
}

static struct error *start_direct(struct afl *afl)
{
    TRY(direct_new(&afl->target, &afl->links.direct, &afl->direct));
    TRY(fuzz_map_make(&afl->map, modules_of(afl), afl->has_counts));
    return map_fits(afl) ? direct_start(afl->direct, &afl->links.direct, &afl->map) : NULL;
}

/* Only detours log comparisons, whichever engine makes the maps. */
static struct error *start_server(struct afl *afl)
{
    enum engine_choice engine = afl->target.record.engine;
    if (!relocator_is_available() && afl->links.cmplog)
        return error_new(ERROR_UNSUPPORTED, "CmpLog needs detours, which this processor lacks");
    if (!relocator_is_available() ||
        (!afl->links.cmplog && engine != ENGINE_AUTO && engine != ENGINE_DETOUR))
        return start_executor(afl);
    struct error *error = start_direct(afl);
    if (!error || error->code != ERROR_UNSUPPORTED || afl->links.cmplog)
        return error;
    observer_notice(afl->target.record.observer, "every run is followed, which is slower: %s",
                    error->message);
    error_free(error);
    fuzz_map_release(&afl->map);
    if (afl->direct)
        direct_free(TAKE(afl->direct));
    return start_executor(afl);
}

static struct error *greet(struct afl *afl, bool *has_request)
{
    struct offer offer = {.map_size = afl->map.size,
                          .wants_shared_input = afl->target.input.bytes,
                          .cmplog = afl->links.cmplog};
    struct error *error = offer.cmplog ? NULL : dictionary_make(modules_of(afl), &offer.dictionary);
    error = error ?: handshake_offer(&offer, has_request);
    buffer_free(&offer.dictionary);
    return error;
}

static struct error *follow_input(struct afl *afl, const int watched[2], int *wait_status)
{
    bool was_killed;
    TRY(executor_run(afl->executor, 0, watched, &was_killed));
    *wait_status = afl->executor->wait_status;
    fuzz_map_write(&afl->map, executor_results(afl->executor), afl->links.direct.map.bytes);
    return campaign_add(&afl->campaign, executor_results(afl->executor));
}

static struct error *await_sources(struct afl *afl, struct pollfd *sources, unsigned count)
{
    if (afl->executor)
        return executor_idle(afl->executor, sources, count);
    return TEMP_FAILURE_RETRY(poll(sources, count, -1)) < 0
               ? error_errno("cannot wait for the fuzzer")
               : NULL;
}

/* It saves when a direct server would ask for that. */
static struct error *serve_followed(struct afl *afl, bool has_request)
{
    for (;; has_request = false) {
        struct pollfd request = {.fd = REQUEST_PIPE, .events = POLLIN};
        uint32_t has_timed_out = 0;
        while (!has_request && !request.revents)
            TRY(await_sources(afl, &request, 1));
        if (!has_request && !fuzzer_read(&has_timed_out))
            return NULL;
        if (has_timed_out)
            TRY(decoy_renew(&afl->decoy));
        campaign_save(&afl->campaign);
        fuzzer_write((uint32_t)afl->decoy.pid);
        int status;
        TRY(follow_input(afl, (int[]){REQUEST_PIPE, afl->decoy.pipe}, &status));
        if (WIFSIGNALED(status))
            campaign_save(&afl->campaign);
        fuzzer_write((uint32_t)status);
    }
}

/* NULL for a system call that has no words here. */
static const char *deed_of(int32_t obstacle)
{
    switch (obstacle) {
    case OBSTACLE_THREAD:
        return "started a thread";
#ifdef SYS_fork
    case SYS_fork:
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_clone3:
        return "started a process";
    case SYS_execve:
    case SYS_execveat:
        return "ran another program";
    case SYS_mmap:
        return "loaded code";
    case SYS_mprotect:
        return "changed the protection of code";
    case SYS_rt_sigaction:
        return "set a handler for SIGTRAP or SIGSYS";
    case SYS_socket:
    case SYS_socketpair:
        return "opened a socket";
    case SYS_chdir:
    case SYS_fchdir:
        return "changed its folder";
    default:
        return NULL;
    }
}

static void tell_of_obstacle(const struct afl *afl, const char *consequence, int32_t obstacle)
{
    const struct observer *observer = afl->target.record.observer;
    if (obstacle < OBSTACLE_SIGNAL)
        observer_notice(observer, "%s: a run took SIG%s, which needs the supervisor", consequence,
                        sigabbrev_np(OBSTACLE_SIGNAL - obstacle) ?: "RT");
    else if (deed_of(obstacle))
        observer_notice(observer, "%s: a run %s", consequence, deed_of(obstacle));
    else
        observer_notice(observer, "%s: a run made system call %d", consequence, obstacle);
}

static struct error *renew_decoy(struct afl *afl)
{
    TRY(decoy_renew(&afl->decoy));
    afl->direct->shared->decoy = afl->decoy.pid;
    return NULL;
}

static struct error *answer(struct afl *afl, struct fork_message message, int *word)
{
    switch (message.question) {
    case ASK_TO_SAVE:
        TRY(campaign_add(&afl->campaign, direct_results(afl->direct)));
        campaign_save(&afl->campaign);
        return NULL;
    case ASK_NEW_DECOY:
        return renew_decoy(afl);
    case ASK_TO_FOLLOW:
        if (!afl->executor) {
            tell_of_obstacle(afl, "some inputs are followed, which is slower", message.value);
            TRY(start_executor(afl));
        }
        TRY(follow_input(afl, (int[]){REQUEST_PIPE, afl->decoy.pipe}, word));
        afl->direct->shared->has_unsaved |= afl->campaign.has_changed;
        return NULL;
    case TELL_OF_FORK:
        tell_of_obstacle(afl, "some inputs get a process of their own", message.value);
        return NULL;
    default:
        if (!afl->has_told_of_residue)
            observer_notice(afl->target.record.observer,
                            "a pass ended with SIG%s, which a fresh process does not repeat. The "
                            "fuzzer is given signal %d for such crashes",
                            sigabbrev_np(message.value) ?: "RT", SIGUSR1);
        afl->has_told_of_residue = true;
        return NULL;
    }
}

/* The server sets the child before it looks at the phase, so one of us kills it. */
static struct error *end_hang(struct afl *afl)
{
    struct fork_shared *shared = afl->direct->shared;
    uint32_t running = PHASE_RUNNING;
    pid_t child =
        atomic_compare_exchange_strong(&shared->phase, &running, PHASE_KILLED) ? shared->child : 0;
    /* The target could have written anything there. */
    struct thread_status status;
    if (child > 0 && !error_discard(thread_status_read(child, &status)) &&
        status.parent == afl->direct->startup.server)
        kill(child, SIGKILL);
    return renew_decoy(afl);
}

static struct error *serve_direct(struct afl *afl, bool has_request)
{
    int socket = afl->direct->socket, word = has_request;
    afl->direct->shared->decoy = afl->decoy.pid;
    for (bool owes_answer = true;;) {
        if (owes_answer)
            send(socket, &word, sizeof(word), MSG_NOSIGNAL);
        struct pollfd sources[] = {
            {REQUEST_PIPE, 0, 0}, {afl->decoy.pipe, 0, 0}, {socket, POLLIN, 0}};
        TRY(await_sources(afl, sources, LENGTH_OF(sources)));
        if (sources[0].revents)
            return NULL;
        if (sources[1].revents)
            TRY(end_hang(afl));
        owes_answer = sources[2].revents;
        struct fork_message message;
        if (owes_answer && read(socket, &message, sizeof(message)) != sizeof(message))
            return poll(sources, 1, HANG_UP_MILLISECONDS) > 0
                       ? NULL
                       : error_new(ERROR_SYSTEM, "the fork server in %s has ended",
                                   afl->direct->startup.launch.program);
        if (owes_answer)
            TRY(answer(afl, message, &word));
    }
}

struct error *afl_serve(const struct afl_options *options)
{
    CLEANUP(release) struct afl afl = {0};
    TRY(prepare(&afl, options));
    afl.target.fuzzer = REQUEST_PIPE;
    TRY(links_share_inputs(&afl.links, &afl.target));
    TRY(decoy_renew(&afl.decoy));
    TRY(start_server(&afl));
    bool has_request;
    TRY(greet(&afl, &has_request));
    /* A fuzzer whose map is too small starts us again once it has heard the size. */
    if (!map_fits(&afl))
        return has_request || fuzzer_read(&(uint32_t){0}) ? map_is_too_small(&afl) : NULL;
    struct error *error =
        afl.direct ? serve_direct(&afl, has_request) : serve_followed(&afl, has_request);
    if (afl.direct && (afl.direct->shared->has_unsaved || afl.campaign.total))
        error = error_first(error, campaign_add(&afl.campaign, direct_results(afl.direct)));
    return error_first(error, campaign_finish(&afl.campaign));
}

struct error *afl_run_once(const struct afl_options *options, int *wait_status, uint32_t *bytes_set)
{
    CLEANUP(release) struct afl afl = {0};
    TRY(prepare(&afl, options));
    TRY(start_executor(&afl));
    if (!map_fits(&afl))
        return map_is_too_small(&afl);
    TRY(follow_input(&afl, (int[]){-1, -1}, wait_status));
    *bytes_set = 0;
    for (size_t at = 1; at < afl.map.size; at++)
        *bytes_set += afl.links.direct.map.bytes[at] != 0;
    return campaign_finish(&afl.campaign);
}
