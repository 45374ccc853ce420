#include "worker/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/log.h"

#define TLS12_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

static void
require(bool done, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	if (!done)
		log_fatal("TLS: cannot %s: %s", what, reason != NULL ? reason : "unknown error");
	ERR_clear_error();
}

static void
use_chain(SSL_CTX *context, const char *pem)
{
	BIO *bio = BIO_new_mem_buf(pem, -1);
	X509 *cert = PEM_read_bio_X509(bio, NULL, NULL, "");

	require(cert != NULL && SSL_CTX_use_certificate(context, cert) == 1, "use the certificate");
	X509_free(cert);
	while ((cert = PEM_read_bio_X509(bio, NULL, NULL, "")) != NULL)
		require(
		    SSL_CTX_add_extra_chain_cert(context, cert) == 1, "use the certificate chain");
	BIO_free(bio);
}

SSL_CTX *
tls_context(const Config *config)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());

	require(context != NULL && SSL_CTX_set_cipher_list(context, TLS12_CIPHERS) == 1 &&
		SSL_CTX_set_min_proto_version(
		    context, config->tls_min_13 ? TLS1_3_VERSION : TLS1_2_VERSION) == 1,
	    "set up");
	/* A session resumes only in the worker that made it, and GitLab does not try. */
	SSL_CTX_set_options(
	    context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_mode(context,
	    SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
		SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_read_ahead(context, 1);
	use_chain(context, config->cert);

	BIO *bio = BIO_new_mem_buf(config->key, -1);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, NULL, "");
	require(key != NULL && SSL_CTX_use_PrivateKey(context, key) == 1, "use the key");
	EVP_PKEY_free(key);
	BIO_free(bio);
	return context;
}
