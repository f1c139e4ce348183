#include "merge/page/page.h"

#include "merge/page/data.h"
#include "merge/page/html.h"
#include "merge/page/timeline.h"

#include <glib.h>
#include <utlist.h>

/* From assets.S. */
extern const char page_style[], page_script[];

/* The policy lets the page run its own script alone, and load nothing. */
static void write_head(FILE *page)
{
    uint8_t digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)page_script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    fprintf(page,
            "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
            "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
            "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
            "<style>\n%s</style>\n",
            hash, page_style);
}

static void write_title(FILE *page, const char *element, const char *tool_name, const json_t *run)
{
    fprintf(page, "<%s>", element);
    html_text(page, tool_name);
    fputs(": ", page);
    html_text(page, basename(member_text(run, "executable")));
    fprintf(page, "</%s>\n", element);
}

static void write_lines(FILE *page, const char *label, const json_t *lines)
{
    size_t index;
    const json_t *line;
    json_array_foreach (lines, index, line) {
        fprintf(page, "<p>%s", label);
        html_words(page, line);
        fputs("</p>\n", page);
    }
}

static bool has_estimate(const struct report_tree *total)
{
    const struct report_item *item = total->items;
    while (item != NULL && strcmp(item->name, "estimate") != 0)
        item = item->next;
    return item != NULL;
}

static void write_quality(FILE *page, const json_t *stats, const struct report_tree *total)
{
    const char *quality = member_text(stats, "result");
    fprintf(page, "<div class='verdict %s'><p>The result is <b>%s%s</b>%s.</p>\n", quality,
            strcmp(quality, "sample") == 0 ? "a " : "", quality,
            has_estimate(total) ? " for the regions, and <b>an estimate</b> for the whole run"
                                : "");
    write_lines(page, "", json_object_get(stats, "problems"));
    write_lines(page, "Note: ", json_object_get(stats, "notes"));
    fputs("</div>\n", page);
}

static void write_facts(FILE *page, const json_t *stats)
{
    static const char *const facts[][2] = {
        {"command", "command"}, {"options", "options"},  {"executable", "executable"},
        {"processor", "cpu"},   {"superdbi", "version"},
    };
    fputs("<h2>The run</h2>\n<dl class='facts'>\n", page);
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        fprintf(page, "<dt>%s<dd>", facts[i][0]);
        html_words(page, json_object_get(json_object_get(stats, "run"), facts[i][1]));
    }
    fprintf(page,
            "\n<dt>time<dd>%.2f s in all, and %.2f s in the program"
            "\n<dt>slices<dd>%.0f, with %.0f boundaries verified\n<dt>lanes<dd>%.0f\n</dl>\n",
            member_number(stats, "wall_s"), member_number(stats, "native_s"),
            member_number(stats, "slices"), member_number(stats, "boundaries_verified"),
            member_number(stats, "lanes"));
}

/* Counts get a gap after each three digits, which is not copied with them. */
static void write_value(FILE *page, const struct report_item *item)
{
    g_autofree char *text = item_describe_value(item, SIZE_MAX);
    size_t length = strlen(text), head = (length + 2) % 3 + 1;
    if (item->header.kind != ITEM_COUNT)
        html_text(page, text);
    else
        fprintf(page, "%.*s", (int)head, text);
    for (size_t at = head; item->header.kind == ITEM_COUNT && at < length; at += 3)
        fprintf(page, "<i>%.3s</i>", text + at);
}

/* These show even where scripts may not run. */
static void write_figures(FILE *page, const struct report_tree *total)
{
    const struct report_item *item;
    fputs("<h2>Results</h2>\n<dl class='figures'>\n", page);
    DL_FOREACH (total->items, item) {
        if (item_has_items(item))
            continue;
        fputs("<div><dt>", page);
        html_text(page, item->name);
        fputs("<dd>", page);
        write_value(page, item);
        fputs("</div>\n", page);
    }
    fputs("</dl>\n", page);
}

void page_write(FILE *page, const char *tool_name, const struct reports *reports,
                const json_t *stats)
{
    bool has_total = reports->total.bytes != NULL;
    struct report_tree total = reports_read(reports, WHOLE_RUN);
    write_head(page);
    write_title(page, "title", tool_name, json_object_get(stats, "run"));
    fputs("<nav></nav>\n", page);
    write_title(page, "h1", tool_name, json_object_get(stats, "run"));
    write_quality(page, stats, &total);
    if (has_total)
        write_figures(page, &total);
    fputs("<main><p class='aside'>The tables and charts need JavaScript.</p></main>\n"
          "<h2>Timeline</h2>\n<p class='legend'><span class='key native'>the program</span> "
          "<span class='key skipped'>not shown to the tool</span> "
          "<span class='key counting'>counting</span> <span class='key analysis'>the tool</span> "
          "<span class='key failed'>lost</span></p>\n",
          page);
    timeline_draw(page, stats);
    write_facts(page, stats);
    fputs("<script type='text/plain' id='model'>", page);
    data_write(page, reports, has_total ? &total : NULL, stats);
    fprintf(page, "</script>\n<script type='module'>%s</script>\n</html>\n", page_script);
}
