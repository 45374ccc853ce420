/* OpenSSL 3 deprecates key methods for providers, which LibreSSL lacks. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "worker/http/remote_key.h"

#include <errno.h>
#include <openssl/ec.h>
#include <openssl/rsa.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/role.h"
#include "common/tls.h"
#include "common/wire.h"
#include "proto/signer.pb-c.h"

#define ANSWER_MS 2000
#define APP_DATA 0 /* the index of ex_data that OpenSSL leaves to the application */

static struct role_link signer;
static int sock = -1;
static struct event *watch;
static void (*on_change)(void);

static void
drop(evutil_socket_t unused, short what, void *arg)
{
	event_free(watch);
	close(sock);
	sock = -1;
	role_relink(&signer);
	on_change();
}

/* Between requests the signer sends nothing, so a readable socket means that it is gone. */
static void
take(int fd)
{
	if (sock >= 0) {
		close(fd);
		return;
	}
	sock = fd;
	watch = event_new(role_loop, sock, EV_READ, drop, NULL);
	event_add(watch, NULL);
	on_change();
}

void
remote_key_link(void (*changed)(void))
{
	on_change = changed;
	signer = (struct role_link){ROLE_SIGNER, .take = take};
	role_link(&signer);
}

bool
remote_key_usable(void)
{
	return sock >= 0;
}

/* A message this small is written whole, and so is read whole. */
static const Signing *
exchange(struct arena *arena, const Signing *request)
{
	struct {
		struct chan_header header;

		uint8_t body[WIRE_SMALL];
	} frame;
	struct pollfd answer = {sock, POLLIN};
	size_t size = signing__get_packed_size(request);
	int ready;

	if (size > sizeof(frame.body))
		return NULL;
	frame.header =
	    (struct chan_header){SIGNER_SIGN, (uint32_t)signing__pack(request, frame.body)};
	if (!base_write_all(sock, &frame, sizeof(frame.header) + size))
		return NULL;
	while ((ready = poll(&answer, 1, ANSWER_MS)) < 0 && errno == EINTR)
		continue;
	ssize_t n = ready > 0 ? read(sock, &frame, sizeof(frame)) : -1;
	if (n < (ssize_t)sizeof(frame.header) || frame.header.type != SIGNER_SIGN ||
	    frame.header.size != (size_t)n - sizeof(frame.header))
		return NULL;
	return arena_unpack(arena, &signing__descriptor, frame.body, frame.header.size);
}

/* Returns the signature's size, or -1. */
static int
sign(const Signing *blank, const unsigned char *data, int size, bool padded, unsigned char *out,
    int room)
{
	struct arena arena = {0};
	Signing request = *blank;
	int length = -1;

	if (sock < 0)
		return -1;
	request.data = (ProtobufCBinaryData){(size_t)size, (uint8_t *)data};
	request.padded = padded;
	const Signing *answer = exchange(&arena, &request);
	if (answer != NULL && answer->data.len > 0 && answer->data.len <= (size_t)room) {
		memcpy(out, answer->data.data, answer->data.len);
		length = (int)answer->data.len;
	} else {
		log_limited(LOG_LEVEL_ERROR, "the signer gave no signature");
		drop(-1, 0, NULL); /* a late answer would be mistaken for the next one */
	}
	arena_free(&arena);
	return length;
}

static int
sign_rsa(int size, const unsigned char *data, unsigned char *out, RSA *rsa, int padding)
{
	return sign(RSA_get_ex_data(rsa, APP_DATA), data, size, padding == RSA_NO_PADDING, out,
	    RSA_size(rsa));
}

static int
sign_ecdsa(int type, const unsigned char *digest, int size, unsigned char *out, unsigned *out_size,
    const BIGNUM *inverse, const BIGNUM *r, EC_KEY *key)
{
	int length =
	    sign(EC_KEY_get_ex_data(key, APP_DATA), digest, size, false, out, ECDSA_size(key));

	*out_size = (unsigned)GREATER(length, 0);
	return length > 0;
}

/* The method must be set before the key is wrapped, or OpenSSL 3 ignores it. */
static EVP_PKEY *
key_for(X509 *cert, uint32_t listener)
{
	static struct arena blanks;
	Signing *blank = arena_message(&blanks, &signing__descriptor);
	EVP_PKEY *public = X509_get0_pubkey(cert), *key = EVP_PKEY_new();
	bool made;

	blank->listener = listener;
	if (EVP_PKEY_base_id(public) == EVP_PKEY_RSA) {
		RSA_METHOD *method = RSA_meth_dup(RSA_PKCS1_OpenSSL());
		RSA *rsa = RSAPublicKey_dup(EVP_PKEY_get0_RSA(public));

		made = method != NULL && rsa != NULL && RSA_meth_set_priv_enc(method, sign_rsa) &&
		    RSA_set_method(rsa, method) && RSA_set_ex_data(rsa, APP_DATA, blank) &&
		    EVP_PKEY_assign_RSA(key, rsa);
	} else {
		EC_KEY_METHOD *method = EC_KEY_METHOD_new(EC_KEY_OpenSSL());
		EC_KEY *ec = EC_KEY_dup(EVP_PKEY_get0_EC_KEY(public));

		if (method != NULL)
			EC_KEY_METHOD_set_sign(method, sign_ecdsa, NULL, NULL);
		made = method != NULL && ec != NULL && EC_KEY_set_method(ec, method) &&
		    EC_KEY_set_ex_data(ec, APP_DATA, blank) && EVP_PKEY_assign_EC_KEY(key, ec);
	}
	if (made)
		return key;
	EVP_PKEY_free(key);
	return NULL;
}

SSL_CTX *
remote_key_context(const Listener *config, uint32_t index)
{
	SSL_CTX *context = tls_new_server(config->tls_min_13);

	if (!tls_use_chain(context, config->cert))
		log_fatal("TLS: cannot use the certificate: %s", tls_reason());

	EVP_PKEY *key = key_for(SSL_CTX_get0_certificate(context), index);

	if (key == NULL || SSL_CTX_use_PrivateKey(context, key) != 1)
		log_fatal("TLS: cannot use the key: %s", tls_reason());
	EVP_PKEY_free(key);
	if (config->client_ca[0] != '\0' &&
	    !tls_demand_client_certificate(context, config->client_ca))
		log_fatal("TLS: cannot use tls.client_ca_file: %s", tls_reason());
	return context;
}
