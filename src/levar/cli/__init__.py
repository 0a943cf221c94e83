"""The `levar` command. Its modules import the core only when a command runs, so help is quick."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

import typer

import levar
from levar.cli.compare_command import compare
from levar.cli.detect_command import detect
from levar.cli.fit_command import fit
from levar.cli.gui_command import gui
from levar.cli.info_command import info
from levar.cli.messages import describe, warn
from levar.cli.study_command import share, study

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts faster, and never cuts a flag's name short
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(detect)
app.command()(info)
app.command()(study)
app.command()(share)
app.command()(compare)
app.command()(fit)
app.command()(gui)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"levar {levar.__version__}")
        raise typer.Exit


@app.callback()
def _levar(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find small anomalies in images and hyperspectral cubes."""


def main() -> None:
    """Run the command line. An error is one plain sentence, and exit status 1."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # any file's name can then be printed
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and no garbage; sweeping them would slow a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="levar")
    except Exception as error:
        warn(f"Error: {describe(error)}")
        sys.exit(1)
