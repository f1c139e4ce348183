/* The caches of the machine that cachesim runs on. */
#ifndef CACHESIM_HOST_H
#define CACHESIM_HOST_H

#define HOST_CPUS "/sys/devices/system/cpu"

enum {
    HOST_TEXT_BYTES = 64,
};

/* Each is `SIZE,WAYS,LINE`, or empty if the kernel does not tell. With two levels, `l2` is "none".
 */
struct host_caches {
    char i1[HOST_TEXT_BYTES], d1[HOST_TEXT_BYTES], l2[HOST_TEXT_BYTES], last[HOST_TEXT_BYTES];
};

/* Where the CPUs differ, it takes the one with the largest D1, then L2, then L3, then the lowest
 * number. So the answer does not depend on the CPU that asks, as that of `cpuid` would. */
struct host_caches host_read_caches(const char *cpus_directory);

#endif
