/* Has the kernel write to memory with no call: io_uring and AIO. Usage: SCENARIO */
#include "../program.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

struct ring {
    int fd;
    struct io_uring_params params;
    uint8_t *queues;
    struct io_uring_sqe *entries;
};

static struct ring ring;
static int ends[2];

static volatile uint32_t *word(uint32_t offset)
{
    return (volatile uint32_t *)(ring.queues + offset);
}

static void *map_area(size_t size, off_t offset)
{
    void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, offset);
    CHECK(area != MAP_FAILED);
    return area;
}

static void set_up(uint32_t flags)
{
    ring.params = (struct io_uring_params){.flags = flags, .sq_thread_idle = 60000};
    ring.fd = (int)syscall(SYS_io_uring_setup, 4, &ring.params);
    if (ring.fd < 0 || !(ring.params.features & IORING_FEAT_FAST_POLL))
        exit(77);
    ring.queues = map_area(PAGE, IORING_OFF_SQ_RING);
    ring.entries = map_area(4 * sizeof *ring.entries, IORING_OFF_SQES);
    CHECK(*word(ring.params.sq_off.ring_entries) == 4 && pipe(ends) == 0);
}

static void enter(unsigned submits, unsigned awaits, unsigned flags)
{
    CHECK(syscall(SYS_io_uring_enter, ring.fd, submits, awaits, flags, NULL, 0) == submits);
}

static void queue(struct io_uring_sqe entry)
{
    const uint32_t tail = *word(ring.params.sq_off.tail);
    ring.entries[tail % 4] = entry;
    word(ring.params.sq_off.array)[tail % 4] = tail % 4;
    __atomic_store_n(word(ring.params.sq_off.tail), tail + 1, __ATOMIC_RELEASE);
}

static bool has_completion(void)
{
    return *word(ring.params.cq_off.head) != *word(ring.params.cq_off.tail);
}

static int take_result(void)
{
    const volatile struct io_uring_cqe *all = (void *)(ring.queues + ring.params.cq_off.cqes);
    CHECK(has_completion());
    const int result = all[*word(ring.params.cq_off.head) % ring.params.cq_entries].res;
    ++*word(ring.params.cq_off.head);
    return result;
}

static char text[8];

static void queue_read(void)
{
    queue((struct io_uring_sqe){
        .opcode = IORING_OP_READ, .fd = ends[0], .addr = (uint64_t)text, .len = 4, .off = ~0ULL});
}

static void check_read(void)
{
    CHECK(take_result() == 4 && strcmp(text, "data") == 0);
}

static void probe(void)
{
    static uint8_t answer[PAGE];
    aio_context_t context = 0;
    set_up(0);
    CHECK(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_PROBE, answer, 64) == 0);
    CHECK(syscall(SYS_io_uring_enter, -1, 1, 0, 0, NULL, 0) < 0);
    work(10);
    CHECK(munmap(ring.queues, PAGE) == 0 && close(ring.fd) == 0);
    if (syscall(SYS_io_setup, 1, &context) != 0)
        exit(77);
    work(10);
    CHECK(syscall(SYS_io_destroy, context) == 0);
}

/* As libuv does. */
static void control_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    set_up(0);
    for (unsigned i = 0; i < 30; i++) {
        for (int twice = 0; twice < 2; twice++)
            queue((struct io_uring_sqe){.opcode = IORING_OP_EPOLL_CTL,
                                        .fd = poller,
                                        .off = (uint64_t)ends[0],
                                        .len = i % 2 == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
                                        .addr = (uint64_t)&event});
        enter(2, 2, IORING_ENTER_GETEVENTS);
        CHECK(take_result() == 0);
        CHECK(take_result() == (i % 2 == 0 ? -EEXIST : -ENOENT));
        work(1);
    }
}

static void read_later(void)
{
    queue_read();
    enter(1, 0, 0);
    work(10);
    CHECK(write(ends[1], "data", 4) == 4);
    enter(0, 1, IORING_ENTER_GETEVENTS);
    check_read();
}

static void read_through_ring(void)
{
    set_up(0);
    read_later();
}

static void *write_later(void *unused)
{
    work(30);
    CHECK(write(ends[1], "data", 4) == 4);
    work(30);
    return unused;
}

static void wait_beside_thread(void)
{
    set_up(0);
    const pthread_t writer = start_thread(write_later, NULL);
    queue_read();
    enter(1, 1, IORING_ENTER_GETEVENTS);
    check_read();
    pthread_join(writer, NULL);
}

static void poll_queues(void)
{
    set_up(IORING_SETUP_SQPOLL);
    CHECK(write(ends[1], "data", 4) == 4);
    queue_read();
    while (!has_completion()) {
        if (*word(ring.params.sq_off.flags) & IORING_SQ_NEED_WAKEUP)
            enter(0, 0, IORING_ENTER_SQ_WAKEUP);
    }
    check_read();
}

static void use_in_child(void)
{
    set_up(0);
    CHECK(status_of(start_child(read_later)) == 0);
    CHECK(*word(ring.params.cq_off.tail) == 1);
}

static void read_with_aio(void)
{
    aio_context_t context = 0;
    struct io_event event;
    if (syscall(SYS_io_setup, 1, &context) != 0)
        exit(77);
    const int fd = make_file("input", 0);
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = (uint32_t)fd,
                           .aio_buf = (uint64_t)text,
                           .aio_nbytes = 4};
    CHECK(write(fd, "data", 4) == 4);
    CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    work(5);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1);
    CHECK(event.res == 4 && strcmp(text, "data") == 0);
}

/* For -pid: it has one of the kernel's threads, and reads its input through the ring. */
static void serve(void)
{
    set_up(0);
    puts("ready");
    fflush(stdout);
    do {
        queue((struct io_uring_sqe){.opcode = IORING_OP_READ,
                                    .flags = IOSQE_ASYNC,
                                    .addr = (uint64_t)text,
                                    .len = 1,
                                    .off = ~0ULL});
        while (!has_completion()) {
            syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0);
            work(1);
            usleep(1000);
        }
    } while (take_result() != 0);
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"probe", probe},
        {"epoll", control_epoll},
        {"read", read_through_ring},
        {"thread", wait_beside_thread},
        {"sqpoll", poll_queues},
        {"child", use_in_child},
        {"aio", read_with_aio},
        {"serve", serve},
        {NULL, NULL},
    };
    work(10);
    CHECK(argc == 2 && run_scenario(scenarios, argv[1]));
    work(10);
    puts("done");
    return 0;
}
