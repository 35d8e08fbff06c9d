"""What one event may hold. Past the first five it is refused; past the last two it is cut short."""

MAX_EVENT_BYTES = 8_000_000
MAX_DEPTH = 32
MAX_VALUES = 50_000
MAX_PATH_BYTES = 1_000
MAX_LABEL_CHARS = 200

MAX_TEXT_BYTES = 100_000  # read from each string
MAX_FEATURES = 300_000  # taken from one event; room for every value to be a number
