"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ravensport.runtime.settings import SetupError

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The gateway's data folder [RAVENSPORT_DATA_DIR].",
)

yes_option = click.option("--yes", is_flag=True, help="Don't ask first on a terminal.")


@contextmanager
def setup_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise click.ClickException(str(error)) from None
