/* A function's prototype, and where the System V ABI puts its arguments. */
#ifndef CALLS_PROTOTYPES_H
#define CALLS_PROTOTYPES_H

#include "tools/pin/base/layer.h"

#include <pin/prototypes.h>

#include <vector>

namespace superdbi_pin
{

constexpr size_t INTEGER_ARGUMENTS = 6, VECTOR_ARGUMENTS = 8;

struct Prototype {
    PARG_T result;
    std::vector<PARG_T> arguments;
};

struct ArgumentPlace {
    enum {
        INTEGER,
        VECTOR,
        STACK
    } kind;
    size_t index; /* among the argument registers of that kind, or the words above the return
                     address */
};

/* Gives the places of a call's arguments, one after the other. */
class ArgumentPlacer
{
  public:
    ArgumentPlace next(bool is_real);

  private:
    size_t integers = 0, vectors = 0, words = 0;
};

/* Arguments that the prototype lacks, or all if it is null, count as integers. */
bool is_real_argument(const Prototype *prototype, size_t index);
ArgumentPlace place_argument(const Prototype *prototype, size_t index);

} // namespace superdbi_pin

#endif
