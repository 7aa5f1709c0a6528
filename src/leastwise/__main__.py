"""The command line as a process of its own."""

import gc


def run() -> None:
    # Imports make many objects and no garbage. Searching those, now and at the exit, would cost a sixth of a small fit.
    gc.disable()
    from leastwise.cli import main

    gc.freeze()
    gc.enable()
    main(prog_name="leastwise")


if __name__ == "__main__":
    run()
