"""A store's model and voiceprints at one moment, for workers that do not have its file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from spkengine.engine.roster import Roster
from spkengine.model.lineup import Lineup, Member
from spkengine.model.portable import PortableRecognizer
from spkengine.model.recognizer import Recognizer
from spkengine.pipeline.bands import BANDS, Band
from spkengine.plugin.registry import Registry
from spkengine.store import Store


@dataclass(frozen=True)
class Snapshot:
    """It stands in for a `Roster`. It holds nobody's speech, and only the people who were asked for."""

    _recognizer: PortableRecognizer
    _members: dict[Band, list[Member]]
    _lineups: dict[Band, Lineup] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store, roster: Roster, registry: Registry, among: Iterable[str] | None) -> Self:
        with store.transaction():
            ids = sorted({row.id for row in (store.speakers() if among is None else map(store.get, among))})
            return cls(
                PortableRecognizer(roster.recognizer().model, registry, store.noise()),
                {band: [member for id in ids for member in store.members(band, id, id)] for band in BANDS},
            )

    def recognizer(self) -> Recognizer:
        return self._recognizer

    def lineup(self, band: Band, among: Iterable[str] | None = None) -> Lineup:
        if band not in self._lineups:
            self._lineups[band] = Lineup.pack(self._recognizer, self._members[band])
        return self._lineups[band]
