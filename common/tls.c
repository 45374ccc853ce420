#include "common/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/log.h"

#define TLS12_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
/* SHA-256 first: processors have instructions for it, and a handshake hashes a lot. */
#define TLS13_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

#ifndef SSL_OP_NO_RENEGOTIATION /* LibreSSL */
#define SSL_OP_NO_RENEGOTIATION SSL_OP_NO_CLIENT_RENEGOTIATION
#endif

const char *
tls_reason(void)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	return reason != NULL ? reason : "unknown error";
}

bool
tls_use_chain(SSL_CTX *context, const char *pem)
{
	BIO *bio = BIO_new_mem_buf(pem, -1);
	X509 *cert = PEM_read_bio_X509(bio, NULL, NULL, "");
	bool used = cert != NULL && SSL_CTX_use_certificate(context, cert) == 1;

	X509_free(cert);
	while (used && (cert = PEM_read_bio_X509(bio, NULL, NULL, "")) != NULL)
		if (!(used = SSL_CTX_add_extra_chain_cert(context, cert) == 1))
			X509_free(cert);
	BIO_free(bio);
	if (used)
		ERR_clear_error(); /* the end of the text leaves an error */
	return used;
}

bool
tls_demand_client_certificate(SSL_CTX *context, const char *authorities)
{
	BIO *bio = BIO_new_mem_buf(authorities, -1);
	bool used = true;

	for (X509 *cert; used && (cert = PEM_read_bio_X509(bio, NULL, NULL, "")) != NULL;
	     X509_free(cert))
		used = X509_STORE_add_cert(SSL_CTX_get_cert_store(context), cert) == 1 &&
		    SSL_CTX_add_client_CA(context, cert) == 1;
	BIO_free(bio);
	if (used)
		ERR_clear_error();
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	return used;
}

SSL_CTX *
tls_new_server(bool only_13)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());

	if (context == NULL || SSL_CTX_set_cipher_list(context, TLS12_CIPHERS) != 1 ||
	    SSL_CTX_set_ciphersuites(context, TLS13_CIPHERS) != 1 ||
	    SSL_CTX_set_min_proto_version(context, only_13 ? TLS1_3_VERSION : TLS1_2_VERSION) != 1)
		log_fatal("TLS: cannot set up: %s", tls_reason());
	/* A session resumes only in the worker that made it, and GitLab does not try. */
	SSL_CTX_set_options(
	    context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_mode(context,
	    SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
		SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_read_ahead(context, 1);
	ERR_clear_error();
	return context;
}

bool
tls_self_test(SSL_CTX *context)
{
	SSL_CTX *client_context = SSL_CTX_new(TLS_client_method());
	SSL *client = SSL_new(client_context), *server = SSL_new(context);
	BIO *near = NULL, *far = NULL;
	bool done = false;

	if (client == NULL || server == NULL || BIO_new_bio_pair(&near, 0, &far, 0) != 1)
		log_fatal("TLS: cannot test a handshake: %s", tls_reason());
	SSL_set_bio(client, near, near);
	SSL_set_bio(server, far, far);
	SSL_set_verify(server, SSL_VERIFY_NONE, NULL);
	/*
	 * The client checks the signature against the certificate even without checking the chain.
	 */
	/* Each step clears the library's errors, so none may follow one that failed. */
	ERR_clear_error();
	for (int flights = 0; flights < 16 && !done && ERR_peek_error() == 0; flights++) {
		bool connected = SSL_connect(client) == 1;

		done = ERR_peek_error() == 0 && SSL_accept(server) == 1 && connected;
	}
	if (done)
		ERR_clear_error();
	SSL_free(client);
	SSL_free(server);
	SSL_CTX_free(client_context);
	return done;
}
