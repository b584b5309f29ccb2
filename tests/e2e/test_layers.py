"""The checks that keep the code's structure: each must be able to fail."""

import shutil

import pytest

from harness import ROOT


@pytest.mark.parametrize("source, header, names", [
    ("protocol/base/text.h", '"protocol/os/system.h"', "base may not use"),
    ("cli/verbs/ping.cpp", '"agent/core/lock.h"', "verbs may not use"),
    ("cli/run/guardian.h", '"../verbs/verbs.h"', "run may not use"),
    ("agent/local/store/store.h", "<agent/local/table.h>", "store may not use"),
    ("agent/local/store/database.h", "<sqlite3.h>", "agent/local/store_writer.h sees <sqlite3.h>"),
    ("agent/fleet/http/http.h", "<curl/curl.h>", "gateway/etcd.cpp sees <curl/curl.h>"),
    ("agent/core/lock.h", "<unistd.h>", "does no I/O"),
])
def test_an_include_against_the_layers_is_found(box, source, header, names):
    for top in ["protocol", "agent", "cli"]:
        shutil.copytree(ROOT / top, box.folder / top)
    with open(box.folder / source, "a") as file:
        file.write(f"#include {header}\n")
    assert names in box.run([ROOT / "tests/layers", box.folder], 1).err
