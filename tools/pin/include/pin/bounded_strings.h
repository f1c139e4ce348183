/* The string functions with `_s` that Pin's C library has. Text that does not fit is cut short by
 * the printing ones, and refused by the others, which then leave an empty string. */
#ifndef SUPERDBI_PIN_BOUNDED_STRINGS_H
#define SUPERDBI_PIN_BOUNDED_STRINGS_H

#include <cerrno>
#include <cstdio>
#include <cstring>

#ifndef sprintf_s
#define sprintf_s snprintf
#endif
#ifndef snprintf_s
#define snprintf_s snprintf
#endif
#ifndef vsnprintf_s
#define vsnprintf_s vsnprintf
#endif

/* As templates, these give way to a tool's own functions of the same names. */
template <typename = void> size_t strnlen_s(const char *text, size_t most)
{
    return text != nullptr ? strnlen(text, most) : 0;
}

template <typename = void> int memcpy_s(void *to, size_t room, const void *from, size_t size)
{
    if (size > room) {
        memset(to, 0, room);
        return ERANGE;
    }
    memcpy(to, from, size);
    return 0;
}

template <typename = void> int strncpy_s(char *to, size_t room, const char *from, size_t most)
{
    const size_t length = strnlen(from, most < room ? most : room);
    const int err = memcpy_s<>(to, room, from, length < room ? length : room + 1);
    if (err == 0)
        to[length] = '\0';
    return err;
}

template <typename = void> int strcpy_s(char *to, size_t room, const char *from)
{
    return strncpy_s<>(to, room, from, room);
}

#endif
