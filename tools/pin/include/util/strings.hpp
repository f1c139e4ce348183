/* Numbers as text, as Pin's kit has them. A width is filled with zeros. */
#ifndef SUPERDBI_PIN_UTIL_STRINGS_HPP
#define SUPERDBI_PIN_UTIL_STRINGS_HPP

#include "../pin/text.h"

namespace UTIL
{

template <typename Whole> std::string GetDecString(Whole number, int width = 0)
{
    const std::string digits = std::to_string(number);
    const size_t least = width > 0 ? static_cast<size_t>(width) : 0;
    return std::string(least > digits.size() ? least - digits.size() : 0, '0') + digits;
}

template <typename Whole>
std::string GetHexString(Whole number, bool has_prefix = true, int width = 0)
{
    return LEVEL_BASE::StringHex(static_cast<typename std::make_unsigned<Whole>::type>(number),
                                 static_cast<unsigned>(width), has_prefix);
}

template <typename Target>
std::string GetHexString(Target *pointer, bool has_prefix = true, int width = 0)
{
    return GetHexString(reinterpret_cast<uintptr_t>(pointer), has_prefix, width);
}

} // namespace UTIL

#endif
