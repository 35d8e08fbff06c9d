"""`stream-nb` with the counting of batches cut out: the baseline for what metrics cost.

No setting does this, since drift is watched even with both servers off.
"""

from stream_nb.cli.main import main
from stream_nb.pipeline.metrics.recorder import Metrics

if __name__ == "__main__":
    assert callable(Metrics.batch)
    Metrics.batch = lambda *_: None  # type: ignore[method-assign]
    main()
