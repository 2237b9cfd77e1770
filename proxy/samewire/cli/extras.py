"""The commands that help a new user to start."""

import click

from samewire.exits import say


@click.command()
def demo() -> None:
    """Record a small shop, and catch a regression in it."""
    from samewire.demo import tour

    tour.run()


@click.command()
@click.argument("name", type=click.Choice(["record", "replay", "log_in", "path_prefix"]), required=False)
def addons(name: str | None) -> None:
    """Print the path of the addons, or of one, for `mitmdump -s` or `--script`."""
    from samewire.shipped import ADDONS

    say(str(ADDONS / f"{name}.py" if name else ADDONS))


COMMANDS = [demo, addons]
