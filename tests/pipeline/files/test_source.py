import _thread
import os
import threading

import pytest

from stream_nb.pipeline.files.source import open_bytes, read_blocks


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot select on a pipe")
@pytest.mark.timeout(30, method="thread")
def test_a_signal_that_does_not_interrupt_the_read_still_ends_the_wait_for_a_pipe():
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", 0) as pipe, open_bytes(f"/dev/fd/{reading}") as file:
        pipe.write(b"line\n")
        blocks = read_blocks(file)
        assert next(blocks) == b"line\n"
        threading.Timer(0.3, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            next(blocks)
