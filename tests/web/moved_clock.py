"""`restock`, with a clock that moves to the Unix time in the file MOVED_CLOCK, and then deletes that file."""

import os
import threading
import time
from pathlib import Path

import time_machine

from restock.cli.main import main


def follow(file, clock):
    while True:
        if file.exists():
            clock.move_to(float(file.read_text()))
            file.unlink()
        time.sleep(0.02)


if __name__ == "__main__":
    with time_machine.travel(time.time()) as clock:
        threading.Thread(target=follow, args=(Path(os.environ["MOVED_CLOCK"]), clock), daemon=True).start()
        main()
