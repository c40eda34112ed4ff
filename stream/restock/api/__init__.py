"""The functions that `import restock` offers: the commands, with frames in and out."""
