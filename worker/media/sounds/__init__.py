"""Sound files, and made-up sounds, as spectrograms."""
