/* Adds up how many frames of `descend` are under way at each call of `work`. */
#include <string.h>
#include <superdbi.h>

enum {
    FRAMES_MAX = 1 << 15,
};

static void count_frames(const sdbi_context *context)
{
    static sdbi_frame frames[FRAMES_MAX];
    const size_t count = sdbi_call_stack(context, frames, FRAMES_MAX);
    for (size_t i = 1; i < count; i++) {
        uint64_t address = 0;
        sdbi_function *function = sdbi_function_at(frames[i].pc - 1);
        sdbi_read(frames[i - 1].return_slot, &address, sizeof address);
        *(uint64_t *)sdbi_state() += function != NULL && address == frames[i].pc &&
                                     strcmp(sdbi_function_name(function), "descend") == 0;
    }
}

static void instrument_image(sdbi_image *image)
{
    sdbi_function *work =
        sdbi_image_is_main(image) ? sdbi_image_find_function(image, "work") : NULL;
    if (work != NULL)
        SDBI_CALL(sdbi_on_entry(work), count_frames, sdbi_all_registers());
}

static void reduce(void *total, const void *slice)
{
    *(uint64_t *)total += *(const uint64_t *)slice;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "frames", *(const uint64_t *)total);
}

SDBI_TOOL(.name = "stack_depths", .state_size = sizeof(uint64_t),
          .instrument_image = instrument_image, .reduce = reduce, .report = report);
