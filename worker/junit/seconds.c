#include "worker/junit/seconds.h"

#include <string.h>

#include "common/base.h"
#include "common/units.h"

#define DIGITS "0123456789"
#define SECONDS_MAX (30.0 * MS_PER_DAY / 1000)

/* Reads it with that decimal mark. The other mark may only stand between groups of thousands. */
static bool
read_with(const char *text, size_t length, char mark, double *seconds)
{
	char plain[64], separator = mark == '.' ? ',' : '.';
	size_t used = 0, lead = strspn(text, DIGITS), at = 0;

	if (length >= sizeof(plain))
		return false;
	while (at < lead)
		plain[used++] = text[at++];
	while (lead >= 1 && lead <= 3 && text[0] != '0' && text[at] == separator &&
	    strspn(text + at + 1, DIGITS) == 3) {
		memcpy(plain + used, text + at + 1, 3);
		used += 3;
		at += 4;
	}
	for (; at < length; at++) {
		if (text[at] != mark && strchr(DIGITS "eE+-", text[at]) == NULL)
			return false;
		plain[used++] = (char)(text[at] == mark ? '.' : text[at]);
	}
	plain[used] = '\0';
	return units_real(plain, seconds) && *seconds >= 0 && *seconds <= SECONDS_MAX;
}

bool
seconds_read(const char *text, char *mark, double *seconds)
{
	text += strspn(text, " ");

	size_t length = strlen(text);
	double by_point, by_comma;

	while (length > 0 && text[length - 1] == ' ')
		length--;
	bool point = read_with(text, length, '.', &by_point),
	     comma = read_with(text, length, ',', &by_comma);

	if (point && comma && strchr(text, ',') != NULL) {
		point = *mark == '.';
		comma = *mark == ',';
	} else if (point && strchr(text, '.') != NULL) {
		*mark = '.'; /* the format's default, so "1.234" is never 1234 */
	} else if (comma && strchr(text, ',') != NULL) {
		*mark = ',';
	}
	if (point || comma)
		*seconds = point ? by_point : by_comma;
	return point || comma;
}
