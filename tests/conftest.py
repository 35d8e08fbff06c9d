import signal

pytest_plugins = ["tests.support.browser", "tests.support.fixtures"]

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
