"""Teaching: a file and its annotation -> regions -> views -> hashed descriptors."""
