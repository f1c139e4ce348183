/* Pin's thread numbers and thread data, for threads that run at once. */
#include "tools/pin/probes/probes.h"

#include <pin/threads.h>

#include <algorithm>
#include <atomic>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace superdbi_pin
{

/* A thread that has ended keeps its place until its id is wanted again: Fini may read its data. */
static struct {
    std::atomic<bool> is_live;
    void *data[MAX_CLIENT_TLS_KEYS];
} threads[PIN_MAX_THREADS];
static std::atomic<PIN_THREAD_UID> threads_made;

static struct {
    std::atomic<bool> is_taken;
    DESTRUCTFUN destructor;
} keys[MAX_CLIENT_TLS_KEYS];

namespace
{

/* A thread gets its number when that is first wanted. */
struct OwnThread {
    OwnThread()
    {
        for (size_t tries = 0; tries < PIN_MAX_THREADS; tries++) {
            uid = threads_made++;
            id = uid % PIN_MAX_THREADS;
            if (threads[id].is_live.exchange(true))
                continue;
            if (uid >= PIN_MAX_THREADS)
                std::fill_n(threads[id].data, MAX_CLIENT_TLS_KEYS, nullptr);
            return;
        }
        sdbi_refuse("a Pin tool can follow at most %u threads at once", PIN_MAX_THREADS);
    }

    OwnThread(const OwnThread &) = delete;
    OwnThread &operator=(const OwnThread &) = delete;

    ~OwnThread()
    {
        for (size_t key = 0; key < MAX_CLIENT_TLS_KEYS; key++) {
            if (keys[key].destructor != nullptr && threads[id].data[key] != nullptr)
                keys[key].destructor(std::exchange(threads[id].data[key], nullptr));
        }
        threads[id].is_live = false;
    }

    THREADID id = 0;
    PIN_THREAD_UID uid = 0;
};

} // namespace

static const OwnThread &own_thread()
{
    static thread_local OwnThread own;
    return own;
}

THREADID find_thread_id()
{
    return own_thread().id;
}

static TLS_KEY create_key(DESTRUCTFUN destructor)
{
    for (TLS_KEY key = 0; key < static_cast<TLS_KEY>(MAX_CLIENT_TLS_KEYS); key++) {
        if (!keys[key].is_taken.exchange(true)) {
            keys[key].destructor = destructor;
            return key;
        }
    }
    return INVALID_TLS_KEY;
}

static bool is_key(TLS_KEY key)
{
    return static_cast<UINT32>(key) < MAX_CLIENT_TLS_KEYS && keys[key].is_taken;
}

static BOOL delete_key(TLS_KEY key)
{
    if (!is_key(key))
        return false;
    keys[key].destructor = nullptr;
    for (auto &thread : threads)
        thread.data[key] = nullptr;
    keys[key].is_taken = false;
    return true;
}

static BOOL set_data(TLS_KEY key, const VOID *data, THREADID thread)
{
    if (!is_key(key) || thread >= PIN_MAX_THREADS)
        return false;
    threads[thread].data[key] = const_cast<void *>(data);
    return true;
}

static BOOL set_own_data(TLS_KEY key, const VOID *data)
{
    return set_data(key, data, find_thread_id());
}

static VOID *get_data(TLS_KEY key, THREADID thread)
{
    return is_key(key) && thread < PIN_MAX_THREADS ? threads[thread].data[key] : nullptr;
}

static VOID *get_own_data(TLS_KEY key)
{
    return get_data(key, find_thread_id());
}

void redirect_threads()
{
    find_thread_id(); /* the first thread's is 0 */
    redirect(PIN_ThreadId, find_thread_id);
    redirect(
        PIN_ThreadUid, +[] { return own_thread().uid; });
    redirect(
        PIN_GetTid, +[] { return static_cast<OS_THREAD_ID>(syscall(SYS_gettid)); });
    redirect(
        PIN_Yield, +[] { sched_yield(); });
    redirect(PIN_CreateThreadDataKey, create_key);
    redirect(PIN_DeleteThreadDataKey, delete_key);
    redirect<BOOL, TLS_KEY, const VOID *, THREADID>(PIN_SetThreadData, set_data);
    redirect<BOOL, TLS_KEY, const VOID *>(PIN_SetThreadData, set_own_data);
    redirect<VOID *, TLS_KEY, THREADID>(PIN_GetThreadData, get_data);
    redirect<VOID *, TLS_KEY>(PIN_GetThreadData, get_own_data);
}

} // namespace superdbi_pin
