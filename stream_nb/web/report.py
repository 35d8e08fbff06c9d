"""The page that `evaluate --html` writes."""

from stream_nb.model.core import Model
from stream_nb.pipeline.evaluation.results import Evaluation
from stream_nb.web.page import render_page


def render_report(name: str, result: Evaluation, model: Model, bad_lines: int = 0) -> str:
    data = {
        "name": name.encode(errors="replace").decode(),  # a file's name need not be valid text
        "badLines": bad_lines,
        "result": result,
        "telling": model.describe().classes,
    }
    return render_page("report", f"{data['name']}: stream-nb evaluation", data)
