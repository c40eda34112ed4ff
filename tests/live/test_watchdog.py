import subprocess
import sys

STUCK = """
import time
from restock.worker.health import STALL_SECONDS, Health
health = Health()
health.progressed_at -= STALL_SECONDS - 0.2
health.watch()
time.sleep(60)
"""


def test_a_worker_that_makes_no_progress_is_ended():
    done = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "no progress" in done.stderr
