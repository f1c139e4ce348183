/* The types of a function's arguments and result, for replacing or calling it. */
#ifndef SUPERDBI_PIN_PROTOTYPES_H
#define SUPERDBI_PIN_PROTOTYPES_H

#include "types.h"

#include <type_traits>

namespace superdbi_pin
{
struct Prototype;
}

namespace LEVEL_BASE
{

/* On x86-64 Linux all of these but the first mean the System V ABI. */
enum CALLINGSTD_TYPE {
    CALLINGSTD_INVALID,
    CALLINGSTD_DEFAULT,
    CALLINGSTD_CDECL,
    CALLINGSTD_REGPARMS,
    CALLINGSTD_STDCALL,
};

enum PARG_TYPE {
    PARG_TYPE_END,
    PARG_TYPE_VOID,
    PARG_TYPE_UNSIGNED, /* pointers too */
    PARG_TYPE_SIGNED,
    PARG_TYPE_REAL,      /* float or double */
    PARG_TYPE_AGGREGATE, /* a struct of integers and pointers, of up to 8 bytes */
};

struct PARG_T {
    PARG_TYPE type;
    UINT32 size;
};

typedef superdbi_pin::Prototype *PROTO;

/* The name is followed by a PIN_PARG for each argument, and by PIN_PARG_END(). */
PROTO PROTO_Allocate(PARG_T result, CALLINGSTD_TYPE standard, const char *name, ...);
VOID PROTO_Free(PROTO prototype);

} // namespace LEVEL_BASE

namespace superdbi_pin
{

template <typename Type> constexpr LEVEL_BASE::PARG_T describe_type()
{
    static_assert(sizeof(Type) <= 8, "PIN_PARG takes types of up to 8 bytes");
    return {
        std::is_floating_point<Type>::value                        ? LEVEL_BASE::PARG_TYPE_REAL
        : std::is_class<Type>::value || std::is_union<Type>::value ? LEVEL_BASE::PARG_TYPE_AGGREGATE
        : std::is_signed<Type>::value || std::is_enum<Type>::value ? LEVEL_BASE::PARG_TYPE_SIGNED
                                                                   : LEVEL_BASE::PARG_TYPE_UNSIGNED,
        sizeof(Type)};
}

template <> constexpr LEVEL_BASE::PARG_T describe_type<void>()
{
    return {LEVEL_BASE::PARG_TYPE_VOID, 0};
}

} // namespace superdbi_pin

#define PIN_PARG(...) ::superdbi_pin::describe_type<__VA_ARGS__>()
#define PIN_PARG_ENUM(type) PIN_PARG(type)
#define PIN_PARG_AGGREGATE(type) PIN_PARG(type)
#define PIN_PARG_END() (::LEVEL_BASE::PARG_T{::LEVEL_BASE::PARG_TYPE_END, 0})

#endif
