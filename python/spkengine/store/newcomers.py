"""Writing many people who have only a voiceprint. They get no row for a clip, which would be ten times their size."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spkengine import names
from spkengine.jobs import checkpoint
from spkengine.scoring.gallery import Block
from spkengine.store import blocks
from spkengine.store.store import Store

_CACHE_KB = 48_000  # The index of names is written all over, and should not go to the disk for each.


def add(store: Store, people: Iterable[Block]) -> tuple[range, list[Block]]:
    """Return the ids that were given, and those of `people` whose name was there already or came earlier."""
    with store.change() as db:
        now, revision, again = int(time.time()), blocks.new_revision(), list[Block]()
        first = end = db.execute("SELECT coalesce(max(id), 0) + 1 FROM speakers").fetchone()[0]
        doubtful: list[Block] = []

        def written(block: Block, tags: Iterable[int]) -> Block:
            nonlocal end
            rows = [(id, tag, revision, now) for id, tag in enumerate(tags, end)]
            db.executemany("INSERT INTO speakers VALUES (?, ?, ?, 1, 0, 0, ?)", rows)
            end += len(block)
            return replace(block, ids=np.arange(end - len(block), end))

        def surely_new() -> Iterator[Block]:
            for block in people:
                checkpoint()
                tags = np.array([names.tag(name) for name in block.names])
                query = "SELECT tag FROM speakers WHERE tag IN (SELECT value FROM json_each(?))"
                taken = [tag for (tag,) in db.execute(query, (json.dumps(tags.tolist()),))]
                new = np.zeros(len(tags), bool)
                new[np.unique(tags, return_index=True)[1]] = True
                if not (new := new & ~np.isin(tags, taken)).all():
                    doubtful.append(block[np.flatnonzero(~new)])
                    block = block[np.flatnonzero(new)]
                if block:
                    yield written(block, tags[new].tolist())

        (before,) = db.execute("PRAGMA cache_size").fetchone()
        db.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        try:
            blocks.extend(db, surely_new())
        finally:
            db.execute(f"PRAGMA cache_size = {before}")
        # Among a million names, a hundred share their tag with another by chance.
        for one in (block[row : row + 1] for block in doubtful for row in range(len(block))):
            if store.find(one.names[0]):
                again.append(one)
            else:
                blocks.append(db, written(one, [names.tag(one.names[0])]))
        return range(first, end), again
