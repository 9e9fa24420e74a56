"""The explorer on standard input and output, for one local client and without a gateway."""
