"""The command line. Commands import what they need when they run, so that `--help` and `status` are quick."""

import atexit
import gc
import sys
import warnings

from hiergen.cli import inspection, models, multilabel, runs, search
from hiergen.cli.help import App
from hiergen.errors import HiergenError

app = App("Evolve the class hierarchy that classifies best, and predict with it.")
inspection.register(app)
search.register(app)
models.register(app)
runs.register(app)
multilabel.register(app)


def main() -> None:
    gc.set_threshold(100_000)  # or a tenth of a short command goes to looking for garbage among the libraries
    atexit.register(gc.freeze)  # and as much again at its end
    warnings.formatwarning = lambda message, *details, **more: f"hiergen: {message}\n"
    try:
        app()
    except HiergenError as error:
        sys.exit(f"hiergen: {error}")
    except OSError as error:
        sys.exit(f"hiergen: {error.filename}: {error.strerror}" if error.filename else f"hiergen: {error}")
