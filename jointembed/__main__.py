"""The command line as a process of its own."""

import atexit
import gc

from jointembed.cli import main


def run() -> None:
    """The libraries' objects are many and are never garbage, so Python seldom searches them."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 10 * old)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
