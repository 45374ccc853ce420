#define OPENSSL_SUPPRESS_DEPRECATED /* SHA256() looks the algorithm up at each call */
#include "worker/http/secret.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <strings.h>

#include "common/log.h"

#define BEARER "Bearer "

static bool
digest(const char *text, uint8_t sum[SHA256_DIGEST_LENGTH])
{
	SHA256_CTX state;

	return SHA256_Init(&state) && SHA256_Update(&state, text, strlen(text)) &&
	    SHA256_Final(sum, &state);
}

bool
secret_is_among(char *const *secrets, size_t count, const char *given)
{
	uint8_t theirs[SHA256_DIGEST_LENGTH], ours[SHA256_DIGEST_LENGTH];
	bool found = false;

	/* Digests are compared, so that not even the length leaks. */
	if (given == NULL || !digest(given, theirs))
		return false;
	for (size_t i = 0; i < count; i++)
		found |= digest(secrets[i], ours) && CRYPTO_memcmp(ours, theirs, sizeof(ours)) == 0;
	return found;
}

bool
secret_is_borne(char *const *tokens, size_t count, const struct request *request)
{
	const char *given = request_header(request, "Authorization");

	return given != NULL && strncasecmp(given, BEARER, strlen(BEARER)) == 0 &&
	    secret_is_among(tokens, count, given + strlen(BEARER));
}

void
secret_setup(void)
{
	uint8_t sum[EVP_MAX_MD_SIZE];

	if (!EVP_Digest("", 0, sum, NULL, EVP_sha256(), NULL))
		log_fatal("SHA-256 is not available");
}
