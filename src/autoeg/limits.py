"""The stated limits, all far above real use, and the rule for names."""

import re

from autoeg.errors import InvalidInput

MIB = 2**20
MAX_CAPACITY = 1_000_000_000
MAX_IMAGES = 50_000_000
MAX_EPISODE_STEPS = 2**31 - 2
MAX_STEP_BYTES = 16 * MIB
MAX_REQUEST_BYTES = 64 * MIB
MAX_UNPACKED_BYTES = 256 * MIB
MAX_REPLY_BYTES = 512 * MIB
MAX_POLICY_BYTES = 60 * MIB
MAX_SAMPLED_STEPS = 2**22
MAX_WINDOW = 4096
MAX_FIELDS = 256
MAX_NESTING = 16
MAX_KEY_LENGTH = 128
MAX_LANES = 65_536
MAX_CHUNKS = 65_536
MAX_SEGMENTS = 100_000
MAX_SEGMENT_STEPS = 2**30
MAX_PAGE = 10_000
MAX_WAIT_SECONDS = 60.0
MAX_TABLES = 1024

# Safe as it stands in a URL, a file name, a metric label and a Redis hash tag.
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}"


def check_name(what: str, name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInput(
            f"{what} {name!r:.140} is not allowed: use 1 to 128 ASCII letters, digits, '_', '.' or '-', "
            "starting with a letter or digit"
        )
    return name
