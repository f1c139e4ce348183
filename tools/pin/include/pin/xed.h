/* XED's names for instructions, categories and extensions. Neither its numbers nor its decoder. */
#ifndef SUPERDBI_PIN_XED_H
#define SUPERDBI_PIN_XED_H

#include "xed_names.h"

/* clang-format off */
#define SUPERDBI_PIN_ICLASS_(name) XED_ICLASS_##name,
#define SUPERDBI_PIN_CATEGORY_(name) XED_CATEGORY_##name,
#define SUPERDBI_PIN_EXTENSION_(name) XED_EXTENSION_##name,

enum xed_iclass_enum_t {
    XED_ICLASS_INVALID, SUPERDBI_PIN_ICLASSES(SUPERDBI_PIN_ICLASS_) XED_ICLASS_LAST
};
enum xed_category_enum_t {
    XED_CATEGORY_INVALID, SUPERDBI_PIN_CATEGORIES(SUPERDBI_PIN_CATEGORY_) XED_CATEGORY_LAST
};
enum xed_extension_enum_t {
    XED_EXTENSION_INVALID, SUPERDBI_PIN_EXTENSIONS(SUPERDBI_PIN_EXTENSION_) XED_EXTENSION_LAST
};
/* clang-format on */

extern "C" {
const char *xed_iclass_enum_t2str(xed_iclass_enum_t iclass);
const char *xed_category_enum_t2str(xed_category_enum_t category);
const char *xed_extension_enum_t2str(xed_extension_enum_t extension);

/* INVALID if there is none of that name. */
xed_iclass_enum_t str2xed_iclass_enum_t(const char *name);
xed_category_enum_t str2xed_category_enum_t(const char *name);
xed_extension_enum_t str2xed_extension_enum_t(const char *name);
}

#endif
