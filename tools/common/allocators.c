#include "allocators.h"

#include <string.h>

#define NONE NO_ARGUMENT

static const struct allocator functions[] = {
    {"malloc", 0, NONE, NONE, false},        {"calloc", 1, 0, NONE, false},
    {"realloc", 1, NONE, 0, false},          {"reallocarray", 2, 1, 0, false},
    {"aligned_alloc", 1, NONE, NONE, false}, {"memalign", 1, NONE, NONE, false},
    {"posix_memalign", 2, NONE, NONE, true}, {"valloc", 0, NONE, NONE, false},
    {"pvalloc", 0, NONE, NONE, false},       {"free", NONE, NONE, 0, false},
};

/* Each stands for all that begin so: with nothrow, an alignment or a size too. */
static const struct allocator operators[] = {
    {"_Znwm", 0, NONE, NONE, false},
    {"_Znam", 0, NONE, NONE, false},
    {"_ZdlPv", NONE, NONE, 0, false},
    {"_ZdaPv", NONE, NONE, 0, false},
};

/* Placement new and delete, and a program's own forms, take other parameters. */
static bool has_standard_parameters(const char *rest)
{
    rest += *rest == 'm';
    return *rest == '\0' || strcmp(rest, "RKSt9nothrow_t") == 0 ||
           strncmp(rest, "St11align_val_t", strlen("St11align_val_t")) == 0;
}

const struct allocator *allocator_find(const char *symbol)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (*symbol == *functions[i].symbol && strcmp(symbol, functions[i].symbol) == 0)
            return &functions[i];
    }
    for (size_t i = 0; *symbol == '_' && i < sizeof operators / sizeof *operators; i++) {
        size_t length = strlen(operators[i].symbol);
        if (strncmp(symbol, operators[i].symbol, length) == 0 && strchr(symbol, '.') == NULL &&
            has_standard_parameters(symbol + length))
            return &operators[i];
    }
    return NULL;
}

bool allocator_may_store_result(const sdbi_insn *insn)
{
    if (sdbi_insn_memory_count(insn) != 1)
        return false;
    const sdbi_memory memory = sdbi_insn_memory(insn, 0);
    if (memory.reads || memory.on_stack || memory.by_element || memory.size != sizeof(uint64_t))
        return false;
    const sdbi_function *function = sdbi_function_at(sdbi_insn_address(insn));
    return function != NULL && strstr(sdbi_function_symbol(function), "posix_memalign") != NULL;
}
