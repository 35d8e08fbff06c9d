from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.model.core import Model
from stream_nb.model.settings import ModelSettings
from stream_nb.pipeline.engine import Engine
from stream_nb.pipeline.field_types import field_type
from stream_nb.pipeline.settings import PipelineSettings


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.dictionaries(
        st.text("ab.[*?", min_size=1, max_size=4), st.sampled_from(["ignore", "text"]), max_size=3
    ),
    st.text("ab.[", min_size=1, max_size=4),
)
def test_it_agrees_with_the_compiled_rules(fields, path):
    engine = Engine(Model(ModelSettings(fields=fields)), PipelineSettings())
    is_dropped = b"marker" not in engine.prepare([{path: "marker"}]).pack([0])
    assert (field_type(fields, path) == "ignore") == is_dropped
