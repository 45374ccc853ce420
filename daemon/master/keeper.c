#include "daemon/master/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "common/sandbox.h"

/* Where a keeper's descriptors lie once the launcher's others are closed. */
enum { FD_MASTER = 3, FD_ENVIRONMENT, FD_CONFIG_PROGRAM, FD_PROGRAM, FD_CONFIG, FD_ASSETS };

_Static_assert(FD_ASSETS + KEEPER_ASSETS_MAX <= SPAWN_FDS_MAX, "the assets must fit");

static struct keeper_plan plan;
static int trial_fd = -1;
static pid_t children[ROLE_PROCESSES_MAX];

static void
tell(struct keeper_message message, int fd)
{
	chan_write_fd(FD_MASTER, &message, sizeof(message), fd);
}

static void
spawn(uint32_t child, bool trial, int channel)
{
	char name[32];

	snprintf(name, sizeof(name), "pipetrace-%s", role_names[plan.role]);
	/* Only the exporter prints waterfalls; the others get the empty standard input twice. */
	int fds[SPAWN_FDS_MAX] = {0, plan.role == ROLE_EXPORTER ? 1 : 0,
	    2, [ROLE_FD_MASTER] = channel, [ROLE_FD_CONFIG] = trial ? trial_fd : plan.config_fd};
	for (int i = 0; i < plan.assets.count; i++)
		fds[ROLE_FD_ASSET + i] = FD_ASSETS + i;
	pid_t pid = spawn_start(
	    &plan.program, (char *[]){name, NULL}, fds, ROLE_FD_ASSET + plan.assets.count);

	children[child] = GREATER(pid, 0);
	tell((struct keeper_message){pid > 0 ? KEEPER_STARTED : KEEPER_EXITED, child,
		 pid > 0 ? pid : 1 << 8},
	    -1);
}

/* Only for parts without secrets, which must never enter a keeper's memory. */
static bool
same_contents(int a, int b)
{
	size_t size_a, size_b;
	char *text_a = os_memory_read(a, &size_a), *text_b = os_memory_read(b, &size_b);
	bool same = text_a && text_b && size_a == size_b && memcmp(text_a, text_b, size_a) == 0;

	free(text_a);
	free(text_b);
	return same;
}

static void
settle(bool adopt)
{
	if (trial_fd < 0)
		return;

	int dropped = adopt ? plan.config_fd : trial_fd;

	if (dropped >= 0)
		close(dropped);
	if (adopt)
		plan.config_fd = trial_fd;
	trial_fd = -1;
}

/* A refusal's reason comes last, and must not be crowded out by warnings. */
static void
quote_last_lines(struct keeper_message *reply, int messages)
{
	size_t size;
	char *text = os_memory_read(messages, &size);
	const char *from = text, *end;

	if (text == NULL)
		return;
	while (size - (size_t)(from - text) >= sizeof(reply->text) &&
	    (end = strchr(from, '\n')) != NULL && end[1] != '\0')
		from = end + 1;
	snprintf(reply->text, sizeof(reply->text), "%s", from);
	free(text);
}

static void
configure(void)
{
	struct keeper_message reply = {.verb = KEEPER_CONFIGURED, .value = KEEPER_REFUSED};
	int messages[2];

	settle(false);
	if (os_memory_file(messages) == 0) {
		trial_fd = spawn_config(&plan.config, role_names[plan.role], messages[1]);
		close(messages[1]);
		quote_last_lines(&reply, messages[0]);
		close(messages[0]);
	}
	if (trial_fd >= 0)
		reply.value = plan.role == ROLE_LEDGER && same_contents(trial_fd, plan.config_fd)
		    ? KEEPER_UNCHANGED
		    : KEEPER_CHANGED;
	tell(reply, plan.role == ROLE_MASTER ? trial_fd : -1);
}

static void
reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (uint32_t i = 0; i < COUNT(children); i++) {
			if (children[i] == pid) {
				children[i] = 0;
				tell((struct keeper_message){KEEPER_EXITED, i, status}, -1);
			}
		}
	}
}

/* False once the master has exited or sends an invalid message. */
static bool
obey(void)
{
	struct keeper_message order;
	int fd;

	if (chan_read_fd(FD_MASTER, &order, sizeof(order), &fd) != sizeof(order) ||
	    order.child >= COUNT(children))
		return false;
	if (order.verb == KEEPER_SPAWN && fd >= 0 && children[order.child] == 0 &&
	    plan.role != ROLE_MASTER)
		spawn(order.child, order.value == 1, fd);
	else if (order.verb == KEEPER_KILL && children[order.child] > 0)
		kill(children[order.child], SIGKILL);
	else if (order.verb == KEEPER_CONFIGURE)
		configure();
	else if (order.verb == KEEPER_SETTLE)
		settle(order.value == 1);
	if (fd >= 0)
		close(fd);
	return true;
}

static void
on_sigchld(int number)
{
}

static _Noreturn void
serve(void)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_sigchld}, NULL);
	for (;;) {
		fd_set readable;

		reap();
		FD_ZERO(&readable);
		FD_SET(FD_MASTER, &readable);
		if (pselect(FD_MASTER + 1, &readable, NULL, NULL, NULL, &none) > 0 && !obey())
			break;
	}
	for (size_t i = 0; i < COUNT(children); i++) {
		if (children[i] > 0) {
			kill(children[i], SIGKILL);
			spawn_wait(children[i]);
		}
	}
	_exit(0);
}

int
keeper_fork(const struct keeper_plan *given)
{
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 || (pid = fork()) < 0)
		log_fatal("cannot start a keeper: %s", strerror(errno));
	if (pid > 0) {
		close(pair[1]);
		return pair[0];
	}

	/*
	 * A terminal signals the whole group, but only the master decides. Children inherit this.
	 */
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	plan = *given;
	int fds[SPAWN_FDS_MAX] = {open("/dev/null", O_RDWR), 1, 2, pair[1],
	    plan.config.environment_fd, plan.config.program.fd, plan.program.fd, plan.config_fd};
	memcpy(fds + FD_ASSETS, plan.assets.fds, sizeof(plan.assets.fds));
	spawn_arrange(fds, FD_ASSETS + plan.assets.count);
	plan.config.environment_fd = FD_ENVIRONMENT;
	plan.config.program.fd = plan.config.program.fd < 0 ? -1 : FD_CONFIG_PROGRAM;
	plan.program.fd = plan.program.fd < 0 ? -1 : FD_PROGRAM;
	plan.config_fd = plan.config_fd < 0 ? -1 : FD_CONFIG;
	account_become(&plan.account);
	os_seclude("pt-keeper");
	sandbox_enter("keeper", false);
	serve();
}
