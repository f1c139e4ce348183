/* Maps a file, and reads it after each of several commands has changed it in place. */
#include "../program.h"

int main(void)
{
    CHECK(system("printf 0 >viewed") == 0); /* NOLINT(cert-env33-c) */
    const volatile char *view = map(PAGE, PROT_READ, MAP_SHARED, open("viewed", O_RDONLY));
    for (int digit = '1'; digit <= '6'; digit++) {
        char command[64];
        CHECK(*view == digit - 1);
        snprintf(command, sizeof command, "printf %c %s", digit,
                 digit % 3 ? "1<>viewed" : ">viewed");
        CHECK(system(command) == 0 && *view == digit); /* NOLINT(cert-env33-c) */
    }
}
