/* Calls the program's function `offered` before its function `answer`. */
#include <superdbi.h>

static void call(uint64_t address)
{
    sdbi_call_function(address, &(sdbi_arguments){0});
}

static void instrument_image(sdbi_image *image)
{
    sdbi_function *answer = sdbi_image_find_function(image, "answer");
    const uint64_t offered = sdbi_image_find_symbol(image, "offered");
    if (answer != NULL && offered != 0)
        SDBI_CHANGE(sdbi_on_entry(answer), call, sdbi_constant(offered));
}

SDBI_TOOL(.name = "calls_offered", .instrument_image = instrument_image);
