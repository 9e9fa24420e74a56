"""`explore`."""

import click

from ravensport.cli.options import setup_errors


@click.command()
def explore() -> None:
    """Run the explorer on stdio, set up by the OPENAPI_* variables."""
    from ravensport.cli.stdio.server import serve_stdio
    from ravensport.cli.stdio.settings import load_explorer_settings

    with setup_errors():
        serve_stdio(load_explorer_settings())
