/* What the two files of superdbi-boot share. */
#ifndef LANE_BOOT_H
#define LANE_BOOT_H

#include "slice/lane/layout.h"

/* Behind the dynamic linker, whose data lies 2 MiB above its code in older builds. */
#define BOOT_STACK (LANE_IMAGE + 6 * MIB)
#define BOOT_STACK_BYTES (10 * MIB)
#define BOOT_LIBRARIES (BOOT_STACK + BOOT_STACK_BYTES)

/* These exit on failure. `action` follows "a lane cannot", and errno tells why. */
void boot_require(bool succeeded, const char *action);
void *boot_map(uint64_t address, uint64_t size, int protection, int fd, uint64_t offset);

/* From now on, a mapping whose place is left to the kernel lies in the lane's image. */
void boot_steer_mappings(void);

#endif
