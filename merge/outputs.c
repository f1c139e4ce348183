#include "merge/outputs.h"

#include "tools/sdk/report.h"

#include <string.h>

__attribute__((nonnull)) static struct output_file *find_option(struct outputs *outputs,
                                                                const char *word)
{
    if (strncmp(word, "--", 2) == 0)
        word++;
    if (strcmp(word, "-o") == 0)
        return &outputs->text;
    return strcmp(word, "-json") == 0 ? &outputs->json : NULL;
}

bool outputs_configure(struct outputs *outputs, char *const *words, pid_t pid)
{
    for (; *words != NULL; words += 2) {
        struct output_file *file = find_option(outputs, words[0]);
        if (file == NULL) {
            fprintf(stderr,
                    "superdbi: %s has no option '%s': it takes -o FILE and -json FILE, and "
                    "superdbi's own options go before -t\n",
                    outputs->tool_name, words[0]);
            return false;
        }
        if (words[1] == NULL) {
            fprintf(stderr, "superdbi: %s needs a file name after it\n", words[0]);
            return false;
        }
        if (!output_file_prepare(file, words[1], pid))
            return false;
    }
    return true;
}

static void print_text(FILE *stream, const char *prefix, json_t *findings, json_t *verdict)
{
    report_print(stream, prefix, findings);
    const char *quality = json_string_value(json_object_get(verdict, "result"));
    if (strcmp(quality, "exact") != 0)
        fprintf(stream, "%sresult: %s\n", prefix, quality);
}

static bool write_text(struct output_file *file, json_t *findings, json_t *verdict)
{
    if (!output_file_open(file))
        return false;
    print_text(file->stream, "", findings, verdict);
    return output_file_close(file);
}

static bool write_json(struct output_file *file, json_t *findings, json_t *verdict)
{
    if (!output_file_open(file))
        return false;
    json_t *whole = json_copy(findings);
    json_object_update(whole, verdict);
    json_dumpf(whole, file->stream, JSON_INDENT(2));
    json_decref(whole);
    fputc('\n', file->stream);
    return output_file_close(file);
}

bool outputs_write(struct outputs *outputs, json_t *findings, json_t *verdict)
{
    char prefix[128];
    snprintf(prefix, sizeof prefix, "%s: ", outputs->tool_name);
    print_text(stderr, prefix, findings, verdict);
    bool written = true;
    if (outputs->text.path != NULL)
        written &= write_text(&outputs->text, findings, verdict);
    if (outputs->json.path != NULL)
        written &= write_json(&outputs->json, findings, verdict);
    return written;
}
