/* What `superdbi doctor` tries. A probe does the thing itself, and reads the kernel's settings only
 * to explain a failure. Each runs in a process of its own, and so need not undo anything. */
#ifndef DOCTOR_PROBES_H
#define DOCTOR_PROBES_H

enum health {
    HEALTH_GOOD,
    HEALTH_LIMITED, /* runs work, at a cost */
    HEALTH_BROKEN,
};

struct probe_result {
    enum health health;
    const char *fact;
    const char *cost, *remedy; /* unless it is good */
};

typedef struct probe_result probe(void);

#define name_size(bytes) g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS)

#define COST_OF_ALL "no program can be analysed"

static inline struct probe_result probe_passes(const char *fact)
{
    return (struct probe_result){.health = HEALTH_GOOD, .fact = fact};
}

/* tracing.c */
probe probe_proc, probe_ptrace, probe_attaching, probe_rdtsc, probe_cpuid, probe_keys, probe_stub,
    probe_randomisation, probe_pinning, probe_pagemap;

/* kernel.c */
probe probe_kernel;

/* resources.c */
probe probe_cpus, probe_address_space, probe_processes;

/* memory.c */
probe probe_memory;

/* files.c */
probe probe_descriptors, probe_file_size, probe_memory_files, probe_scratch, probe_io_uring;

/* test_run.c: a whole run, which alone decides whether runs can work. */
probe probe_run;

#endif
