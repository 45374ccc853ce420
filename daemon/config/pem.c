#include "daemon/config/pem.h"

#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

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
	if (certs[0] == '\0')
		return;
	X509 *cert = first_certificate(certs);
	bool found = cert != NULL;

	X509_free(cert);
	loader_seek(loader, key_path);
	if (!found)
		loader_fail(loader, "the file holds no PEM certificate");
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
	const char *fault = NULL;

	if (X509_cmp_current_time(X509_get0_notAfter(cert)) < 0)
		loader_warn(loader, "the certificate has expired");
	if (key == NULL)
		fault = "the file holds no PEM private key, or one with a passphrase";
	else if (EVP_PKEY_base_id(key) != EVP_PKEY_EC && EVP_PKEY_base_id(key) != EVP_PKEY_RSA)
		fault = "the key is neither ECDSA nor RSA";
	else if (X509_check_private_key(cert, key) != 1)
		fault = "the key does not match the certificate";
	EVP_PKEY_free(key);
	BIO_free(bio);
	X509_free(cert);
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
