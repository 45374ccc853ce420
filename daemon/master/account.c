#include "daemon/master/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/log.h"
#include "daemon/master/spawn.h"

static bool
look_up(struct account *account, const char *name)
{
	const struct passwd *user = getpwnam(name);

	if (user == NULL)
		return false;
	if (user->pw_uid == 0 || user->pw_gid == 0)
		log_fatal("user %s is root or has root's group; name another in daemon.user", name);
	*account = (struct account){user->pw_uid, user->pw_gid, .n_groups = ACCOUNT_GROUPS_MAX};
	if (getgrouplist(name, account->gid, account->groups, &account->n_groups) < 0)
		log_fatal("user %s is in more than %d groups", name, ACCOUNT_GROUPS_MAX);
	return true;
}

static void
resolve(struct account accounts[ROLE_COUNT], const Config *config, bool warn_of_sharing)
{
	struct account shared = {.uid = geteuid(), .gid = getegid()};
	const char *shared_name = config->user;
	struct buf missing = {0};
	bool root = geteuid() == 0;

	if (root && !look_up(&shared, shared_name)) {
		if (!config->user_is_default)
			log_fatal("daemon.user: there is no user %s", shared_name);
		shared_name = "nobody";
		if (!look_up(&shared, shared_name))
			log_fatal(
			    "there is no user %s; create it, or set daemon.user", config->user);
	}
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		char name[32];

		snprintf(name, sizeof(name), "_pipetrace-%s", role_names[role_program(role)]);
		accounts[role] = shared;
		if (root && !look_up(&accounts[role], name) && role != ROLE_MASTER &&
		    role == role_program(role))
			buf_printf(&missing, "%s%s", missing.length > 0 ? ", " : "", name);
	}
	if (warn_of_sharing && missing.length > 0)
		log_warn("roles share the user %s, since they have none of their own: %s",
		    shared_name, missing.data);
	buf_free(&missing);
}

/* In a child: the name service's modules cannot be unloaded, and no keeper should inherit them. */
void
account_resolve(struct account accounts[ROLE_COUNT], const Config *config, bool warn_of_sharing)
{
	size_t size = ROLE_COUNT * sizeof(*accounts);
	struct account *found =
	    mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
	pid_t pid;

	if (found == MAP_FAILED || (pid = fork()) < 0)
		log_fatal("cannot look up the users: %s", strerror(errno));
	if (pid == 0) {
		resolve(found, config, warn_of_sharing);
		_exit(0);
	}
	int status = spawn_wait(pid);

	if (status == 1)
		exit(1); /* the child has logged why */
	if (status != 0)
		log_fatal("the look-up of the users ended with status %d", status);
	memcpy(accounts, found, size);
	munmap(found, size);
}

void
account_become(const struct account *account)
{
	if (geteuid() != 0)
		return;
	if (setgroups((size_t)account->n_groups, account->groups) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0)
		log_fatal("cannot drop root: %s", strerror(errno));
	if (setuid(0) == 0 || setgid(0) == 0)
		log_fatal("root could be regained after it was dropped");
}
