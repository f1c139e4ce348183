#include "tools/pin/calls/prototypes.h"

#include <cstdarg>

namespace superdbi_pin
{

ArgumentPlace ArgumentPlacer::next(bool is_real)
{
    if (is_real && vectors < VECTOR_ARGUMENTS)
        return {ArgumentPlace::VECTOR, vectors++};
    if (!is_real && integers < INTEGER_ARGUMENTS)
        return {ArgumentPlace::INTEGER, integers++};
    return {ArgumentPlace::STACK, words++};
}

bool is_real_argument(const Prototype *prototype, size_t index)
{
    return prototype != nullptr && index < prototype->arguments.size() &&
           prototype->arguments[index].type == PARG_TYPE_REAL;
}

ArgumentPlace place_argument(const Prototype *prototype, size_t index)
{
    ArgumentPlacer placer;
    for (size_t i = 0; i < index; i++)
        placer.next(is_real_argument(prototype, i));
    return placer.next(is_real_argument(prototype, index));
}

} // namespace superdbi_pin

namespace LEVEL_BASE
{

using namespace superdbi_pin;

PROTO PROTO_Allocate(PARG_T result, CALLINGSTD_TYPE /* standard */, const char *name, ...)
{
    auto *prototype = new Prototype{result, {}};
    va_list list;
    va_start(list, name);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it has just been started */
    for (PARG_T type = {}; (type = va_arg(list, PARG_T)).type != PARG_TYPE_END;) {
        if (type.type > PARG_TYPE_AGGREGATE || type.size > sizeof(ADDRINT))
            sdbi_refuse("the prototype of '%s' has no PIN_PARG_END()", name);
        if (type.type != PARG_TYPE_VOID)
            prototype->arguments.push_back(type);
    }
    va_end(list);
    return prototype;
}

/* Calls that were given the prototype still use it. */
VOID PROTO_Free(PROTO /* prototype */)
{
}

} // namespace LEVEL_BASE
