"""`serve` and `explore`: the commands that run a server."""

import gc
from pathlib import Path

import click

from ravensport.cli.options import data_dir_option, setup_errors
from ravensport.runtime.settings import load_settings


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=5559, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
@data_dir_option
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A routes.toml to apply and watch [RAVENSPORT_CONFIG].",
)
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1), help="How many processes serve."
)
@click.option("--demo", is_flag=True, help="Serve a sample task tracker from a throwaway data folder.")
def serve(host: str, port: int, data_dir: Path | None, config: Path | None, workers: int, demo: bool) -> None:
    """Run the gateway."""
    # Collecting while the libraries load would slow start-up, and find next to nothing.
    gc.disable()
    from ravensport.server import serving

    gc.freeze()
    gc.enable()

    if demo and workers > 1:
        raise click.UsageError("The demo runs in one process. Leave out --workers.")
    with setup_errors():
        settings = load_settings(data_dir=data_dir, config=config)
        with serving.listen(host, port) as listener:
            if demo:
                from ravensport.cli.demo.run import serve_demo

                serve_demo(settings, listener, click.echo)
            else:
                serving.serve(settings, listener, workers)


@click.command()
def explore() -> None:
    """Run the explorer on stdio, set up by the OPENAPI_* variables."""
    from ravensport.cli.stdio.server import serve_stdio
    from ravensport.cli.stdio.settings import load_explorer_settings

    with setup_errors():
        serve_stdio(load_explorer_settings())
