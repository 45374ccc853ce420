#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/landlock.h"
#include "common/log.h"
#include "common/policy.h"

/* Debian 12's header ends at the second version of the interface. */
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define NET_BIND 1U
#define NET_CONNECT 2U
#define SCOPE_SOCKETS_AND_SIGNALS 3U

#define FS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FS_WRITE \
	(LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | \
	    LANDLOCK_ACCESS_FS_REMOVE_FILE | FS_TRUNCATE)

struct ruleset {
	uint64_t files, network, scopes;
};

static void
grant(int ruleset, const char *path, uint64_t access)
{
	struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};
	struct stat file;

	if (rule.parent_fd < 0)
		return;
	if (fstat(rule.parent_fd, &file) == 0 && !S_ISDIR(file.st_mode))
		rule.allowed_access &= LANDLOCK_ACCESS_FS_READ_FILE;
	if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		log_fatal("Landlock: %s: %s", path, strerror(errno));
	close(rule.parent_fd);
}

bool
landlock_apply(const struct policy *policy)
{
	/* The number of rights in each version. */
	static const int file_rights[] = {0, 13, 14, 15, 15, 16};
	long version =
	    syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (version < 1)
		return false;
	struct ruleset handled = {(UINT64_C(1) << file_rights[LESSER(version, 5)]) - 1};
	if (version >= 4)
		handled.network =
		    NET_BIND | (policy->groups & POLICY_BIT(POLICY_NETWORK) ? 0 : NET_CONNECT);
	if (version >= 6)
		handled.scopes = SCOPE_SOCKETS_AND_SIGNALS;

	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (ruleset < 0)
		log_fatal("Landlock: %s", strerror(errno));
	for (const char *const *path = policy->readable; path != NULL && *path != NULL; path++)
		grant(ruleset, *path, FS_READ);
	if (policy->writable != NULL)
		grant(ruleset, policy->writable, (FS_READ | FS_WRITE) & handled.files);
	if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		log_fatal("Landlock: %s", strerror(errno));
	close(ruleset);
	return true;
}

uint64_t
landlock_fingerprint(const struct policy *policy)
{
	uint64_t sum = 0;
	struct stat file;

	for (const char *const *path = policy->readable; path != NULL && *path != NULL; path++)
		sum = sum * 1000003 + (stat(*path, &file) == 0 ? file.st_ino : 0);
	return sum;
}
