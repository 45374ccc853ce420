/* What the public listener serves. */
#pragma once

#include "worker/http/conn.h"

extern const struct conn_service routes_service;
