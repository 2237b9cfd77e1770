"""samewire beside stock mitmdump, on nginx. Run `make bench`, or `python -m benchmarks --help`."""
