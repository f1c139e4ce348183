/* Pin's locks for threads that run at once. Each is one word, on which a thread waits in futex. */
#include "tools/pin/probes/probes.h"

#include <pin/threads.h>

#include <chrono>
#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace superdbi_pin
{

enum : INT32 {
    FREE,
    HELD,
    AWAITED,
    WRITER = -1,
};

static INT32 load(const INT32 &word)
{
    return __atomic_load_n(&word, __ATOMIC_SEQ_CST);
}

static INT32 exchange(INT32 &word, INT32 value)
{
    return __atomic_exchange_n(&word, value, __ATOMIC_SEQ_CST);
}

static bool change(INT32 &word, INT32 from, INT32 to)
{
    return __atomic_compare_exchange_n(&word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void wait_while(INT32 &word, INT32 value, const timespec *limit = nullptr)
{
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, limit);
}

static void wake(INT32 &word, int count)
{
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count);
}

static void take(INT32 &word)
{
    if (change(word, FREE, HELD))
        return;
    while (exchange(word, AWAITED) != FREE)
        wait_while(word, AWAITED);
}

static void give(INT32 &word)
{
    if (exchange(word, FREE) == AWAITED)
        wake(word, 1);
}

static VOID get_lock(PIN_LOCK *lock, INT32 owner)
{
    take(lock->is_held_);
    lock->_owner = owner;
}

static INT32 release_lock(PIN_LOCK *lock)
{
    INT32 owner = std::exchange(lock->_owner, 0);
    give(lock->is_held_);
    return owner;
}

static BOOL try_to_read(PIN_RWMUTEX *mutex)
{
    for (INT32 readers = 0; (readers = load(mutex->readers_)) != WRITER;) {
        if (change(mutex->readers_, readers, readers + 1))
            return true;
    }
    return false;
}

static BOOL try_to_write(PIN_RWMUTEX *mutex)
{
    return change(mutex->readers_, FREE, WRITER);
}

template <BOOL (*attempt)(PIN_RWMUTEX *)> static VOID insist(PIN_RWMUTEX *mutex)
{
    while (!attempt(mutex)) {
        exchange(mutex->is_awaited_, 1);
        if (attempt(mutex))
            return;
        wait_while(mutex->is_awaited_, 1);
    }
}

static VOID unlock_shared(PIN_RWMUTEX *mutex)
{
    bool is_free = change(mutex->readers_, WRITER, FREE) ||
                   __atomic_sub_fetch(&mutex->readers_, 1, __ATOMIC_SEQ_CST) == FREE;
    if (is_free && exchange(mutex->is_awaited_, 0) != 0)
        wake(mutex->is_awaited_, INT_MAX);
}

static VOID set_semaphore(PIN_SEMAPHORE *semaphore)
{
    if (exchange(semaphore->is_set_, 1) == 0)
        wake(semaphore->is_set_, INT_MAX);
}

static VOID await_semaphore(PIN_SEMAPHORE *semaphore)
{
    while (load(semaphore->is_set_) == 0)
        wait_while(semaphore->is_set_, 0);
}

static BOOL await_semaphore_for(PIN_SEMAPHORE *semaphore, unsigned milliseconds)
{
    using std::chrono::steady_clock;
    auto end = steady_clock::now() + std::chrono::milliseconds(milliseconds);
    while (load(semaphore->is_set_) == 0) {
        int64_t left_ns = std::chrono::nanoseconds(end - steady_clock::now()).count();
        if (left_ns <= 0)
            return false;
        timespec limit = {left_ns / std::nano::den, left_ns % std::nano::den};
        wait_while(semaphore->is_set_, 0, &limit);
    }
    return true;
}

void redirect_locks()
{
    redirect(
        PIN_LockClient, +[] { sdbi_probe_calls.lock(); });
    redirect(
        PIN_UnlockClient, +[] { sdbi_probe_calls.unlock(); });
    redirect(PIN_GetLock, get_lock);
    redirect(GetLock, get_lock);
    redirect(PIN_ReleaseLock, release_lock);
    redirect(ReleaseLock, release_lock);
    redirect(
        PIN_MutexLock, +[](PIN_MUTEX *mutex) { take(mutex->is_held_); });
    redirect(
        PIN_MutexTryLock, +[](PIN_MUTEX *mutex) { return change(mutex->is_held_, FREE, HELD); });
    redirect(
        PIN_MutexUnlock, +[](PIN_MUTEX *mutex) { give(mutex->is_held_); });
    redirect(PIN_RWMutexReadLock, insist<try_to_read>);
    redirect(PIN_RWMutexWriteLock, insist<try_to_write>);
    redirect(PIN_RWMutexTryReadLock, try_to_read);
    redirect(PIN_RWMutexTryWriteLock, try_to_write);
    redirect(PIN_RWMutexUnlock, unlock_shared);
    redirect(PIN_SemaphoreSet, set_semaphore);
    redirect(PIN_SemaphoreWait, await_semaphore);
    redirect(PIN_SemaphoreTimedWait, await_semaphore_for);
}

} // namespace superdbi_pin
