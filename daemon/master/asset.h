/* Sockets, which must be acquired before root is dropped. These exit on failure. */
#pragma once

/*
 * The processes of a daemon that was just killed take a moment to release their sockets and locks.
 */
#define ASSET_RELEASE_TRIES 100
#define ASSET_RELEASE_PAUSE_US 10000

/* Binds host:port and listens. */
int asset_listen(const char *endpoint);
/*
 * Binds it without listening, so that no client notices. If the bind fails, returns -1 and errno.
 */
int asset_reserve(const char *endpoint);
_Noreturn void asset_refuse_endpoint(const char *endpoint, int error);

#define ASSET_FIRST_INHERITED 3

/* Prepares the sockets that the service manager passed, and returns how many there are. */
int asset_inherit(int most);

/* Two addresses overlap when they have one port, and either stands for every interface. */
enum asset_fit { ASSET_ELSEWHERE, ASSET_OVERLAPS, ASSET_SAME_ADDRESS };
enum asset_fit asset_fit(int listener, const char *endpoint);

/* host:port of a listener. The caller frees it. */
char *asset_address(int listener);
