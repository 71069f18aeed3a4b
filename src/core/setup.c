/* SPDX-License-Identifier: MIT */
/* The public calls that prepare and configure patching. */
#include "core/calls.h"
#include "core/engine.h"
#include "core/mode.h"
#include "core/seal.h"
#include "core/settings.h"
#include "core/start.h"
#include "core/writer.h"

int jump_label_init(void)
{
	return jl_copy_in_charge()->init();
}

int jump_label_prefault(void)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	if (!err)
		jl_mode_touch_data();
	err = jl_txn_end(&txn, err);
	return err ? err : jl_probe(true);
}

int jump_label_set_mode(enum jump_label_mode mode)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	return jl_txn_end(&txn, err ? err : jl_mode_set(txn.report, mode));
}

enum jump_label_mode jump_label_get_mode(void)
{
	return jl_engine_mode();
}

int jump_label_sync(void)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	return jl_txn_end(&txn, err ? err : jl_engine_sync(txn.report));
}

int jump_label_set_writer(enum jump_label_writer writer)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	return jl_txn_end(&txn, err ? err : jl_settings_choose_writer(txn.report, writer));
}

enum jump_label_writer jump_label_get_writer(void)
{
	return jl_writer_in_use();
}

int jump_label_seal(void)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	if (!err)
		jl_seal_loaded_modules();
	return jl_txn_end(&txn, err);
}
