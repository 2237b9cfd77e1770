"""`python -m samewire` is the `samewire` command."""

from samewire.cli import main

main()
