/* Whose is the other end of a TCP connection within this host? */
#ifndef GDB_PEER_H
#define GDB_PEER_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns false if the kernel does not say, as when the peer has closed its socket already. */
bool peer_find_user(int socket, uid_t *user);

/* False in a user namespace where we go by the id that also stands for all users outside. */
bool peer_users_can_be_told_apart(void);

#endif
