"""The command line as a process of its own, where importing is most of a small command's time."""

import gc
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec


def run() -> None:
    # Imports make many objects and no garbage. Searching those, now and at the exit, would cost a fifth of a small fit.
    gc.disable()
    _defer_numpy("f2py", "testing")
    from leastwise.cli import main

    main.callback = _collect_from_here  # click calls it once the command has been imported
    try:
        main(prog_name="leastwise")
    finally:
        gc.freeze()


def _collect_from_here() -> None:
    gc.freeze()
    gc.enable()


def _defer_numpy(*names: str) -> None:
    """SciPy takes every name that NumPy has, which would import these parts for nothing."""
    import numpy as np

    for name in names:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)


if __name__ == "__main__":
    run()
