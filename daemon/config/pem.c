#include "daemon/config/pem.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/text.h"
#include "common/tls.h"

#define NOTICE_MS (INT64_C(14) * 86400 * 1000)
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

static X509 *
first_certificate(const char *text)
{
	BIO *bio = BIO_new_mem_buf(text, -1);
	X509 *cert = PEM_read_bio_X509(bio, NULL, NULL, "");

	BIO_free(bio);
	return cert;
}

void
pem_check_authorities(struct loader *loader, const char *key_path, const char *certs)
{
	size_t begun = 0, whole = 0;

	if (certs[0] == '\0')
		return;
	BIO *bio = BIO_new_mem_buf(certs, -1);

	for (X509 *cert; (cert = PEM_read_bio_X509(bio, NULL, NULL, "")) != NULL; X509_free(cert))
		whole++;
	BIO_free(bio);
	for (const char *at = certs; (at = strstr(at, BEGIN)) != NULL; at++)
		begun += at == certs || at[-1] == '\n' || at[-1] == '-';
	loader_seek(loader, key_path);
	if (whole == 0)
		loader_fail(loader, "the file holds no PEM certificate");
	if (whole < begun)
		loader_fail(
		    loader, "certificate %zu of the file is damaged or cut short", whole + 1);
}

/* Clients may still find the issuer elsewhere, so this is only a warning. */
static void
check_issuer(struct loader *loader, X509 *own, const char *chain)
{
	BIO *bio = BIO_new_mem_buf(chain, -1);
	size_t count = 0;
	bool found = false;

	for (X509 *cert; (cert = PEM_read_bio_X509(bio, NULL, NULL, "")) != NULL; X509_free(cert)) {
		found |= X509_check_issued(cert, own) == X509_V_OK;
		count++;
	}
	BIO_free(bio);
	if (count > 1 && !found)
		loader_warn(loader, "none of the further certificates issued the first");
}

/*
 * Does what a listener does at startup. The library applies the same rules to a client certificate.
 */
static const char *
try_handshake(const char *chain, EVP_PKEY *key)
{
	SSL_CTX *context = tls_new_server(false);
	bool works = tls_use_chain(context, chain) && SSL_CTX_use_PrivateKey(context, key) == 1 &&
	    tls_self_test(context);
	const char *reason = works ? NULL : tls_reason();

	SSL_CTX_free(context);
	return reason;
}

static int64_t
unix_ms(struct loader *loader, const ASN1_TIME *time)
{
	struct tm parts;

	if (ASN1_TIME_to_tm(time, &parts) != 1)
		loader_warn(loader, "the certificate holds a malformed date");
	else
		return (int64_t)timegm(&parts) * 1000;
	return 0;
}

/* A short-lived certificate gets a shorter warning period, or it would warn before each renewal. */
static void
check_life(struct loader *loader, const char *section, const X509 *cert)
{
	Certificate *life = arena_message(&loader->arena, &certificate__descriptor);
	int64_t begins = unix_ms(loader, X509_get0_notBefore(cert)), now = base_wall_ms();

	life->key = arena_printf(&loader->arena, "%s.cert_file", section);
	life->ends = unix_ms(loader, X509_get0_notAfter(cert));
	life->warn_from = life->ends - LESSER(NOTICE_MS, (life->ends - begins) / 4);
	ARENA_PUSH(
	    &loader->arena, loader->config->certificates, loader->config->n_certificates, life);
	if (now >= life->warn_from)
		loader_warn(loader, "the certificate %s at %s",
		    now < life->ends ? "expires" : "expired", text_time(life->ends).text);
	else if (now < begins)
		loader_warn(
		    loader, "the certificate is not valid until %s", text_time(begins).text);
}

void
pem_check_identity(
    struct loader *loader, const char *section, const char *cert_text, const char *key_text)
{
	pem_check_authorities(
	    loader, arena_printf(&loader->arena, "%s.cert_file", section), cert_text);
	if (cert_text[0] == '\0' || key_text[0] == '\0')
		return;
	X509 *cert = first_certificate(cert_text);
	BIO *bio = BIO_new_mem_buf(key_text, -1);
	EVP_PKEY *key =
	    PEM_read_bio_PrivateKey(bio, NULL, NULL, ""); /* "" keeps it from prompting */
	const char *fault = NULL, *refusal = NULL;

	check_life(loader, section, cert);
	check_issuer(loader, cert, cert_text);
	if (key == NULL)
		fault = "the file holds no PEM private key, or one with a passphrase";
	else if (EVP_PKEY_base_id(key) != EVP_PKEY_EC && EVP_PKEY_base_id(key) != EVP_PKEY_RSA)
		fault = "the key is neither ECDSA nor RSA";
	else if (X509_check_private_key(cert, key) != 1)
		fault = "the key does not match the certificate";
	else
		refusal = try_handshake(pem_certificates(loader, cert_text), key);
	EVP_PKEY_free(key);
	BIO_free(bio);
	X509_free(cert);
	if (refusal != NULL)
		loader_fail(loader,
		    "the TLS library refuses it (%s); each certificate needs RSA of 2048 bits or more, "
		    "or ECDSA on P-256, P-384 or P-521, and a signature with SHA-256 or better",
		    refusal);
	loader_seek(loader, arena_printf(&loader->arena, "%s.key_file", section));
	if (fault != NULL)
		loader_fail(loader, "%s", fault);
}

char *
pem_certificates(struct loader *loader, const char *text)
{
	char *out = arena_zero(&loader->arena, 2 * strlen(text) + 1, 1), *next = out;

	for (const char *end;
	     (text = strstr(text, BEGIN)) != NULL && (end = strstr(text, END)) != NULL;
	     text = end) {
		size_t length = (size_t)(end - text) + strlen(END);

		next += snprintf(next, length + 2, "%.*s\n", (int)length, text);
	}
	return out;
}
