#include "slice/contract/probe_order.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TLS_TUNABLE "glibc.rtld.optional_static_tls="
#define USUAL_SPARE_TLS_BYTES 512

/* The dynamic linker reads each of its variables as often as it is given. */
enum {
    VARIABLE_LIBRARY,
    VARIABLE_TUNABLES,
    VARIABLE_NUMBERS, /* a space ends each */
    VARIABLE_WORDS,   /* each after its length, which is such a number */
    VARIABLE_COUNT,
};

static const char *const names[VARIABLE_COUNT] = {
    "LD_AUDIT=", "GLIBC_TUNABLES=", "SUPERDBI_PROBES=", "SUPERDBI_PROBE_TOOL="};

_Static_assert(VARIABLE_COUNT % 2 == 0, "they can be turned into entries of the auxiliary vector");

static bool is_variable(const char *entry, size_t which)
{
    return strncmp(entry, names[which], strlen(names[which])) == 0;
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment != NULL && environment[count] != NULL)
        count++;
    return count;
}

static size_t find_spare_tls_bytes(char *const *environment, size_t count)
{
    size_t bytes = USUAL_SPARE_TLS_BYTES;
    for (size_t i = 0; i < count; i++) {
        const char *found = strstr(environment[i], TLS_TUNABLE);
        if (found != NULL && is_variable(environment[i], VARIABLE_TUNABLES))
            bytes = strtoul(found + strlen(TLS_TUNABLE), NULL, 0);
    }
    return bytes;
}

char **probe_order_add(const struct probe_order *order, char *const *environment, size_t tls_bytes)
{
    size_t count = count_entries(environment), size;
    char *block;
    FILE *text = open_memstream(&block, &size);
    if (text == NULL)
        return NULL;
    size_t list_bytes = (count + VARIABLE_COUNT + 1) * sizeof(char *);
    fprintf(text, "%*s", (int)list_bytes, "");
    fprintf(text, "%s%s%c", names[VARIABLE_LIBRARY], order->library, '\0');
    fprintf(text, "%s" TLS_TUNABLE "%zu%c", names[VARIABLE_TUNABLES],
            find_spare_tls_bytes(environment, count) + tls_bytes, '\0');
    fprintf(text, "%s%d %d %d %c", names[VARIABLE_NUMBERS], order->first_process,
            order->follows_execv, order->is_quiet, '\0');
    fputs(names[VARIABLE_WORDS], text);
    for (char **word = order->words; *word != NULL; word++)
        fprintf(text, "%zu %s", strlen(*word), *word);
    if (fclose(text) != 0)
        return NULL;

    char **list = (char **)block, *next = block + list_bytes;
    for (size_t i = 0; i < count; i++)
        list[i] = environment[i];
    for (size_t i = 0; i < VARIABLE_COUNT; i++, next += strlen(next) + 1)
        list[count + i] = next;
    list[count + VARIABLE_COUNT] = NULL;
    return list;
}

static size_t read_number(char **text)
{
    size_t number = strtoul(*text, text, 10);
    *text += **text != '\0';
    return number;
}

static char **read_words(char *text)
{
    char **words = calloc(strlen(text) + 1, sizeof *words);
    for (char **word = words; word != NULL && *text != '\0'; word++) {
        size_t length = read_number(&text);
        *word = strndup(text, length);
        text += strnlen(text, length);
    }
    return words;
}

bool probe_order_take(struct probe_order *order, char **environment)
{
    size_t count = count_entries(environment);
    if (count < VARIABLE_COUNT)
        return false;
    char **own = environment + count - VARIABLE_COUNT, *values[VARIABLE_COUNT];
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        if (!is_variable(own[i], i))
            return false;
        values[i] = own[i] + strlen(names[i]);
    }
    /* Some programs look for the auxiliary vector right after the environment. */
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        own[i] = i % 2 == 0 ? NULL : (char *)AT_IGNORE;

    order->library = strdup(values[VARIABLE_LIBRARY]);
    order->first_process = (int)read_number(&values[VARIABLE_NUMBERS]);
    order->follows_execv = read_number(&values[VARIABLE_NUMBERS]) != 0;
    order->is_quiet = read_number(&values[VARIABLE_NUMBERS]) != 0;
    order->words = read_words(values[VARIABLE_WORDS]);
    return order->words != NULL && order->words[0] != NULL;
}
