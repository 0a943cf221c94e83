"""A whole analysis: run it, save it, reopen it, repeat it over a folder."""
