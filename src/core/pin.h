/* SPDX-License-Identifier: MIT */
/* Keeps plugins registered, and therefore mapped, once the process has begun to exit. */
#ifndef JL_CORE_PIN_H
#define JL_CORE_PIN_H

/* Makes every module permanent. Asks the loader, so no lock may be held. */
void jl_pin_modules(void);

/* For a program with no module record, whose exit no destructor of ours tells. Needs the lock. */
void jl_pin_modules_at_exit(void);

#endif
