/* This file is compiled to use the general registers alone, and calls no library. */
#include "slice/jit/lru/tally.h"

#include "slice/jit/lru/model.h"

static bool may_be_quick;

static struct request {
    guest_addr address;
    uint64_t counter, times, step;
} request;

void tally_prepare(struct cache *cache)
{
    for (size_t i = 0; i < ACCESSES_MAX; i++)
        cache->context->tallied_sites[i] = 0;
}

void tally_allow_quick_routine(void)
{
    may_be_quick = true;
}

static void count(guest_addr address, size_t counter, uint64_t times, uint64_t step)
{
    const uint64_t done = may_be_quick ? tally->count_quickly(address, counter, times, step) : 0;
    if (done == times)
        return;
    request = (struct request){address + done * step, counter, times - done, step};
    lru_state.call_engine();
}

static void count_repetitions(const struct lru_frame *frame, const struct tally_site *site)
{
    const guest_addr first = site->offset == RSI ? frame->rsi : frame->rdi;
    const uint64_t below = frame->address & FLAG_DF ? (frame->rcx - 1) * site->step : 0;
    if (frame->rcx > 0)
        count(first - below, site->counter, frame->rcx, site->step);
}

void tally_count_sites(struct lru_frame *frame)
{
    const struct tally_site *site = (const struct tally_site *)(lru_state.arena + frame->site);
    do {
        if (site->step != 0)
            count_repetitions(frame, site);
        else
            count(frame->address + (uint64_t)site->offset, site->counter, 1, 1);
    } while (!site++->is_last);
}

bool tally_has_request(void)
{
    return request.times != 0;
}

void tally_serve(void)
{
    const uint64_t times = request.times;
    request.times = 0;
    tally->count(request.address, request.counter, (int64_t)times, request.step);
}

void tally_take_back(struct cache *cache, guest_addr pc)
{
    struct jit_context *context = cache->context;
    for (size_t i = 0; i < ACCESSES_MAX; i++) {
        const struct tally_site *site =
            (const struct tally_site *)(cache->arena + context->tallied_sites[i]);
        if (context->tallied_sites[i] != 0 && site->pc == pc)
            tally->count(context->tallied_addresses[i], site->counter, -1, 1);
        context->tallied_sites[i] = 0;
    }
}
