/* Makes the Nth call of a function or a system call fail, to test a program's error paths. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <superdbi.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LARGEST_ERRNO 4095

struct counts {
    uint64_t calls, failed;
    uint64_t without_errno; /* failures of a function at which errno could not be found */
};

static const char *const syscall_names[] = {
#include "syscall_names.inc"
};

static const char *const errno_names[] = {
#include "errno_names.inc"
};

/* These say by a null pointer that they have failed; all others are taken to say it by -1. */
static const char *const null_functions[] = {
    "aligned_alloc", "calloc",       "dlopen",   "fdopen",   "fgets",   "fopen",   "fopen64",
    "freopen",       "getcwd",       "malloc",   "memalign", "opendir", "popen",   "readdir",
    "realloc",       "reallocarray", "realpath", "strdup",   "strndup", "tmpfile", "valloc",
};

static const char *function_name, *syscall_name, *result_text, *errno_text;
static uint64_t nth = 1, times = 1;

static int64_t syscall_number, result;
static int error;
static uint64_t errno_location; /* the program's function of that name */

static const sdbi_option options[] = {
    {"function", SDBI_OPTION_TEXT, &function_name, "NAME", "the function that is to fail"},
    {"syscall", SDBI_OPTION_TEXT, &syscall_name, "NAME", "or the system call, by name or number"},
    {"nth", SDBI_OPTION_NUMBER, &nth, "N",
     "the first call that fails in each process; 0 only counts"},
    {"times", SDBI_OPTION_NUMBER, &times, "N", "how many calls fail from there; 0 for all"},
    {"result", SDBI_OPTION_TEXT, &result_text, "N",
     "what a call returns; by default -1, or 0 for malloc, fopen and their kin"},
    {"errno", SDBI_OPTION_TEXT, &errno_text, "NAME",
     "the error, such as ENOSPC, or 0 for none; by default ENOMEM"},
    {0},
};

static int64_t find_name(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] != NULL && strcmp(names[i], name) == 0)
            return (int64_t)i;
    }
    return -1;
}

static bool read_number(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = *text == '-' ? strtoll(text, &end, 0) : (int64_t)strtoull(text, &end, 0);
    return end != text && *end == '\0' && errno == 0;
}

static int64_t read_name_or_number(const char *text, const char *const *names, size_t count)
{
    int64_t number;
    return read_number(text, &number) ? number : find_name(text, names, count);
}

static void setup(void)
{
    if ((function_name == NULL) == (syscall_name == NULL))
        sdbi_refuse("failcall needs either -function NAME or -syscall NAME");
    if (syscall_name != NULL && (syscall_number = read_name_or_number(syscall_name, syscall_names,
                                                                      COUNT_OF(syscall_names))) < 0)
        sdbi_refuse("-syscall takes a name such as openat, or a number; not '%s'", syscall_name);
    int64_t given = errno_text != NULL
                        ? read_name_or_number(errno_text, errno_names, COUNT_OF(errno_names))
                        : ENOMEM;
    if (given < 0 || given > LARGEST_ERRNO)
        sdbi_refuse("-errno takes a name such as ENOSPC, or a number up to %d; not '%s'",
                    LARGEST_ERRNO, errno_text);
    error = (int)given;
    if (syscall_name != NULL && result_text != NULL && errno_text != NULL)
        sdbi_refuse("a system call has either a -result or an -errno");
    if (syscall_name != NULL)
        result = -error;
    else
        result = find_name(function_name, null_functions, COUNT_OF(null_functions)) >= 0 ? 0 : -1;
    if (result_text != NULL && !read_number(result_text, &result))
        sdbi_refuse("-result takes a whole number, not '%s'", result_text);
}

static bool is_due(struct counts *counts)
{
    counts->calls++;
    return nth != 0 && counts->calls >= nth && (times == 0 || counts->calls - nth < times);
}

static void fail_function(struct counts *counts)
{
    counts->failed++;
    if (error != 0 && errno_location != 0)
        sdbi_write(sdbi_call_function(errno_location, &(sdbi_arguments){0}).integer, &error,
                   sizeof error);
    counts->without_errno += error != 0 && errno_location == 0;
    sdbi_return((uint64_t)result);
}

/* glibc's has private copies of open, mmap and the like, which run before there is an errno. */
static bool is_dynamic_linker(sdbi_image *image)
{
    return !sdbi_image_is_main(image) && sdbi_image_find_symbol(image, "_rtld_global_ro") != 0;
}

static void instrument_image(sdbi_image *image)
{
    if (function_name == NULL || is_dynamic_linker(image))
        return;
    if (errno_location == 0)
        errno_location = sdbi_image_find_symbol(image, "__errno_location");
    sdbi_function *function = sdbi_image_find_function(image, function_name);
    sdbi_value counts = sdbi_pointer(sdbi_state());
    if (function != NULL)
        SDBI_CHANGE(SDBI_IF(sdbi_on_entry(function), is_due, counts), fail_function, counts);
}

static void unload_image(sdbi_image *image)
{
    if (errno_location >= sdbi_image_start(image) && errno_location < sdbi_image_end(image))
        errno_location = 0;
}

static void before_syscall(const sdbi_syscall *call)
{
    struct counts *counts = sdbi_state();
    if (syscall_name == NULL || call->number != syscall_number || !is_due(counts))
        return;
    counts->failed++;
    sdbi_skip_syscall(result);
}

static void combine(void *total, const void *process)
{
    struct counts *sum = total;
    const struct counts *part = process;
    sum->calls += part->calls;
    sum->failed += part->failed;
    sum->without_errno += part->without_errno;
}

static void report(const void *total, sdbi_report *out)
{
    const struct counts *counts = total;
    sdbi_report_count(out, "calls", counts->calls);
    sdbi_report_count(out, "failed", counts->failed);
    if (counts->calls == 0 && function_name != NULL)
        sdbi_report_text(
            out, "note",
            "no function of that name was called; it may be inlined, or have no symbol");
    if (counts->without_errno > 0)
        sdbi_report_count(out, "failed_without_errno", counts->without_errno);
}

SDBI_TOOL(.name = "failcall", .summary = "Makes the Nth call of a function or a system call fail.",
          .options = options, .setup = setup, .state_size = sizeof(struct counts),
          .instrument_image = instrument_image, .before_syscall = before_syscall, .reduce = combine,
          .report = report, .combine = combine, .unload_image = unload_image);
