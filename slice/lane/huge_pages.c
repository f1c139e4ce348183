/* Turns the busiest parts of a lane's arenas, stack and heap into huge pages.
 *
 * Each job is a new process, which takes a fault for every page of the lane that it touches.
 * That is half the cost of a short slice. A huge page takes one fault, but costs memory, and time
 * to make. So a part gets one when the faults that it has caused have cost about as much.
 */
#include "slice/contract/pagemap.h"
#include "slice/lane/lane.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    FAULTS_FOR_A_HUGE_PAGE = 2 * HUGE_PAGE_BYTES / PAGE_BYTES,
    FAULTS_BETWEEN_SURVEYS = 2048, /* a survey takes as long as a hundred */
    HUGE_PAGES_MAX = 32,
    HUGE_PAGES_FOR_A_JOB = 4,
};

static struct {
    uint64_t jobs, faults; /* since the last survey */
    size_t chosen_count, tried_count;
    guest_addr chosen[HUGE_PAGES_MAX];
    bool is_impossible;
    uint16_t faults_in[(LANE_IMAGE - LANE_START) / HUGE_PAGE_BYTES];
} huge;

/* This job stands for all since the last survey. */
static bool charge_page(void *unused, guest_addr page, uint64_t entry)
{
    (void)unused;
    (void)entry;
    uint16_t *faults = &huge.faults_in[(page - LANE_START) / HUGE_PAGE_BYTES];
    if (*faults == FAULTS_FOR_A_HUGE_PAGE)
        return true;
    *faults = (uint16_t)MIN(*faults + huge.jobs, FAULTS_FOR_A_HUGE_PAGE);
    if (*faults == FAULTS_FOR_A_HUGE_PAGE)
        huge.chosen[huge.chosen_count++] = page - page % HUGE_PAGE_BYTES;
    return huge.chosen_count < HUGE_PAGES_MAX;
}

void huge_pages_note_job(uint64_t faults)
{
    huge.jobs++;
    huge.faults += faults;
    if (huge.faults < FAULTS_BETWEEN_SURVEYS || huge.chosen_count == HUGE_PAGES_MAX ||
        huge.is_impossible)
        return;
    struct pagemap map;
    if (pagemap_open(&map, 0) == 0 && pagemap_can_skip(&map))
        (void)!pagemap_visit(&map, (struct range){LANE_START, LANE_IMAGE}, charge_page, NULL);
    else
        huge.is_impossible = true;
    pagemap_close(&map);
    huge.jobs = huge.faults = 0;
}

void huge_pages_make(void)
{
    size_t end = MIN(huge.chosen_count, huge.tried_count + HUGE_PAGES_FOR_A_JOB);
    while (huge.tried_count < end) {
        if (madvise((void *)huge.chosen[huge.tried_count++], HUGE_PAGE_BYTES, ADVICE_COLLAPSE) == 0)
            lane.counters.huge_pages_made++;
    }
}

void huge_pages_forget(void)
{
    huge = (__typeof__(huge)){0};
}
