/*
 * Replays clocks. A later run lives in the past, by its `lag`. Where it reads a clock more often
 * than the first run did, time goes on from there at its real pace, and a deadline that it gives
 * the kernel is moved to the present. So its sleeps and time limits last as long as it asks.
 */
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

#include "record/replay.h"

#define SECOND 1000000000LL
#define MICROSECOND 1000

/* Nanoseconds. `moment` is the monotonic time at which the clock had the value. */
struct clock_reading {
    int64_t value, moment;
};

static bool counts_processor_time(clockid_t clock)
{
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

static int64_t exchange_time(struct replay *replay, enum replay_stream stream, int64_t real)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * SECOND + time.tv_nsec;
    bool lags = stream != STREAM_OTHER_CLOCKS && !counts_processor_time(stream - STREAM_CLOCKS);
    struct clock_reading reading = {real - (lags ? replay->lag : 0), now - replay->lag};
    /* The other clocks share a stream, and the time of day may really go back. */
    if (stream != STREAM_OTHER_CLOCKS && (replay->lag || !lags))
        reading.value = MAX(reading.value, replay->latest[stream]);
    if (replay_exchange(replay, stream, &reading, sizeof(reading)))
        replay->lag = now - reading.moment;
    return replay->latest[stream] = reading.value;
}

/* A timespec or a timeval, whose second word counts in `unit` nanoseconds. */
static void exchange_pair(struct replay *replay, enum replay_stream stream, struct memory memory,
                          uint64_t address, int64_t unit)
{
    int64_t words[2];
    if (!address || error_discard(memory_read(memory, address, words, sizeof(words))) ||
        (uint64_t)words[0] >= INT64_MAX / SECOND || (uint64_t)words[1] >= SECOND)
        return;
    int64_t time = exchange_time(replay, stream, words[0] * SECOND + words[1] * unit);
    error_discard(memory_write(memory, address, (int64_t[]){time / SECOND, time % SECOND / unit},
                               sizeof(words)));
}

/* time() has cut off the fraction, which must not be lost twice. */
static struct error *exchange_seconds(struct replay *replay, struct memory memory, uint64_t address)
{
    struct timespec real;
    struct registers registers;
    clock_gettime(CLOCK_REALTIME_COARSE, &real);
    int64_t seconds =
        exchange_time(replay, STREAM_SECONDS, real.tv_sec * SECOND + real.tv_nsec) / SECOND;
    if (address)
        error_discard(memory_write(memory, address, &seconds, sizeof(seconds)));
    TRY(tracee_get_registers(memory.tid, &registers));
    registers_set_result(&registers, seconds);
    return tracee_set_registers(memory.tid, &registers);
}

static bool futex_has_deadline(int operation)
{
    operation &= FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAIT_REQUEUE_PI ||
           operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
}

/* The argument that points at `count` timespecs, of which the last is a deadline; or 0. */
static unsigned find_deadline(long number, const uint64_t arguments[CALL_ARGUMENTS],
                              unsigned *count)
{
    *count = 1;
    switch (number) {
    case SYS_clock_nanosleep:
        return arguments[1] & TIMER_ABSTIME && !counts_processor_time((int)arguments[0]) ? 2 : 0;
    case SYS_futex:
        return futex_has_deadline((int)arguments[1]) ? 3 : 0;
    case SYS_futex_waitv:
        return 3;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return 4;
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        *count = 2;
        return arguments[1] & TFD_TIMER_ABSTIME ? 2 : 0;
    default:
        return 0;
    }
}

/* The thread's own deadline may be shared or constant, so the call gets a copy below the stack. */
struct error *replay_clock_enter_call(struct replay *replay, struct memory memory, long number,
                                      const uint64_t arguments[CALL_ARGUMENTS])
{
    unsigned count, index = find_deadline(number, arguments, &count);
    struct timespec times[2], *deadline = &times[count - 1];
    size_t size = count * sizeof(*times);
    if (!replay->lag || !index || !arguments[index] ||
        error_discard(memory_read(memory, arguments[index], times, size)))
        return NULL;
    /* Zero disarms a timer. The rest is for ever, or for the kernel to refuse. */
    if (deadline->tv_sec <= 0 || deadline->tv_sec > INT64_MAX / SECOND / 2 ||
        (uint64_t)deadline->tv_nsec >= SECOND)
        return NULL;
    int64_t moved = deadline->tv_sec * SECOND + deadline->tv_nsec + replay->lag;
    *deadline = (struct timespec){moved / SECOND, moved % SECOND};
    return replay_lend_argument(replay, memory, index, times, size);
}

struct error *replay_clock_leave_call(struct replay *replay, struct memory memory, long number,
                                      const uint64_t arguments[CALL_ARGUMENTS], int64_t result)
{
    if (result < 0)
        return NULL;
    if (number == SYS_clock_gettime)
        exchange_pair(replay, MIN(STREAM_CLOCKS + (uint32_t)arguments[0], STREAM_OTHER_CLOCKS),
                      memory, arguments[1], 1);
    if (number == SYS_gettimeofday)
        exchange_pair(replay, STREAM_TIME_OF_DAY, memory, arguments[0], MICROSECOND);
    return number == SYS_time ? exchange_seconds(replay, memory, arguments[0]) : NULL;
}
