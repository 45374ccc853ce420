#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/policy.h"
#include "common/sandbox.h"

static void
reveal(const char *path, const char *permissions)
{
	if (unveil(path, permissions) < 0 && errno != ENOENT)
		log_fatal("unveil %s: %s", path, strerror(errno));
}

void
sandbox_enter(const char *role, bool waived)
{
	const struct policy *policy = policy_find(role);

	for (const char *const *path = policy->readable; path != NULL && *path != NULL; path++)
		reveal(*path, "r");
	if (policy->writable != NULL)
		reveal(policy->writable, "rwc");
	/* Without the promise "unveil", this also fixes the set of paths. */
	if (pledge(policy->promises, NULL) < 0)
		log_fatal("pledge: %s", strerror(errno));
}

/* unveil(2) remembers a file by its name. */
bool
sandbox_outdated(void)
{
	return false;
}
