/* usage: empty_ledger. Makes a new database in the working directory, as a first start does. */

#include <stdio.h>

#include "daemon/store/db.h"
#include "daemon/store/schema.h"

int
main(void)
{
	bool made = db_open() == SQLITE_OK && schema_migrate() == SQLITE_OK;

	if (!made)
		fprintf(stderr, "empty_ledger: %s\n", db_error());
	db_close();
	return !made;
}
