/* Notes each image called `same` or `same.so` as it is loaded, and asks about it only in the
 * report: for the name and the source file of its function spin_a or spin_b. */
#include <string.h>
#include <superdbi.h>

static sdbi_image *images[16];
static size_t image_count;

static void instrument_image(sdbi_image *image)
{
    if (strstr(sdbi_image_path(image), "/same") != NULL &&
        image_count < sizeof images / sizeof(void *))
        images[image_count++] = image;
}

/* With this, an image that comes back is announced again. */
static void unload_image(sdbi_image *image)
{
    (void)image;
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    sdbi_report_list(out, "loads", 10);
    for (size_t i = 0; i < image_count; i++) {
        sdbi_function *function = sdbi_image_find_function(images[i], "spin_a");
        function = function != NULL ? function : sdbi_image_find_function(images[i], "spin_b");
        const char *file = function != NULL
                               ? sdbi_image_source(images[i], sdbi_function_address(function)).file
                               : NULL;
        char text[100];
        snprintf(text, sizeof text, "%s %s", function != NULL ? sdbi_function_name(function) : "?",
                 file != NULL ? basename(file) : "?");
        sdbi_report_text(out, NULL, text);
    }
    sdbi_report_close(out);
}

SDBI_TOOL(.name = "late_lookups", .instrument_image = instrument_image, .report = report,
          .unload_image = unload_image);
