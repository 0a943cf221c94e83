"""The core's messages in the window's words: a setting is called by its control's label."""

import re

from levar.recipe.settings import SETTINGS

_CONTROLS = {name: setting.label for name, setting in SETTINGS.items()} | {
    "like": "Look for",
    "normal": "Look for",
    "stack": "Band axis",
    "taught": "Use the lesson",
}
_VALUES = {"=True": " on", "=False": " off", "=None": " off", "=": " "}
# A keyword has an "=" after it or an "_" in it. One in a path or in quotes is the user's own name.
_KEYWORD = re.compile(
    r"(?<![^\s(])(?P<name>[a-z]+(?==)|[a-z]+(?:_[a-z]+)+)(?![\w/\\-]|\.\w)"
    r"(?P<value>=(?:True|False|None)?)?"
)


def with_control_names(message: str) -> str:
    """`message`, in which "max_area" has become "“Largest”", and so on."""
    return _KEYWORD.sub(_control_name, message).replace("” .", "”.")


def _control_name(keyword: re.Match[str]) -> str:
    label = _CONTROLS.get(keyword["name"])
    return keyword[0] if label is None else f"“{label}”{_VALUES.get(keyword['value'], '')}"
