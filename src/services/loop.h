/* SPDX-License-Identifier: MIT */
#include "services/services.h"
