/* The shorthand in which rules are written. Arguments are numbered from 0. */
#ifndef SYSCALLS_SYSCALL_ROWS_H
#define SYSCALLS_SYSCALL_ROWS_H

#include "master/capture/syscalls/syscall_table.h"

/* clang-format off */
#define PLAIN                   {.handling = HANDLE_JOURNAL}
#define LOGS(...)               {.handling = HANDLE_JOURNAL, LOGGED, .outputs = {__VA_ARGS__}}
#define WRITES(...)             {.handling = HANDLE_JOURNAL, .outputs = {__VA_ARGS__}}
#define USES(kind, n, ...)      {.handling = HANDLE_JOURNAL, .file = {kind, n, BY_DESCRIPTOR}, __VA_ARGS__}
#define NAMES(kind, n, by, ...) {.handling = HANDLE_JOURNAL, .file = {kind, n, by}, __VA_ARGS__}
#define WAITS(...)              {.handling = HANDLE_JOURNAL, .waiting = WAITS_AT_TIMES, .outputs = {__VA_ARGS__}}
#define SLEEPS(...)             {.handling = HANDLE_JOURNAL, .waiting = WAITS_MOSTLY, .outputs = {__VA_ARGS__}}
#define LOCKS(...)              {.handling = HANDLE_JOURNAL, .waiting = WAITS_FOR_LOCK, .outputs = {__VA_ARGS__}}
#define WAITS_FOR(how, ...)     {.handling = HANDLE_JOURNAL, .waiting = WAITS_AT_TIMES, how, .outputs = {__VA_ARGS__}}
#define HAS(...)                {.handling = HANDLE_JOURNAL, __VA_ARGS__}
#define NOTHING                 {OUTPUT_NONE, 0, 0, 0, WRITTEN_ALWAYS}
#define HANDLED(how)            {.handling = (how)}
#define REFUSED(error)          {.handling = HANDLE_SKIP, .skip_result = -(error)}
#define RELEASES(cause, ...) {.handling = HANDLE_RELEASE, .release_cause = (cause), __VA_ARGS__}
#define FILTERS(cause, ...) {.handling = HANDLE_FILTER, .release_cause = (cause), __VA_ARGS__}
#define WRITES_LATER(cause, ...) RELEASES(cause, .leaves_first = true, .ends_with_image = true, __VA_ARGS__)
#define MOVES_THREAD            {.handling = HANDLE_RELEASE, .release_cause = NAMESPACE_CAUSE, .moves_thread = true}
#define LIMIT(...)              {.handling = HANDLE_JOURNAL, .is_setting = true, .is_limit = true, .outputs = {__VA_ARGS__}}
#define SETTING(...)            {.handling = HANDLE_JOURNAL, .is_setting = true, .outputs = {__VA_ARGS__}}
#define VARIES(function)        {.variant = (function)}

#define BYTES(pointer, size)         {OUTPUT_FIXED, pointer, 0, size, WRITTEN_ALWAYS}
#define ONE(pointer, type)           {OUTPUT_FIXED, pointer, 0, sizeof(type), WRITTEN_ALWAYS}
#define ANSWER(pointer, type)        {OUTPUT_FIXED, pointer, 0, sizeof(type), WRITTEN_ON_SUCCESS}
#define REMAINDER(pointer)           {OUTPUT_FIXED, pointer, 0, sizeof(struct timespec), WRITTEN_ON_FAILURE}
#define POLLED(pointer, count)       {OUTPUT_POLLED, pointer, count, sizeof(struct pollfd), WRITTEN_ALWAYS}
#define RESULT(pointer, count, type) {OUTPUT_RESULT, pointer, count, sizeof(type), WRITTEN_ON_SUCCESS}
#define BITS(pointer, count)         {OUTPUT_BITS, pointer, count, 0, WRITTEN_ON_SUCCESS}
#define SIZED(pointer, length)       {OUTPUT_SIZED, pointer, length, 0, WRITTEN_ON_SUCCESS}
#define IOVEC(pointer, count)        {OUTPUT_IOVEC, pointer, count, 0, WRITTEN_ON_SUCCESS}
#define MESSAGE(pointer)             {OUTPUT_MESSAGE, pointer, 0, 0, WRITTEN_ON_SUCCESS}
#define RECEIVED(pointer, count)     {OUTPUT_RECEIVED, pointer, count, 0, WRITTEN_ON_SUCCESS}
#define SENT(pointer, count)         {OUTPUT_SENT, pointer, count, 0, WRITTEN_ON_SUCCESS}
#define ETHTOOL(pointer)             {OUTPUT_ETHTOOL, pointer, 0, 0, WRITTEN_ALWAYS}

#define INPUT(shape, flags)          .transfer = {shape, 1, flags, .from = 1}
#define OUTPUT(shape, flags)         .transfer = {shape, 1, flags, .to = 1}
#define BETWEEN(in, out, size)       .transfer = {MOVES_BETWEEN, size, .from = (in) + 1, .to = (out) + 1}
#define TIMEOUT(kind, n, result)     .timeout = {kind, n, result}
#define LOGGED                       .is_logged = true
#define OWN_MASK                     .has_own_mask = true
/* clang-format on */

#define FILTER_CAUSE "installs a seccomp filter, which would see superdbi's own calls"
#define SUBREAPER_CAUSE "adopts orphans, and would get the snapshots too"
#define RING_CAUSE "uses io_uring, through which the kernel writes its memory unseen"
#define AIO_CAUSE "uses AIO, through which the kernel writes its memory unseen"
#define USERFAULTFD_CAUSE "uses userfaultfd, through which its memory is filled unseen"
#define NAMESPACE_CAUSE "changes its namespaces or its root, where slices could not follow"

/* syscall_requests.c: a request that has no row is a cut. */
struct syscall_rule rule_for_request(const struct call *call);

#endif
