"""A folder of results as a study: its images, subjects and visits, tables and report."""
