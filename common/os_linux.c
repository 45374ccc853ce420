#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base.h"
#include "common/log.h"
#include "common/os.h"

#define LOOP_FD_MAX 64 /* a role makes its loop before it opens anything */

char *
os_own_path(const char *argv0)
{
	return realpath("/proc/self/exe", NULL);
}

int
os_program_open(struct os_program *program, const char *path)
{
	program->path = base_strdup(path);
	program->fd = open(path, O_PATH | O_CLOEXEC);
	return program->fd < 0 ? -1 : 0;
}

void
os_program_exec(const struct os_program *program, char *const argv[], char *const envp[])
{
	fexecve(program->fd, argv, envp);
}

int
os_memory_file(int ends[2])
{
	if ((ends[0] = memfd_create("pipetrace", MFD_CLOEXEC)) < 0)
		return -1;
	if ((ends[1] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0)) >= 0)
		return 0;
	close(ends[0]);
	return -1;
}

bool
os_memory_write(int fd, const void *data, size_t size)
{
	return base_write_all(fd, data, size);
}

char *
os_memory_read(int fd, size_t *size)
{
	/* Several processes may share the descriptor, so its offset means nothing. */
	off_t end = lseek(fd, 0, SEEK_END);

	if (end < 0)
		return NULL;
	*size = (size_t)end;
	char *data = base_calloc(*size + 1, 1);
	if (pread(fd, data, *size, 0) == end)
		return data;
	free(data);
	return NULL;
}

void
os_seclude(const char *name)
{
	prctl(PR_SET_NAME, name, 0, 0, 0);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

#ifdef SANITIZED
/* The leak check traces the process at its exit, which os_seclude() forbids. */
const char *__asan_default_options(void);

const char *
__asan_default_options(void)
{
	return "detect_leaks=0";
}
#endif

void
os_close_from(int first)
{
	closefrom(first);
}

void
os_keep_heap(void)
{
#ifdef M_TRIM_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 2 * MIB);
	mallopt(M_TRIM_THRESHOLD, 24 * MIB);
	mallopt(M_ARENA_MAX, 1);
#endif
}

void
os_trim_heap(void)
{
#ifdef M_TRIM_THRESHOLD
	malloc_trim(0);
#endif
}

/*
 * libevent has no EPOLLEXCLUSIVE and hides its epoll descriptor. We find that by trying to remove
 * the listener from each descriptor.
 */
void
os_wake_one(int listener)
{
	struct epoll_event watch = {EPOLLIN | EPOLLEXCLUSIVE, {.fd = listener}};

	for (int loop = 0; loop < LOOP_FD_MAX; loop++) {
		if (epoll_ctl(loop, EPOLL_CTL_DEL, listener, NULL) < 0)
			continue;
		if (epoll_ctl(loop, EPOLL_CTL_ADD, listener, &watch) < 0)
			log_fatal("cannot watch a listener: %s", strerror(errno));
		return;
	}
}

void
os_defer_accept(int listener)
{
	setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int));
}
