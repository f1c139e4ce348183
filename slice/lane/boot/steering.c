/* Two ways to have the kernel put mappings in the lane's image. To fill every other gap is the
 * safer, but takes terabytes of addresses, and leaves the image spread over gigabytes. Under a
 * limit on addresses or on files, a seccomp filter catches each mmap, and SIGSYS's handler picks
 * the place. */
#include "slice/contract/address_space.h"
#include "slice/lane/boot/boot.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define HIGHEST_GAP_END ((uint64_t)0x7ffffffff000)

/* So much is handed out in order. After that, what has been unmapped is looked for. */
#define PACKED_BYTES (128 * MIB)

_Static_assert(LANE_IMAGE >> 32 == (LANE_END - 1) >> 32, "the filter tests the high half");

/* Where vm.mmap_min_addr lets mappings start. An unlimited stack sends the kernel down there. */
static uint64_t find_lowest_address(void)
{
    uint64_t address = PAGE_BYTES;
    while (mmap((void *)address, PAGE_BYTES, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED &&
           (errno == EPERM || errno == EACCES))
        address += PAGE_BYTES;
    return address;
}

static void fill_gaps(void)
{
    struct regions regions = {0};
    errno = -address_space_read(0, &regions);
    boot_require(errno == 0, "read its mappings");
    regions_push(&regions, (struct region){.range = {HIGHEST_GAP_END, HIGHEST_GAP_END}});
    uint64_t gap = find_lowest_address();
    EACH_ITEM (region, &regions) {
        if (region->range.start > gap)
            boot_map(gap, region->range.start - gap, PROT_NONE, -1, 0);
        if (region->range.end > gap)
            gap = region->range.end;
    }
    free(regions.items);
    munmap((void *)BOOT_LIBRARIES, LANE_END - BOOT_LIBRARIES);
}

/* The thread pointer is the lane's here, so nothing of this program's C library may be called. */
static greg_t try_place(uint64_t place, const greg_t *registers)
{
    register greg_t flags __asm__("r10") = registers[REG_R10] | MAP_FIXED_NOREPLACE;
    register greg_t fd __asm__("r8") = registers[REG_R8];
    register greg_t offset __asm__("r9") = registers[REG_R9];
    greg_t result = SYS_mmap;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(place), "S"(registers[REG_RSI]), "d"(registers[REG_RDX]), "r"(flags),
                       "r"(fd), "r"(offset)
                     : "rcx", "r11", "memory");
    return result;
}

static void place_mapping(int signal, siginfo_t *info, void *context)
{
    static _Atomic uint64_t used;
    (void)signal;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs, result = -EEXIST;
    const uint64_t size = page_ceiling((uint64_t)registers[REG_RSI]),
                   next = atomic_fetch_add(&used, size);
    for (uint64_t place = BOOT_LIBRARIES + (next < PACKED_BYTES ? next : 0);
         result == -EEXIST && place < LANE_END && size <= LANE_END - place; place += MIB)
        result = try_place(place, registers);
    registers[REG_RAX] = result == -EEXIST ? -ENOMEM : result;
}

/* Programs that the tool starts inherit the filter, but have no code in the lane's range. */
static void catch_mappings(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, instruction_pointer) + sizeof(uint32_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LANE_IMAGE >> 32, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_FIXED | MAP_FIXED_NOREPLACE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sigaction action = {.sa_sigaction = place_mapping, .sa_flags = SA_SIGINFO};
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGSYS);
    boot_require(sigaction(SIGSYS, &action, NULL) == 0 &&
                     sigprocmask(SIG_UNBLOCK, &trap, NULL) == 0 &&
                     prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                           &(struct sock_fprog){COUNT_OF(code), code}) == 0,
                 "install its seccomp filter");
}

static bool is_limited(enum __rlimit_resource resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

void boot_steer_mappings(void)
{
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_FSIZE))
        catch_mappings();
    else
        fill_gaps();
}
