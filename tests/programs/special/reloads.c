/* Loads the libraries a.so and b.so in turn under the name same.so, three times each. Its word says
 * how each takes the other's place: by "link", as a "new" file, or written "over" the old one, or
 * by a "child" or a "command" that does so. In the end the file is deleted. */
#include "../program.h"

#include <dlfcn.h>

static const char *source;

static void write_over(void)
{
    static char bytes[1 << 20];
    int from = open(source, O_RDONLY), to = open("same.so", O_WRONLY | O_CREAT | O_TRUNC, 0700);
    ssize_t size = read(from, bytes, sizeof bytes);
    CHECK(size > 0 && write(to, bytes, (size_t)size) == size);
    close(from);
    close(to);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int i = 0; i < 6; i++) {
        source = i % 2 == 0 ? "a.so" : "b.so";
        if (strcmp(argv[1], "link") == 0 || strcmp(argv[1], "new") == 0)
            unlink("same.so");
        if (strcmp(argv[1], "link") == 0)
            CHECK(link(source, "same.so") == 0);
        else if (strcmp(argv[1], "child") == 0)
            CHECK(status_of(start_child(write_over)) == 0);
        else if (strcmp(argv[1], "command") == 0)
            /* NOLINTNEXTLINE(cert-env33-c) */
            CHECK(system(i % 2 == 0 ? "cp a.so same.so" : "cp b.so same.so") == 0);
        else
            write_over();
        void *library = dlopen("./same.so", RTLD_NOW);
        CHECK(library != NULL);
        ((long (*)(long))dlsym(library, i % 2 == 0 ? "spin_a" : "spin_b"))(10000000);
        dlclose(library);
    }
    unlink("same.so");
}
