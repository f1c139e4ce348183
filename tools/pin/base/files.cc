/* The tool's files, which pass from process to process.
 *
 * The engine flushes libc's streams whenever a lane is put away. libstdc++ keeps no list of its
 * own, so these two functions stand in front of its, and make one.
 */
#include "tools/pin/base/layer.h"

#include <cerrno>
#include <dlfcn.h>
#include <fstream>
#include <mutex>
#include <set>

#define OPEN_SYMBOL "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode"
#define CLOSE_SYMBOL "_ZNSt13basic_filebufIcSt11char_traitsIcEE5closeEv"

namespace superdbi_pin
{

static std::mutex list_mutex; /* with probes, threads run at once */

/* The tool's constructors may open a file before this file's have run. */
static std::set<std::filebuf *> &open_buffers()
{
    static auto &buffers = *new std::set<std::filebuf *>;
    return buffers;
}

template <typename Function> static Function *find_original(Function *, const char *symbol)
{
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, symbol));
}

extern "C" {
SDBI_PUBLIC std::filebuf *before_open(std::filebuf *, const char *,
                                      std::ios::openmode) __asm__(OPEN_SYMBOL);
SDBI_PUBLIC std::filebuf *before_close(std::filebuf *) __asm__(CLOSE_SYMBOL);
int before_pclose(FILE *) __asm__("pclose");

std::filebuf *before_open(std::filebuf *buffer, const char *path, std::ios::openmode mode)
{
    static auto *original = find_original(before_open, OPEN_SYMBOL);
    std::unique_lock<std::mutex> guard(list_mutex);
    open_buffers().insert(buffer);
    guard.unlock();
    return original(buffer, path, mode);
}

/* The destructor calls it too. */
std::filebuf *before_close(std::filebuf *buffer)
{
    static auto *original = find_original(before_close, CLOSE_SYMBOL);
    std::unique_lock<std::mutex> guard(list_mutex);
    open_buffers().erase(buffer);
    guard.unlock();
    return original(buffer);
}

/* What main has started is no child of this process. superdbi waits for it at the end. */
int before_pclose(FILE *pipe)
{
    int status = find_original(before_pclose, "pclose")(pipe);
    return status < 0 && errno == ECHILD ? 0 : status;
}
}

void files_flush()
{
    std::lock_guard<std::mutex> guard(list_mutex);
    for (std::filebuf *buffer : open_buffers())
        buffer->pubsync();
}

} // namespace superdbi_pin
