"""Tells from a name alone whether its value is a secret."""

from __future__ import annotations

import re

SECRET_WORDS = r"passw|passphrase|pwd|pswd|secret|token|api_?key|contrase[n\xF1]a|kennwort"
SECRET_NAME = re.compile(f"{SECRET_WORDS}|pw$|(?:^y?|[^y]|[^b]y)pass$", re.IGNORECASE)
"""The exporter's script uses it too, and VBScript has no lookbehind."""
_SECRET_OPTION = re.compile("pwd|pass|secret|token|key", re.IGNORECASE)


def looks_secret(name: str) -> bool:
    """Say whether a global, property or variable of this name is a secret by default."""
    return bool(SECRET_NAME.search(name))


def is_password_key(key: str) -> bool:
    """Say whether this key of a package's connection string is a password, which the binding replaces."""
    return key.lower().endswith(("password", "pwd"))


def is_secret_option(key: str) -> bool:
    """Say whether to mask this option of a driver's URL. Any driver may be meant, so this errs to yes."""
    return bool(_SECRET_OPTION.search(key))
