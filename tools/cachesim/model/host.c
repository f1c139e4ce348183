#include "host.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which CPUs are compared. A fourth level is left out. */
enum role {
    ROLE_D1,
    ROLE_L2,
    ROLE_L3,
    ROLE_I1,
    ROLES,
};

struct cpu {
    struct cache {
        bool exists;
        unsigned long bytes, ways, line_bytes; /* 0 if it is not told */
    } caches[ROLES];
};

/* Returns false if there is no such file. */
static bool read_word(const char *cpu, unsigned index, const char *name, char word[HOST_TEXT_BYTES])
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/cache/index%u/%s", cpu, index, name);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    const bool has_word = fgets(word, HOST_TEXT_BYTES, file) != NULL;
    fclose(file);
    return has_word;
}

static unsigned long read_number(const char *cpu, unsigned index, const char *name)
{
    char word[HOST_TEXT_BYTES], *unit;
    if (!read_word(cpu, index, name, word))
        return 0;
    const unsigned long number = strtoul(word, &unit, 10);
    return *unit == 'K' ? number << 10 : number;
}

static struct cpu read_cpu(const char *path)
{
    struct cpu cpu = {0};
    char type[HOST_TEXT_BYTES];
    for (unsigned index = 0; read_word(path, index, "type", type); index++) {
        const unsigned long level = read_number(path, index, "level");
        const bool is_for_code = strcmp(type, "Instruction\n") == 0;
        if (level == 0 || level > (is_for_code ? 1 : 3))
            continue;
        cpu.caches[is_for_code ? ROLE_I1 : ROLE_D1 + level - 1] =
            (struct cache){true, read_number(path, index, "size"),
                           read_number(path, index, "ways_of_associativity"),
                           read_number(path, index, "coherency_line_size")};
    }
    return cpu;
}

static bool is_larger(const struct cpu *cpu, const struct cpu *other)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (cpu->caches[role].bytes != other->caches[role].bytes)
            return cpu->caches[role].bytes > other->caches[role].bytes;
    }
    return false;
}

/* A hypervisor may make up a size that is no whole number of sets. */
static void describe(char text[HOST_TEXT_BYTES], const struct cache *cache)
{
    const unsigned long set_bytes = cache->ways * cache->line_bytes;
    if (set_bytes != 0 && cache->bytes >= set_bytes)
        snprintf(text, HOST_TEXT_BYTES, "%lu,%lu,%lu", cache->bytes - cache->bytes % set_bytes,
                 cache->ways, cache->line_bytes);
}

struct host_caches host_read_caches(const char *cpus_directory)
{
    struct cpu largest = {0};
    struct dirent **entries = NULL;
    const int count = scandir(cpus_directory, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", cpus_directory, entries[i]->d_name);
        const struct cpu cpu = read_cpu(path);
        if (is_larger(&cpu, &largest))
            largest = cpu;
        free(entries[i]);
    }
    free(entries);

    struct host_caches host = {.l2 = "none"};
    const bool has_l3 = largest.caches[ROLE_L3].exists;
    describe(host.i1, &largest.caches[ROLE_I1]);
    describe(host.d1, &largest.caches[ROLE_D1]);
    describe(host.last, &largest.caches[has_l3 ? ROLE_L3 : ROLE_L2]);
    if (has_l3 && largest.caches[ROLE_L2].exists) {
        host.l2[0] = '\0';
        describe(host.l2, &largest.caches[ROLE_L2]);
    }
    return host;
}
