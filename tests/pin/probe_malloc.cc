/* Replaces malloc and free with routines that use the tool's own heap, libc, locks and thread data.
 * Each total is the number of blocks of one size, counted in another way. */
#include "pin.H"

#include <atomic>
#include <pthread.h>

constexpr size_t BLOCK_BYTES = 777;

static KNOB<string> output(KNOB_MODE_WRITEONCE, "pintool", "o", "pin.out", "the file to write");

static void *(*allocate)(size_t);
static void (*release)(void *);
static PIN_LOCK lock;
static PIN_MUTEX mutex;
static PIN_RWMUTEX shared;
static TLS_KEY pin_key;
static pthread_key_t own_key;
static map<string, UINT64> by_text;
static UINT64 by_mutex, by_writer, by_client;
static std::atomic<UINT64> by_local, by_pin_key, by_own_key, torn_reads;
static bool is_child;

struct Local {
    ~Local()
    {
        by_local += sizes.size();
    }

    vector<size_t> sizes;
    list<void *> freed;
};

static thread_local Local local;

/* A lock that fails would lose some of these. */
static VOID AddSlowly(volatile UINT64 &counter)
{
    UINT64 before = counter;
    if (before % 64 == 0)
        PIN_Yield();
    counter = before + 1;
}

static VOID CountUnderLocks(const char *text)
{
    PIN_GetLock(&lock, static_cast<INT32>(PIN_ThreadId()) + 1);
    AddSlowly(by_text[text]);
    PIN_MutexLock(&mutex);
    PIN_ReleaseLock(&lock);
    AddSlowly(by_mutex);
    PIN_MutexUnlock(&mutex);
    PIN_LockClient();
    AddSlowly(by_client);
    PIN_UnlockClient();
    PIN_RWMutexWriteLock(&shared);
    AddSlowly(by_writer);
    PIN_RWMutexUnlock(&shared);
    PIN_RWMutexReadLock(&shared);
    UINT64 seen = by_writer;
    if (seen % 64 == 0)
        PIN_Yield();
    torn_reads += seen != by_writer;
    PIN_RWMutexUnlock(&shared);
}

static void *Allocate(size_t size)
{
    if (size != BLOCK_BYTES)
        return allocate(size);
    char text[32];
    snprintf(text, sizeof text, "%.1f%c", static_cast<double>(size), toupper(size > 0 ? 'b' : 0));
    vector<char> large(5000); /* too large for a thread's cache, so it takes the heap's lock */
    local.sizes.push_back(large.size());
    PIN_SetThreadData(pin_key, static_cast<char *>(PIN_GetThreadData(pin_key)) + 1);
    pthread_setspecific(own_key, static_cast<char *>(pthread_getspecific(own_key)) + 1);
    if (!is_child)
        CountUnderLocks(text);
    return allocate(size);
}

/* libc calls it as the very last thing in a thread. */
static void Release(void *block)
{
    local.freed.assign(1, block);
    release(block);
}

static VOID Load(IMG image, VOID *)
{
    if (IMG_Name(image).find("libc.so") == string::npos)
        return;
    allocate =
        (decltype(allocate))RTN_ReplaceProbed(RTN_FindByName(image, "malloc"), (AFUNPTR)Allocate);
    release = (decltype(release))RTN_ReplaceProbedEx(RTN_FindByName(image, "free"),
                                                     PROBE_MODE_DEFAULT, (AFUNPTR)Release);
}

static VOID Fini(INT32, VOID *)
{
    if (is_child)
        return;
    ofstream out(output.Value());
    for (auto &[text, count] : by_text)
        out << text << ' ' << count << '\n';
    out << "mutex " << by_mutex << "\nclient " << by_client << "\nwriter " << by_writer
        << "\nlocal " << by_local << "\npin_key " << by_pin_key << "\nown_key " << by_own_key
        << "\ntorn " << torn_reads << '\n';
}

int main(int argc, char *argv[])
{
    if (PIN_Init(argc, argv))
        return 1;
    pin_key = PIN_CreateThreadDataKey([](VOID *count) { by_pin_key += (ADDRINT)count; });
    pthread_key_create(&own_key, [](void *count) { by_own_key += (ADDRINT)count; });
    IMG_AddInstrumentFunction(Load, nullptr);
    PIN_AddForkFunctionProbed(
        FPOINT_AFTER_IN_CHILD, [](UINT32, VOID *) { is_child = true; }, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgramProbed();
}
