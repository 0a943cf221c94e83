"""Where the pixels of one image lie in another: by their maps, or by what they show."""
