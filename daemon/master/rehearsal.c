#include "daemon/master/rehearsal.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/log.h"
#include "common/os.h"
#include "common/sandbox.h"
#include "daemon/master/account.h"
#include "daemon/master/listener.h"
#include "daemon/master/state.h"

#define VERDICT_OK "configuration OK"

static pid_t
fork_as(const struct account *account)
{
	pid_t pid = fork();

	if (pid < 0)
		log_fatal("cannot start a check: %s", strerror(errno));
	if (pid == 0 && account != NULL)
		account_become(account);
	return pid;
}

static const char *
name_of(const struct account *account)
{
	const struct passwd *user = getpwuid(account->uid);

	return user != NULL ? user->pw_name : "unknown";
}

/* Why pipetrace-config refuses a part to that user, or NULL. The caller frees it. */
static char *
refusal(const struct spawn_config *source, const char *part, const struct account *account)
{
	const char *reason = "pipetrace-config could not run";
	int messages[2];
	size_t size;

	if (os_memory_file(messages) < 0)
		log_fatal("cannot start a check: %s", strerror(errno));

	pid_t pid = fork_as(account);

	if (pid == 0)
		_exit(spawn_config(source, part, messages[1]) < 0);
	close(messages[1]);

	bool refused = spawn_wait(pid) != 0;
	char *text = os_memory_read(messages[0], &size), *rest = text;

	/* Warnings come first, and the reason last. */
	for (const char *line; (line = strsep(&rest, "\n")) != NULL && line[0] != '\0';)
		reason = line;

	char *result = refused ? base_strdup(reason) : NULL;

	free(text);
	close(messages[0]);
	return result;
}

/* A start as root reads every file as root, but a reload reads each as its role's user. */
static bool
roles_can_reload(const struct spawn_config *source, const struct account *accounts, bool warn)
{
	struct buf said = {0};
	bool passes = true;

	for (enum role role = 0; role < ROLE_COUNT; role++) {
		char *reason = refusal(source, role_names[role], &accounts[role]);

		if (reason == NULL)
			continue;
		if (warn && strstr(buf_text(&said), reason) == NULL)
			log_warn(
			    "after a start as root, a reload would fail for the %s (user %s): %s",
			    role_names[role], name_of(&accounts[role]), reason);
		buf_puts(&said, reason);
		passes = false;
		free(reason);
	}
	buf_free(&said);
	return passes;
}

/* Runs the startup steps that need no port and no lock. `account` is NULL for the current user. */
static void
check_start(const Config *config, const struct account *account, unsigned excused)
{
	/* An address in use may be the service manager's, or the running daemon's. */
	excused |= listener_taken();

	pid_t pid = fork_as(account);

	if (pid == 0) {
		state_check(config->state_dir);
		listener_check(excused);
		sandbox_enter("master", config->allow_unconfined);
		_exit(0);
	}
	if (spawn_wait(pid) != 0)
		exit(1); /* the child has logged why */
}

static void
check_programs(const char *argv0)
{
	for (enum role role = ROLE_MASTER + 1; role < ROLE_COUNT; role++) {
		struct os_program program;

		spawn_find(&program, argv0, role_names[role_program(role)]);
		if (program.fd >= 0)
			close(program.fd);
		free(program.path);
	}
}

/* A start as root hands the folder to the ledger's user. The plain systemd unit does not. */
static bool
last_started_unprivileged(const Config *config, const struct account *accounts)
{
	struct stat dir;

	return stat(config->state_dir, &dir) == 0 && dir.st_uid == accounts[ROLE_MASTER].uid &&
	    dir.st_uid != accounts[ROLE_LEDGER].uid;
}

static const char *
verdict_for_one_user(
    const struct spawn_config *source, const Config *config, const struct account *accounts)
{
	const struct account *user = &accounts[ROLE_MASTER];
	char *reason = refusal(source, "all", user);

	if (reason == NULL) {
		/* The unit's socket takes the place of the first endpoint. */
		check_start(config, user, LISTENER_FIRST);
		return VERDICT_OK;
	}

	/* Then the files were made ready for separate users, and the next start may be as root. */
	bool separate = roles_can_reload(source, accounts, false);

	log_at(separate ? LOG_LEVEL_WARN : LOG_LEVEL_ERROR,
	    "a start as %s, who owns state_dir, would fail: %s", name_of(user), reason);
	free(reason);
	if (!separate)
		exit(1);
	check_start(config, NULL, 0);
	return VERDICT_OK " only for a start as root";
}

/* systemd passes no sockets to an ExecStartPre, though the start may get any. */
static bool
precedes_unit(void)
{
	const char *pid = getenv("SYSTEMD_EXEC_PID");

	return pid != NULL && strtol(pid, NULL, 10) == getpid() && getenv("LISTEN_FDS") == NULL;
}

const char *
rehearsal_verdict(const struct spawn_config *source, const Config *config, const char *argv0)
{
	struct account accounts[ROLE_COUNT];
	bool before_unit = precedes_unit();

	check_programs(argv0);
	account_resolve(accounts, config, false);
	if (geteuid() == 0 && !before_unit && last_started_unprivileged(config, accounts))
		return verdict_for_one_user(source, config, accounts);
	check_start(config, NULL, before_unit ? LISTENER_ALL : 0);
	return geteuid() != 0 || roles_can_reload(source, accounts, true) ? VERDICT_OK
									  : VERDICT_OK
	    " for a start, but not for a reload";
}
