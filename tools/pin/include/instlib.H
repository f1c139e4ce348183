/* The helpers of Pin's kit that most tools get by this name. */
#ifndef SUPERDBI_PIN_INSTLIB_H
#define SUPERDBI_PIN_INSTLIB_H

#include "filter.H"
#include "icount.H"

#include <cctype>

#endif
