/* The tool's thread-local data. These take the place of the dynamic linker's and libc's functions
 * in its namespace: the first would allocate with the program's malloc, which may be probed, and
 * the keys of two copies of libc would share their places in a thread. */
#include "probes/process/threads.h"
#include "tools/base/macros.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

struct tls_index {
    uint64_t module, offset;
};

struct module {
    const void *image;
    size_t image_bytes, alignment;
    size_t bytes; /* 0 until the rest is known */
};

struct destructor {
    void (*function)(void *object);
    void *object;
    struct destructor *next;
};

SDBI_PUBLIC void *__tls_get_addr(const struct tls_index *index);
SDBI_PUBLIC int __cxa_thread_atexit_impl(void (*function)(void *), void *object, void *library);

static struct module modules[MODULES_MAX];
static void (*key_destructors[KEYS_MAX])(void *value);
static unsigned key_count;

static int note_module(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum && object->dlpi_tls_modid < MODULES_MAX; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        struct module *module = &modules[object->dlpi_tls_modid];
        if (segment->p_type != PT_TLS || module->bytes != 0)
            continue;
        module->image = (const void *)(object->dlpi_addr + segment->p_vaddr);
        module->image_bytes = segment->p_filesz;
        module->alignment = MAX(segment->p_align, sizeof(void *));
        __atomic_store_n(&module->bytes, roundup(segment->p_memsz + 1, module->alignment),
                         __ATOMIC_RELEASE);
    }
    return 0;
}

/* Compilers do not always align the stack for __tls_get_addr. */
static __attribute__((noinline, force_align_arg_pointer)) void *make_block(uint64_t number)
{
    if (number >= MODULES_MAX)
        sdbi_refuse("the tool has loaded a library with thread-local data after too many others");
    int cause = errno;
    const struct module *module = &modules[number];
    if (__atomic_load_n(&module->bytes, __ATOMIC_ACQUIRE) == 0)
        dl_iterate_phdr(note_module, NULL);
    void *block = aligned_alloc(module->alignment, module->bytes);
    if (block == NULL || module->bytes == 0)
        sdbi_refuse("there is no memory for the tool's thread-local data");
    memset(block, 0, module->bytes);
    threads_find_own()->blocks[number] = memcpy(block, module->image, module->image_bytes);
    errno = cause;
    return block;
}

void *__tls_get_addr(const struct tls_index *index)
{
    const struct thread *thread = this_thread;
    char *block =
        thread != NULL && index->module < MODULES_MAX ? thread->blocks[index->module] : NULL;
    return (block != NULL ? block : (char *)make_block(index->module)) + index->offset;
}

int __cxa_thread_atexit_impl(void (*function)(void *), void *object, void *library)
{
    (void)library;
    struct destructor *destructor = tool_allocate(sizeof *destructor);
    *destructor = (struct destructor){function, object, NULL};
    LL_PREPEND(threads_find_own()->destructors, destructor);
    return 0;
}

/* No key is given twice. */
SDBI_PUBLIC int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    unsigned number = __atomic_fetch_add(&key_count, 1, __ATOMIC_RELAXED);
    if (number >= KEYS_MAX)
        return EAGAIN;
    key_destructors[number] = destructor;
    *key = number;
    return 0;
}

SDBI_PUBLIC int pthread_key_delete(pthread_key_t key)
{
    if (key >= KEYS_MAX)
        return EINVAL;
    key_destructors[key] = NULL;
    return 0;
}

SDBI_PUBLIC void *pthread_getspecific(pthread_key_t key)
{
    return key < KEYS_MAX ? threads_find_own()->values[key] : NULL;
}

SDBI_PUBLIC int pthread_setspecific(pthread_key_t key, const void *value)
{
    if (key >= KEYS_MAX)
        return EINVAL;
    threads_find_own()->values[key] = (void *)value;
    return 0;
}

void thread_data_destroy(struct thread *thread)
{
    struct thread *own = this_thread;
    this_thread = thread;
    for (struct destructor *each; (each = thread->destructors) != NULL; free(each)) {
        thread->destructors = each->next;
        each->function(each->object);
    }
    for (size_t key = 0; key < KEYS_MAX; key++) {
        void *value = thread->values[key];
        if (value == NULL || key_destructors[key] == NULL)
            continue;
        thread->values[key] = NULL;
        key_destructors[key](value);
    }
    this_thread = own;
}

void thread_data_free(struct thread *thread)
{
    for (size_t i = 0; i < MODULES_MAX; i++)
        free(thread->blocks[i]);
}
