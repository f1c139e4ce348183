/* All the functions that a tool may mean by one name. */
#include "tools/sdk/symbols/symbols.h"

#include <ctype.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool marks_clone(const char *word)
{
    static const char *const marks[] = {"constprop.",   "isra.",   "lto_priv.", "llvm.", "__uniq.",
                                        "specialized.", "argprom", "argelim",   "arch_", "avx",
                                        "sse",          "ssse3",   "fma",       "bmi",   "popcnt"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (starts_with(word, marks[i]))
            return true;
    }
    return isdigit((unsigned char)*word) || strcmp(word, "default") == 0 ||
           starts_with(word, "default.");
}

/* Other suffixes mark what is no call of the function: its .part, an OpenMP region, a resolver. In
 * Go, what comes before the point is only the package. */
static bool is_whole_function(const char *suffix)
{
    for (; *suffix != '\0'; suffix = strchrnul(suffix + 1, '.')) {
        if (!marks_clone(suffix + 1))
            return false;
    }
    return true;
}

static bool is_spelt(const struct symbol *symbol, const char *name)
{
    if (!starts_with(symbol->name, name))
        return false;
    const char *suffix = symbol->name + strlen(name);
    return *suffix == '\0' || (*suffix == '.' && is_whole_function(suffix));
}

/* A word that the mangled name must have too, which spares demangling nearly all. Operators and
 * some names of std are abbreviated there. */
static size_t find_plain_word(const char *name, const char **word)
{
    const char *end = *word = name + strcspn(name, "(<");
    if (strstr(name, "operator") != NULL || strstr(name, "std::") != NULL)
        return 0;
    while (*word > name && (isalnum((unsigned char)(*word)[-1]) || (*word)[-1] == '_'))
        --*word;
    return (size_t)(end - *word);
}

bool symbol_is_wrapper(const struct symbol *symbol)
{
    static const char deleting_destructor[] = "D0Ev";
    size_t length = strcspn(symbol->name, "."), tail = strlen(deleting_destructor);
    return symbol->is_old_version ||
           (starts_with(symbol->name, "_ZN") && length > tail &&
            starts_with(symbol->name + length - tail, deleting_destructor));
}

const struct symbol *symbol_file_find_namesakes(struct symbol_file *file, const char *name,
                                                UT_array *found)
{
    const struct symbol *best = symbol_file_find_name(file, name);
    bool is_exact = best != NULL && best->is_function;
    if (!is_exact)
        best = NULL;
    const char *word;
    size_t length = find_plain_word(name, &word);
    for (const struct symbol *each = NULL; (each = utarray_next(file->symbols, each)) != NULL;) {
        if (!each->is_function)
            continue;
        if (!is_spelt(each, name) &&
            (is_exact || !symbol_is_mangled(each->name) ||
             memmem(each->name, strlen(each->name), word, length) == NULL ||
             !is_whole_function(symbol_find_suffix(each->name)) || !symbol_goes_by(each, name)))
            continue;
        utarray_push_back(found, &each);
        if (best == NULL || (!is_exact && symbol_is_wrapper(best) && !symbol_is_wrapper(each)))
            best = each;
    }
    return best;
}
