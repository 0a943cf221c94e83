"""Errors as users should see them."""


def explain(error: BaseException) -> str:
    """An error as a plain sentence."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        text = f"{error.filename}: {error.strerror}."
    elif isinstance(error, MemoryError):
        text = "There is not enough memory for this."
    elif isinstance(error, ValueError | TypeError | OSError | ImportError):
        text = str(error)
    else:
        text = f"Unexpected {type(error).__name__}: {error}"
    return " ".join([text, *getattr(error, "__notes__", ())])
