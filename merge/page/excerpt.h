/* Some lines of one source file, which may be missing, changed, huge or no text at all. */
#ifndef PAGE_EXCERPT_H
#define PAGE_EXCERPT_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* A SourceFile of browser/model.js with these lines, which are unsigned numbers in any order, and
 * their neighbours. One that was written after `built_ns` is called changed. */
json_t *excerpt_read(const char *path, GArray *lines, uint64_t built_ns);

#endif
