#include "master/os/witness.h"

#include "master/children.h"
#include "master/os/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    ANSWER_LIMIT_MS = 5000, /* it may have been stopped */
};

static int witness_socket = -1;

/* Linux signals a group's newest member first, so the witness has it before superdbi can ask. */
static bool take_pending(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    return sigtimedwait(&only, NULL, &(struct timespec){0}) > 0;
}

static _Noreturn void serve(int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "sdbi-witness");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number;)
        send(STDIN_FILENO, &(bool){take_pending(number)}, sizeof(bool), MSG_NOSIGNAL);
    _exit(0);
}

void witness_start(void)
{
    if (children_fork(ROLE_WITNESS, &witness_socket) == 0)
        serve(witness_socket);
}

static bool ask(int number)
{
    if (witness_socket < 0)
        return false;
    struct pollfd source = {.fd = witness_socket, .events = POLLIN};
    bool answer;
    if (send(witness_socket, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
        TEMP_FAILURE_RETRY(poll(&source, 1, ANSWER_LIMIT_MS)) == 1 &&
        recv(witness_socket, &answer, sizeof answer, 0) == sizeof answer)
        return answer;
    close(witness_socket); /* a late answer would pass for that to the next question */
    witness_socket = -1;
    return false;
}

/* Signals below the real-time ones do not queue. If another has come since superdbi took this one
 * in, the witness may have had the two as one. */
bool witness_has_got(int number)
{
    static bool next_is_answered[NSIG];
    bool answer = ask(number), was_answered = next_is_answered[number];
    next_is_answered[number] = answer && number <= SIGSYS && signals_have_waiting(number);
    return answer || was_answered;
}
