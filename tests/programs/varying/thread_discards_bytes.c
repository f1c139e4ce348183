/* With MSG_TRUNC, TCP drops what it receives and leaves the buffer as it was. */
#include "../program.h"

#include <arpa/inet.h>

static void *discard(void *connection)
{
    char kept[] = "kept";
    struct iovec part = {kept, 2};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    CHECK(recv(*(int *)connection, kept, 2, MSG_TRUNC) == 2);
    CHECK(recvmsg(*(int *)connection, &message, MSG_TRUNC) == 2);
    CHECK(strcmp(kept, "kept") == 0);
    return NULL;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, &address, &(socklen_t){sizeof address}) == 0);
    CHECK(connect(sender, &address, sizeof address) == 0 && write(sender, "lost", 4) == 4);
    int receiver = accept(listener, NULL, NULL);
    CHECK(pthread_join(start_thread(discard, &receiver), NULL) == 0);
    return 0;
}
