/* A thread sleeps in a call that is not in the table, while the other works. */
#include "../program.h"

#include <sys/msg.h>

static int queue;
static struct {
    long type;
    char text[8];
} message;

static void *receive(void *unused)
{
    CHECK(msgrcv(queue, &message, sizeof message.text, 0, 0) == sizeof message.text);
    return unused;
}

int main(void)
{
    queue = msgget(IPC_PRIVATE, 0600);
    if (queue < 0)
        return 77;
    pthread_t thread = start_thread(receive, NULL);
    work(30);
    __typeof__(message) sent = {1, "arrived"};
    bool arrived =
        msgsnd(queue, &sent, sizeof sent.text, 0) == 0 && pthread_join(thread, NULL) == 0;
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0 && arrived);
    puts(message.text);
    return 0;
}
