"""What dagrep leans on that ripgrep and DuckDB do not promise. Upgrades may break it."""

import os
import subprocess
import sys

import pytest

from dagrep.tools.ripgrep.prefilter import PrefilterRun
from dagrep.tools.ripgrep.process import Query
from dagrep.tools.tables.child import SLURM


def test_ripgreps_debug_messages_name_the_files_with_a_nul(folder):
    call = folder.write({"nul": b"a\0needle\n", "text": "needle\n"}).call()
    with PrefilterRun(call, Query("needle"), ["--", "./"], by_name=False) as run:
        matched = [name for name, _ in run.records()]
    assert run.is_exact, "this is not the pinned ripgrep"
    assert (matched, run.binary) == ([b"./text"], ["./nul"]), (
        "ripgrep's --debug has changed, so grep would miss UTF-16 and packed files: "
        "mend _SKIPPED in tools/ripgrep/prefilter.py"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="DuckDB asks Slurm only on Linux")
def test_duckdb_sizes_itself_by_slurms_variables():
    def memory(variables):
        code = "import duckdb; print(duckdb.sql(\"SELECT current_setting('memory_limit')\"))"
        return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)

    assert memory(SLURM) != memory(dict.fromkeys(SLURM, "999")), (
        "DuckDB no longer asks Slurm first, so it may abort under Landlock: "
        "mend tools/tables/child.py"
    )
