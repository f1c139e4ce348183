#include "merge/outputs.h"

#include <string.h>

static void print_text(FILE *stream, const char *prefix, const struct findings *findings,
                       json_t *verdict)
{
    findings_print(stream, findings, prefix, stream == stderr);
    const char *quality = json_string_value(json_object_get(verdict, "result"));
    if (strcmp(quality, "exact") != 0)
        fprintf(stream, "%sresult: %s\n", prefix, quality);
}

static bool write_text(struct output_file *file, const struct findings *findings, json_t *verdict)
{
    if (!output_file_open(file))
        return false;
    if (findings->output != NULL)
        fwrite(findings->output, 1, findings->output_size, file->stream);
    else
        print_text(file->stream, "", findings, verdict);
    return output_file_close(file);
}

static bool write_json(struct output_file *file, const struct findings *findings, json_t *verdict)
{
    if (!output_file_open(file))
        return false;
    json_t *whole = findings_to_json(findings);
    json_object_update(whole, verdict);
    json_dumpf(whole, file->stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(whole);
    fputc('\n', file->stream);
    return output_file_close(file);
}

bool outputs_write(struct outputs *outputs, const struct findings *findings, json_t *verdict)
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
