#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base.h"
#include "common/os.h"

char *
os_own_path(const char *argv0)
{
	/*
	 * The kernel does not tell. A bare name was found on PATH, so it is the installed program.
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

int
os_memory_file(void)
{
	char name[] = "/pipetrace.XXXXXXXXXX";
	int fd = shm_mkstemp(name);

	if (fd >= 0)
		shm_unlink(name);
	return fd;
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

/* Its malloc unmaps early on purpose. */
void
os_keep_heap(void)
{
}

void
os_trim_heap(void)
{
}
