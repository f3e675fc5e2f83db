"""The most that one request to a served version may hold. Its model card states these."""

MAX_BYTES = 2_000_000
MAX_TEXTS = 1_000
MAX_TEXT_CHARACTERS = 10_000
MAX_CHARACTERS = 100_000
