/* Runs the instruction that its argument names, on which processors disagree; or none. */
#include <stdio.h>
#include <string.h>

static char image[16384] __attribute__((aligned(64)));

#define X87(name)                                                \
    if (strcmp(wanted, name) == 0)                               \
    __asm__ volatile("fldpi; fldlg2; " name "; fstpt %0; fninit" \
                     : "=m"(image)                               \
                     :                                           \
                     : "st", "st(1)", "st(2)")

#define OTHER(name, code)          \
    if (strcmp(wanted, name) == 0) \
    __asm__ volatile("" code : "+m"(image) : "a"(7), "d"(0) : "rcx", "xmm0", "xmm8")

int main(int argc, char **argv)
{
    const char *wanted = argc > 1 ? argv[1] : "";
    memcpy(image, (float[]){1.1F, 2.3F, 5.7F, 9.9F}, 4 * sizeof(float));
    X87("f2xm1");
    X87("fyl2x");
    X87("fyl2xp1");
    X87("fpatan");
    X87("fptan");
    X87("fsin");
    X87("fcos");
    X87("fsincos");
    OTHER("rcpps", "rcpps %0, %%xmm0; movaps %%xmm0, %0");
    OTHER("rsqrtss", "rsqrtss %0, %%xmm8; movss %%xmm8, %0");
    OTHER("vrsqrtps", "vrsqrtps %0, %%xmm0; movaps %%xmm0, %0");
    OTHER("vrcpss", "movaps %0, %%xmm8; vrcpss %%xmm8, %%xmm8, %%xmm0; movss %%xmm0, %0");
    OTHER("xsave", "xsave %0");
    OTHER("rdfsbase", "rdfsbase %%rcx");
    OTHER("kxnorw", "kxnorw %%k1, %%k1, %%k1");
    puts("done");
    return 0;
}
