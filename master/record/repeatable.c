#include "master/record/repeatable.h"

#include "master/host.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/times.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define TICK_NS (MILLISECOND_NS / 10)
#define EPOCH_NS (946684800 * SECOND_NS) /* the start of 2000 */

void repeatable_fill_random(struct repeatable *state, const struct tracee *t, guest_addr address,
                            uint64_t size)
{
    uint64_t words[512];
    for (uint64_t done = 0; done < size; done += sizeof words) {
        size_t length = MIN(sizeof words, size - done);
        for (size_t i = 0; i < howmany(length, sizeof *words); i++, state->random_state++)
            words[i] = XXH3_64bits(&state->random_state, sizeof state->random_state);
        tracee_write(t, address + done, words, length);
    }
}

uint64_t repeatable_tick(struct repeatable *state)
{
    state->elapsed_ns += TICK_NS;
    return state->elapsed_ns;
}

static uint64_t clock_origin(clockid_t clock)
{
    bool is_calendar = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
                       clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
    return is_calendar ? EPOCH_NS : 0;
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

static struct timeval to_timeval(uint64_t ns)
{
    return (struct timeval){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS / 1000)};
}

static uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static bool sleeps_until(const struct call *call)
{
    return call->number == SYS_clock_nanosleep && (call->args[1] & TIMER_ABSTIME);
}

static uint64_t time_to_deadline(const struct repeatable *state, clockid_t clock)
{
    uint64_t now = clock_origin(clock) + state->elapsed_ns;
    return MAX(timespec_ns(state->deadline), now) - now;
}

void repeatable_begin_call(struct repeatable *state, const struct tracee *t,
                           const struct call *call)
{
    if (!sleeps_until(call) ||
        tracee_read(t, call->args[2], &state->deadline, sizeof state->deadline) != 0)
        return;
    clockid_t clock = (clockid_t)call->args[0];
    struct timespec real = to_timespec(clock_ns(clock) + time_to_deadline(state, clock));
    tracee_write(t, call->args[2], &real, sizeof real);
}

static void finish_sleep(struct repeatable *state, const struct tracee *t, const struct call *call)
{
    struct timespec length;
    guest_addr request = call->args[call->number == SYS_nanosleep ? 0 : 2];
    if (sleeps_until(call))
        state->elapsed_ns += time_to_deadline(state, (clockid_t)call->args[0]);
    else if (tracee_read(t, request, &length, sizeof length) == 0)
        state->elapsed_ns += timespec_ns(length);
}

static bool reads_random_device(const struct tracee *t, const struct call *call)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, call->args[0], path);
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

#define STORE(t, address, ...)                          \
    do {                                                \
        __typeof__(__VA_ARGS__) value = __VA_ARGS__;    \
        tracee_write(t, address, &value, sizeof value); \
    } while (0)

void repeatable_finish_call(struct repeatable *state, const struct tracee *t, struct call *call)
{
    const uint64_t *args = call->args;
    if (sleeps_until(call))
        STORE(t, args[2], state->deadline);
    if (call_failed(call))
        return;
    switch (call->number) {
    case SYS_clock_gettime:
        STORE(t, args[1], to_timespec(clock_origin((clockid_t)args[0]) + repeatable_tick(state)));
        break;
    case SYS_gettimeofday:
        STORE(t, args[0], to_timeval(EPOCH_NS + repeatable_tick(state)));
        break;
    case SYS_time:
        call->result = (int64_t)((EPOCH_NS + repeatable_tick(state)) / SECOND_NS);
        STORE(t, args[0], call->result);
        break;
    case SYS_times:
        call->result = (int64_t)(repeatable_tick(state) / (SECOND_NS / sysconf(_SC_CLK_TCK)));
        STORE(t, args[0], (struct tms){.tms_utime = call->result});
        break;
    case SYS_getrusage:
        STORE(t, args[1], (struct rusage){.ru_utime = to_timeval(repeatable_tick(state))});
        break;
    case SYS_getcpu:
        STORE(t, args[0], 0U);
        STORE(t, args[1], 0U);
        break;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        finish_sleep(state, t, call);
        break;
    case SYS_getrandom:
        repeatable_fill_random(state, t, args[0], (uint64_t)call->result);
        break;
    case SYS_read:
        if (reads_random_device(t, call))
            repeatable_fill_random(state, t, args[1], (uint64_t)call->result);
        break;
    default:
        break;
    }
}
