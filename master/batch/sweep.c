#include "master/batch/sweep.h"

#include "master/host.h"
#include "master/options.h"

static bool is_given(const struct batch_request *request, const char *name)
{
    if (!options_include(name))
        return batch_find_option(request->tool_words, name) != NULL;
    return batch_find_option((char **)request->run_words->pdata, name) != NULL ||
           batch_find_option((char **)request->pool_words->pdata, name) != NULL;
}

static char *take_name(const struct batch_request *request, const char *sweep)
{
    static const char *const unfit[] = {"t",        "o",      "json",  "stats",   "report", "help",
                                        "timeline", "outdir", "share", "timeout", "jobs",   NULL};
    const char *start = sweep + strspn(sweep, "-");
    size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    if (length == 0 || start[length] != '=' || !g_utf8_validate(sweep, -1, NULL))
        fatal(EXIT_SUPERDBI_FAILED,
              "-sweep takes OPTION=A/B/C, such as LL=1M,16,64/8M,16,64, not '%s'", sweep);
    char *name = g_strndup(start, length);
    if (g_strv_contains(unfit, name))
        fatal(EXIT_SUPERDBI_FAILED, "-sweep cannot vary -%s; run a batch for each value", name);
    if (is_given(request, name))
        fatal(EXIT_SUPERDBI_FAILED, "-%s is both given and swept; put all its values in the -sweep",
              name);
    return name;
}

/* Each is OPTION=VALUE. */
static char **split_settings(const char *name, const char *sweep)
{
    const char *text = strchr(sweep, '=') + 1;
    g_auto(GStrv) values = g_regex_split_simple("(?<!\\\\)/", *text != '\0' ? text : "/", 0, 0);
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (size_t i = 0; values[i] != NULL; i++) {
        if (*values[i] == '\0' || g_str_has_suffix(text, "/") != g_str_has_suffix(text, "\\/"))
            fatal(EXIT_SUPERDBI_FAILED,
                  "-sweep %s has an empty value; a slash within a value is written \\/", sweep);
        if (g_strv_contains((const char *const *)values + i + 1, values[i]))
            fatal(EXIT_SUPERDBI_FAILED, "-sweep %s has '%s' twice", sweep, values[i]);
        g_autoptr(GString) setting = g_string_new(NULL);
        g_string_printf(setting, "%s=%s", name, values[i]);
        g_string_replace(setting, "\\/", "/", 0);
        g_strv_builder_add(settings, setting->str);
    }
    return g_strv_builder_end(settings);
}

static GPtrArray *combine(const GPtrArray *earlier, char **settings)
{
    if ((size_t)earlier->len * g_strv_length(settings) > CONFIGURATIONS_MAX)
        fatal(EXIT_SUPERDBI_FAILED,
              "the sweeps make more than %d configurations, which is the limit",
              CONFIGURATIONS_MAX);
    GPtrArray *combined = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (size_t i = 0; i < earlier->len; i++) {
        for (char **setting = settings; *setting != NULL; setting++) {
            g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
            g_strv_builder_addv(builder, earlier->pdata[i]);
            g_strv_builder_add(builder, *setting);
            g_ptr_array_add(combined, g_strv_builder_end(builder));
        }
    }
    return combined;
}

GPtrArray *sweep_expand(const struct batch_request *request)
{
    GPtrArray *configurations = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_ptr_array_add(configurations, g_new0(char *, 1));
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < request->sweeps->len; i++) {
        char *name = take_name(request, request->sweeps->pdata[i]);
        if (!g_hash_table_add(names, name))
            fatal(EXIT_SUPERDBI_FAILED, "-%s is swept twice; put all its values in one -sweep",
                  name);
        g_auto(GStrv) settings = split_settings(name, request->sweeps->pdata[i]);
        g_autoptr(GPtrArray) earlier = configurations;
        configurations = combine(earlier, settings);
    }
    return configurations;
}
