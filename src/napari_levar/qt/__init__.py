"""Controls, dialogs, plots and the worker. Nothing here knows of layers or results."""
