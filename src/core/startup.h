/* SPDX-License-Identifier: MIT */
/* Which images were loaded with the program. Only those are sure never to be unmapped. */
#ifndef JL_CORE_STARTUP_H
#define JL_CORE_STARTUP_H

#include "core/image.h"

/* Whether dlclose can never unmap it. Asks the loader, so no lock may be held. */
bool jl_image_is_permanent(const struct jl_image *image);

#endif
