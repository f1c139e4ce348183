/* The names that programmers know, from those of C++ and Rust as the linker spells them. */
#include "tools/sdk/symbols/symbols.h"

#include <ctype.h>
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* From the C++ ABI. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool symbol_is_mangled(const char *name)
{
    return starts_with(name, "_Z") || starts_with(name, "_R");
}

/* Rust's legacy mangling has points of its own, before the hash that ends it. */
const char *symbol_find_suffix(const char *name)
{
    static const char mark[] = "17h";
    enum {
        HASH_DIGITS = 16
    };
    for (const char *at = name; starts_with(name, "_ZN") && (at = strstr(at, mark)) != NULL;) {
        at += strlen(mark);
        if (strspn(at, "0123456789abcdef") == HASH_DIGITS && at[HASH_DIGITS] == 'E')
            return strchrnul(at, '.');
    }
    return strchrnul(name, '.');
}

static char *demangle_cxx(const char *name)
{
    return starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
}

/* Rust comes first, since its legacy names are well-formed C++ too. */
const char *symbol_demangle(const char *name)
{
    const char *plain = rust_demangle(name, 0);
    plain = plain != NULL ? plain : demangle_cxx(name);
    return plain != NULL ? plain : name;
}

static bool is_short_for_cxx(const char *name, const char *demangled)
{
    static const char nameless[] = "(anonymous namespace)::", tag[] = "[abi:";
    for (;; name++, demangled++) {
        if (starts_with(demangled, nameless) && *name != '(')
            demangled += strlen(nameless);
        while (starts_with(demangled, tag) && *name != '[' && strchr(demangled, ']'))
            demangled = strchr(demangled, ']') + 1;
        if (*name == '\0')
            return *demangled == '\0' || (*demangled == '(' && strstr(demangled, ")::") == NULL);
        if (*name != *demangled)
            return false;
    }
}

/* What follows the `>` that closes the `<` at `text`. */
static const char *skip_brackets(const char *text)
{
    for (size_t depth = 0; *text != '\0'; text++) {
        depth += *text == '<';
        if (*text == '>' && text[-1] != '-' && --depth == 0)
            return text + 1;
    }
    return text;
}

/* Leaves out the generic arguments, and the brackets of `<Type>::method`, so that both manglings
 * give one path. Those of `<Type as Trait>::method` stay. */
static void shorten_rust(char *name)
{
    const char *from = name;
    char *to = name;
    while (*from != '\0') {
        if (*from == '<' && to > name && (isalnum((unsigned char)to[-1]) || to[-1] == '_'))
            from = skip_brackets(from);
        else if (starts_with(from, "::<") && !starts_with(from, "::<impl "))
            from = skip_brackets(from + strlen("::"));
        else
            *to++ = *from++;
    }
    *to = '\0';
    size_t length = name[0] == '<' ? (size_t)(skip_brackets(name) - name) : 0;
    if (length >= 2 && memmem(name, length, " as ", strlen(" as ")) == NULL) {
        memmove(name + length - 1, name + length, strlen(name + length) + 1);
        memmove(name, name + 1, strlen(name));
    }
}

static bool matches_rust(const char *name, const char *linked)
{
    char *plain = rust_demangle(linked, 0);
    if (plain == NULL)
        return false;
    bool matches = strcmp(name, plain) == 0;
    shorten_rust(plain);
    matches |= strcmp(name, plain) == 0;
    free(plain);
    return matches;
}

static bool matches_cxx(const char *name, const char *linked)
{
    char *plain = demangle_cxx(linked);
    bool matches = plain != NULL && is_short_for_cxx(name, plain);
    free(plain);
    return matches;
}

/* Compilers add suffixes such as .isra.0 to the copies of a function, and .cold or .part.0 to
 * pieces that are no way into it. */
bool symbol_goes_by(const struct symbol *symbol, const char *name)
{
    if (strcmp(symbol->name, name) == 0)
        return true;
    const char *suffix = symbol_find_suffix(symbol->name);
    if (symbol->is_cold || strstr(suffix, ".part") != NULL)
        return false;
    char *linked = strndupa(symbol->name, (size_t)(suffix - symbol->name));
    return strcmp(linked, name) == 0 || matches_rust(name, linked) || matches_cxx(name, linked);
}
