/* Checks certificates and keys at load, so that -n and a reload find what a handshake would. */
#pragma once

#include "daemon/config/loader.h"

/* `section` holds cert_file and key_file. An empty text was not read for this role. */
void pem_check_identity(struct loader *, const char *section, const char *cert, const char *key);
void pem_check_authorities(struct loader *, const char *key_path, const char *certs);

/* The certificates in a PEM text, without any key that shares the file. */
char *pem_certificates(struct loader *, const char *text);
