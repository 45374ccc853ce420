#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base.h"
#include "common/os.h"

#define MEMORY_FILE_MAX (1024 * 1024)

char *
os_own_path(const char *argv0)
{
	/*
	 * The kernel does not provide the path. A bare name was found on PATH, so it is the
	 * installed program.
	 */
	return strchr(argv0, '/') != NULL ? realpath(argv0, NULL)
					  : base_strdup(BINDIR "/pipetraced");
}

int
os_program_open(struct os_program *program, const char *path)
{
	program->path = base_strdup(path);
	program->fd = -1; /* there is no fexecve */
	return access(path, X_OK);
}

void
os_program_exec(const struct os_program *program, char *const argv[], char *const envp[])
{
	execve(program->path, argv, envp);
}

/*
 * Shared memory here is a file under /tmp, so the bytes wait in a socket's buffer instead, where
 * readers only peek. Nothing drains it: a write that does not fit must fail, not block.
 */
int
os_memory_file(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends);
}

/* Its callers are not pledged; "stdio" would not allow SO_SNDBUF. */
bool
os_memory_write(int fd, const void *data, size_t size)
{
	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){MEMORY_FILE_MAX}, sizeof(int)) < 0)
		return false;
	ssize_t sent = send(fd, data, size, 0);

	if (sent >= 0 && (size_t)sent < size)
		errno = EFBIG;
	return sent >= 0 && (size_t)sent == size;
}

char *
os_memory_read(int fd, size_t *size)
{
	int waiting;

	if (ioctl(fd, FIONREAD, &waiting) < 0)
		return NULL;
	*size = (size_t)waiting;
	char *data = base_calloc(*size + 1, 1);
	if (waiting == 0 || recv(fd, data, *size, MSG_PEEK) == waiting)
		return data;
	free(data);
	return NULL;
}

void
os_seclude(const char *name)
{
	/* Only a parent may trace a process here, which leaves core files. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

void
os_close_from(int first)
{
	closefrom(first);
}

/* OpenBSD's malloc unmaps early on purpose. */
void
os_keep_heap(void)
{
}

void
os_trim_heap(void)
{
}

/* kqueue wakes them all. */
void
os_wake_one(int listener)
{
}

void
os_defer_accept(int listener)
{
}
