#include "daemon/ledger/records.h"

#include "daemon/ledger/capacity.h"
#include "daemon/ledger/spool.h"

bool
records_are_spans(Record *const *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((records[i]->signal != SIGNAL__TRACES &&
			records[i]->signal != SIGNAL__WATERFALL) ||
		    records[i]->body.len == 0 || records[i]->body.len > RECORDS_SIZE_MAX)
			return false;
	return true;
}

void
records_spool(Record *const *records, size_t count, size_t other_bytes)
{
	for (size_t i = 0; i < count; i++) {
		spool_append(records[i], NULL);
		other_bytes += records[i]->body.len;
	}
	capacity_charge(other_bytes);
}
