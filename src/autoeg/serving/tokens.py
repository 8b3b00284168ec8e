"""What a token may be, alike for servers and clients."""

import os
import re

from autoeg.errors import InvalidInput


def check_token(token: str) -> str:
    """Checked here because HTTP libraries quote a header that they refuse."""
    # A secret read from a file usually ends in a newline.
    token = token.strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput("a token is one or more printable ASCII characters, with no spaces")
    return token


def authorization(token: str | None) -> str | None:
    """A client's Authorization header: for `token`, else for AUTOEG_TOKEN, else none."""
    token = token or os.environ.get("AUTOEG_TOKEN")
    return f"Bearer {check_token(token)}" if token else None
