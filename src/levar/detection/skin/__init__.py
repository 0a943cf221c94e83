"""The skin in a photograph or a cube: where it is, and how well it was photographed."""
