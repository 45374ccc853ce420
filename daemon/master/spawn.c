#include "daemon/master/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/log.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every libc declares it */

void
spawn_find(struct os_program *program, const char *argv0, const char *name)
{
	char *own = os_own_path(argv0);
	struct buf path = {0};

	if (own == NULL)
		log_fatal("cannot find this program's own path: %s", strerror(errno));
	*strrchr(own, '/') = '\0';
	buf_printf(&path, "%s/../libexec/pipetrace-%s", own, name);
	if (os_program_open(program, path.data) < 0)
		log_fatal("%s: %s", path.data, strerror(errno));
	buf_free(&path);
	free(own);
}

void
spawn_arrange(const int *fds, int count)
{
	int moved[SPAWN_FDS_MAX + 1];

	/* Move them out of the way first, since one may occupy another's target number. */
	for (int i = 0; i < count; i++)
		if ((moved[i] = fds[i]) >= 0 && (moved[i] = fcntl(fds[i], F_DUPFD, count)) < 0)
			log_fatal("cannot copy a descriptor: %s", strerror(errno));
	for (int i = 0; i < count; i++) {
		if (moved[i] < 0)
			close(i);
		else if (dup2(moved[i], i) < 0)
			log_fatal("cannot move a descriptor: %s", strerror(errno));
	}
	os_close_from(count);
}

pid_t
spawn_start(const struct os_program *program, char *const argv[], const int *fds, int count)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	struct os_program moved = *program;
	int all[SPAWN_FDS_MAX + 1];
	sigset_t none;

	memcpy(all, fds, (size_t)count * sizeof(*fds));
	all[count] = program->fd;
	spawn_arrange(all, count + 1);
	moved.fd = count;
	fcntl(moved.fd, F_SETFD, FD_CLOEXEC);
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	os_program_exec(&moved, argv, (char *[]){NULL});
	log_fatal("cannot execute %s: %s", program->path, strerror(errno));
}

int
spawn_wait(pid_t pid)
{
	int status;

	if (pid < 0)
		return 1;
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return 1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int
spawn_save_environment(void)
{
	struct buf all = {0};
	int ends[2];

	for (char **entry = environ; *entry != NULL; entry++)
		buf_add(&all, *entry, strlen(*entry) + 1);
	if (os_memory_file(ends) < 0 || !os_memory_write(ends[1], buf_text(&all), all.length))
		log_fatal("cannot save the environment: %s", strerror(errno));
	close(ends[1]);
	buf_free(&all);
	return ends[0];
}

int
spawn_config(const struct spawn_config *config, const char *part, int message_fd)
{
	char *argv[] = {"pipetrace-config", (char *)part, (char *)config->path,
	    config->verbose ? "-v" : NULL, NULL};
	int out[2];

	if (os_memory_file(out) < 0)
		return -1;
	int fds[] = {config->environment_fd, out[1], message_fd};
	int status = spawn_wait(spawn_start(&config->program, argv, fds, COUNT(fds)));

	close(out[1]);
	if (status == 0)
		return out[0];
	close(out[0]);
	return -1;
}
