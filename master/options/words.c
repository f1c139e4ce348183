#include "master/options/words.h"

#include "master/host.h"
#include "master/options/mistakes.h"
#include "master/options/values.h"

#include <glib.h>
#include <string.h>

bool word_is_option(const char *word)
{
    return word[0] == '-' && !IS_AMONG(word, "-", "--");
}

bool word_names(const char *word, const char *name)
{
    if (word[0] != '-')
        return false;
    word += word[1] == '-' ? 2 : 1;
    return strcspn(word, "=") == strlen(name) && g_str_has_prefix(word, name);
}

const struct option *words_find_option(enum subcommand subcommand, const char *word)
{
    OPTION_FOREACH (option) {
        if (table_offers(option, subcommand) && word_names(word, option->name))
            return option;
    }
    return NULL;
}

bool options_include(const char *name)
{
    g_autofree char *word = g_strconcat("-", name, NULL);
    return words_find_option(SUBCOMMAND_NONE, word) != NULL;
}

size_t words_span(const struct option *option, char *const *word)
{
    if (strchr(*word, '=') != NULL || word[1] == NULL || strcmp(word[1], "--") == 0)
        return 1;
    bool is_pins = option->act == value_ignored || option->act == value_pin_switch;
    return option->value_name != NULL || (is_pins && IS_AMONG(word[1], "0", "1")) ? 2 : 1;
}

struct given words_take_option(enum subcommand subcommand, char ***word)
{
    const struct option *option = words_find_option(subcommand, **word);
    if (option == NULL)
        mistake_in_option(subcommand, **word);
    const char *sign = strchr(**word, '=');
    size_t span = words_span(option, *word);
    const char *value = sign != NULL ? sign + 1 : span == 2 ? (*word)[1] : NULL;
    if (option->value_name == NULL && sign != NULL && option->act != value_pin_switch &&
        option->act != value_ignored)
        fatal(EXIT_SUPERDBI_FAILED, "-%s takes no value", option->name);
    if (option->value_name != NULL && (value == NULL || (span == 2 && strcmp(value, "-t") == 0)))
        fatal(EXIT_SUPERDBI_FAILED, "-%s needs a value: -%s %s", option->name, option->name,
              option->value_name);
    *word += span;
    return (struct given){option, value};
}

void words_apply(struct options *options, struct given given)
{
    given.option->act(options, given.option, given.value);
}

char *words_join(struct given given)
{
    return g_strconcat("-", given.option->name, given.value != NULL ? "=" : NULL, given.value,
                       NULL);
}
