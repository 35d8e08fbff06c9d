"""Adding what one model has learned to another."""

from typing import TYPE_CHECKING

from stream_nb.errors import SettingsError
from stream_nb.model.kernel import merging

if TYPE_CHECKING:
    from stream_nb.model.core import Model


def merge_into(model: "Model", other: "Model") -> None:
    """Plain counts add exactly, moments up to rounding; the learned weights are averaged."""
    places, new, refused = model.known.assign(other.known.labels, by_name=False)
    for reason in refused.values():
        raise SettingsError(f"the models cannot be merged: {reason}")
    model.add_classes(new)
    storage, theirs = model.storage, other.storage.state
    head, their_head = storage.head, other.storage.head

    head.classes += len(new)
    head.version += their_head.version
    head.evictions += their_head.evictions
    their_share = their_head.version / max(1, head.version)
    head.prior_weight += their_share * (their_head.prior_weight - head.prior_weight)
    classes = storage.state.classes
    classes["examples"][places] += theirs.classes["examples"] * (head.unit / their_head.unit)
    classes["mixed"][places] += theirs.classes["mixed"]
    classes["absence"], classes["recent"] = (
        1.0,
        0.0,
    )  # the two streams' ends are not one recent past

    with storage.unlimited():
        needs = {name: int(their_head[name]) for name in ("fields", "names", "features", "words")}
        storage.make_room(needs)
        merging.merge_fields.call(storage.state, theirs, places)
        done = 0
        while done < their_head.features:
            storage.make_room(needs | {"cells": int(their_head.cells + 4 * head.classes)})
            done = merging.merge_features.call(storage.state, theirs, places, done)
    storage.rebuild_levels(with_sums=True)
    storage.upkeep()
