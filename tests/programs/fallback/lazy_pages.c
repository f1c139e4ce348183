/* Fills pages on demand, through userfaultfd. Usage: SCENARIO */
#include "../program.h"

#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    PAGES = 64,
    USER_MODE_ONLY = 1,
};

static int fd;
static bool is_served;
static uint8_t *pages, filler[PAGE];

static void open_descriptor(void)
{
    fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK | USER_MODE_ONLY);
    if (fd < 0)
        exit(77);
    CHECK(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
}

static void register_pages(void)
{
    open_descriptor();
    pages = map(PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    memset(filler, 7, PAGE);
    struct uffdio_register request = {{(uint64_t)pages, PAGES * PAGE},
                                      .mode = UFFDIO_REGISTER_MODE_MISSING};
    CHECK(ioctl(fd, UFFDIO_REGISTER, &request) == 0);
}

static void fill(uint64_t address)
{
    struct uffdio_copy copy = {address & -PAGE, (uint64_t)filler, .len = PAGE};
    CHECK(ioctl(fd, UFFDIO_COPY, &copy) == 0);
}

/* It insists on a message after each poll, as the manual's example does. But a tracer that comes or
 * goes interrupts a fault. */
static void *handle_faults(void *unused)
{
    for (size_t i = 0; i < PAGES;) {
        struct uffd_msg message;
        CHECK(poll(&(struct pollfd){fd, .events = POLLIN}, 1, -1) == 1);
        const bool is_read = read(fd, &message, sizeof message) == sizeof message;
        CHECK(is_read || is_served);
        if (is_read)
            fill(message.arg.pagefault.address);
        i += is_read;
    }
    return unused;
}

/* It takes the same path whether or not its pages are there. */
static __attribute__((noinline)) uint64_t touch_pages(void)
{
    volatile uint8_t *bytes = pages;
    uint64_t sum = 0;
    for (size_t i = 0; i < PAGES / 2; i += 2) {
        sum += bytes[i * PAGE];
        sum += __atomic_add_fetch(&bytes[(i + 1) * PAGE], 1, __ATOMIC_RELAXED);
    }
    void *to = pages + PAGES / 2 * PAGE;
    size_t count = PAGES / 2 * PAGE / sizeof sum;
    __asm__ volatile("rep stosq" : "+D"(to), "+c"(count) : "a"(1) : "memory");
    return sum + count + bytes[PAGES * PAGE - sizeof sum];
}

static __attribute__((noinline)) void check_sum(uint64_t sum)
{
    CHECK(sum == PAGES / 4 * (7 + 8) + 1);
}

static __attribute__((noinline)) void check_pages(void)
{
    check_sum(touch_pages());
    __asm__ volatile("");
}

static void probe(void)
{
    open_descriptor();
    close(fd);
}

static void fill_first(void)
{
    register_pages();
    for (size_t i = 0; i < PAGES; i++)
        fill((uint64_t)pages + i * PAGE);
    check_pages();
}

static void fill_in_thread(void)
{
    register_pages();
    const pthread_t handler = start_thread(handle_faults, NULL);
    check_pages();
    pthread_join(handler, NULL);
}

static void protect(uint64_t address, size_t size, uint64_t mode)
{
    CHECK(ioctl(fd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){{address, size}, mode}) ==
          0);
}

static void *allow_writes(void *unused)
{
    for (struct uffd_msg message; read(fd, &message, sizeof message) == sizeof message;)
        protect(message.arg.pagefault.address & -PAGE, PAGE, 0);
    return unused;
}

static void protect_pages(void)
{
    const int device = open("/dev/userfaultfd", O_RDWR);
    fd = ioctl(device, _IO(0xaa, 0) /* USERFAULTFD_IOC_NEW */, 0);
    if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0)
        exit(77);
    pages = memset(map(PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), 7, PAGES * PAGE);
    struct uffdio_register request = {{(uint64_t)pages, PAGES * PAGE},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    CHECK(ioctl(fd, UFFDIO_REGISTER, &request) == 0);
    protect((uint64_t)pages, PAGES * PAGE, UFFDIO_WRITEPROTECT_MODE_WP);
    start_thread(allow_writes, NULL);
    check_pages();
}

/* For -pid: it goes on until its input ends. */
static void serve(void)
{
    is_served = true;
    register_pages();
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, 0) == 0) {
        const pthread_t handler = start_thread(handle_faults, NULL);
        check_pages();
        pthread_join(handler, NULL);
        CHECK(madvise(pages, PAGES * PAGE, MADV_DONTNEED) == 0);
    }
    exit(0);
}

static void fill_never(void)
{
    register_pages();
    ualarm(100000, 0);
    check_pages();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"probe", probe},      {"first", fill_first},      {"thread", fill_in_thread},
        {"never", fill_never}, {"protect", protect_pages}, {"serve", serve},
        {NULL, NULL},
    };
    work(10);
    CHECK(argc == 2 && run_scenario(scenarios, argv[1]));
    work(10);
    puts("done");
    return 0;
}
