"""The review of one result: its list of objects, its history, its teaching and its saving."""
