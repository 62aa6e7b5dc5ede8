"""Whether a field or variable is called what a credential would be called."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_SECRET_WORDS = re.compile(
    r"(?:password|passwd|passphrase|secret|token|credentials?|plaintext|apikey)\b"
    r"|\b(?:pwd|pass|pat|sas|dsn|authorization|webhook url|connection string|conn str)\b"
    r"|\b(?:api|access|private|account|encryption|signing|license|auth|subscription) key\b"
)
# A name that ends like this says where a credential is or what kind, and is not one itself.
_HARMLESS_END = re.compile(
    r"\b(?:scope|name|path|file|type|id|endpoint|arn|enabled|seconds|count|limit|provider)$"
)
# Any other name that ends in `key` is taken for a credential.
_PLAIN_KEYS = re.compile(
    r"^key$|\b(?:task|cluster|environment|primary|foreign|partition|sort|merge|join|business"
    r"|natural|surrogate|unique|composite|lookup|group|order|row|record|column|entity|index|id"
    r"|cache|dedup|idempotency|distribution|shard|timestamp|time|date|tag|resource|object) key$"
)


@lru_cache(maxsize=4096)
def secret_name(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    if _HARMLESS_END.search(words):
        return False
    ends_in_key = words.endswith("key") and words[-4:-3] in ("", " ")
    return bool(_SECRET_WORDS.search(words) or (ends_in_key and not _PLAIN_KEYS.search(words)))
