"""Each folder of src uses only those before it: this reads the includes and the symbols."""

import functools
import re
import unittest

from project import ROOT, SOURCES, archive, run, scratch

LAYERS = ["core", "trace", "util", "flags", "services", "testing", "tool"]
PRIVATE = "jump_label_private_"  # what the archive has in place of jl_

# All that the other folders may use of the core, less the prefix jl_. Think before you add one.
CORE_INTERFACE = {
    "changes": "change keys_lock keys_unlock stage_op stage_count stage_flags stage_override "
    "commit commit_anyway",
    "keys": "key_is_sealed key_label key_site_count",
    "failures": "has_failed missing_modules check_none_missing repair",
    "modules": "start notifier_add module_at module_refuse serving_instance this_instance",
    "the log": "self begin end log last_error log_discard defer cancel_deferred stderr_write "
    "stderr_check callout_begin",
    "locks": "key_lock lock lock_once trylock unlock",
    "ELF": "image_find image_header image_open image_segment is_loaded dynamic_mentions "
    "dynamic_pointer dynamic_value",
    "plumbing": "sort nap thread_id touch fd_lift",
}


@functools.cache
def uses():
    """For each source file, the symbols that it takes from the others, and their files."""
    folder = scratch()
    run("ar", "x", archive("gcc", "-O2"), cwd=folder)
    objects = {
        str(source.relative_to(ROOT / "src")): folder / f"{source.parent.name}_{source.stem}.o"
        for source in SOURCES
    }

    def symbols(name, which):
        return run("nm", "-g", which, "--format=just-symbols", objects[name]).stdout.split()

    homes = {symbol: name for name in objects for symbol in symbols(name, "--defined-only")}
    return {name: {s: homes[s] for s in symbols(name, "-u") if s in homes} for name in objects}


def layer(name):
    return LAYERS.index(name.split("/")[0])


class Layers(unittest.TestCase):
    def test_no_object_uses_a_later_layer(self):
        pairs = {
            (layer(user), layer(home)) for user, homes in uses().items() for home in homes.values()
        }
        self.assertIn((LAYERS.index("flags"), LAYERS.index("core")), pairs)
        upward = [
            f"{user} uses {symbol} of {home}"
            for user, homes in uses().items()
            for symbol, home in homes.items()
            if layer(home) > layer(user)
        ]
        self.assertEqual(upward, [])

    def test_the_other_folders_use_only_these_parts_of_the_core(self):
        """The test kit is exempt, since its job is to step through a change."""
        used = {
            symbol.removeprefix(PRIVATE)
            for user, homes in uses().items()
            for symbol, home in homes.items()
            if not user.startswith(("core/", "testing/"))
            and home.startswith("core/")
            and symbol.startswith(PRIVATE)
        }
        self.assertEqual(used, set(" ".join(CORE_INTERFACE.values()).split()))

    def test_the_core_names_no_other_folder(self):
        for path in (ROOT / "src" / "core").rglob("*.[ch]"):
            self.assertNotRegex(path.read_text(), rf"\b({'|'.join(LAYERS[1:])})/", path.name)

    def test_no_file_includes_a_later_layer(self):
        upward = [
            f"{name}/{path.name} includes {header}"
            for name in LAYERS
            for path in (ROOT / "src" / name).rglob("*.[ch]")
            for header in re.findall(r'#include "(.*)"', path.read_text())
            if layer(header) > layer(name)
        ]
        self.assertEqual(upward, [])

    def test_the_internals_page_names_functions_where_they_are(self):
        page = (ROOT / "docs" / "internals.md").read_text()
        steps = re.findall(r"(?m)^[ |`-]*(\w+) +(\w+/\w+\.[ch])\b", page)
        self.assertGreater(len(steps), 20)
        for function, file in steps:
            text = (ROOT / "src" / file).read_text()
            self.assertTrue(re.search(rf"(?m)^(\w.*\W)?{function}\(", text), (function, file))
