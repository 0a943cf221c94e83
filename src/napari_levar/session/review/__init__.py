"""The review of one result: its list of objects, its history, what it teaches and its saving."""
