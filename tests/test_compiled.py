import os
import subprocess
import sys


def test_loops_run_where_no_cache_can_be_written(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "loop.py").write_text("from restock.contract.arrays import compiled\nprint(compiled(lambda: 7)())")
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert subprocess.check_output([sys.executable, tmp_path / "loop.py"], env=environment, text=True) == "7\n"
