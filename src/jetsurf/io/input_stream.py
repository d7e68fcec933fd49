"""The stream of a call's inputs, which reads only the features that a job asks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from jetsurf.io.file_features import Offer, check_offered, held_by_all
from jetsurf.io.layouts import Columns
from jetsurf.io.layouts.layout import EVENT_ID
from jetsurf.io.stream import Held, JetStream
from jetsurf.jets import Jets
from jetsurf.jets.extras import WEIGHT, shared_names
from jetsurf.jets.features import Features, feature_columns, usable_together


class DecodedJets:
    """Jets or a stream among the inputs, which then answer as a `Decoder` does."""

    def __init__(self, jets: Jets | JetStream, columns: Columns | None) -> None:
        self.jets = JetStream.of(jets) if isinstance(jets, Jets) else jets
        self._keeps_weights = str((columns or {}).get(WEIGHT, "")).lower() != "none"

    def has_events(self) -> bool:
        return next((EVENT_ID in jets.per_jet for jets in self.jets.with_features("kin")), False)

    def has_weights(self) -> bool:
        return self._keeps_weights and self.jets.with_features("kin").has_weights()

    def offer(self, wanted: Sequence[str] = ()) -> Offer | None:
        if isinstance(self.jets, InputStream):
            return self.jets.offer(wanted)
        return next((Offer("", list(jets.features)) for jets in self.jets), None)

    def pieces(self, features: Sequence[str]) -> Iterator[Jets]:
        return (x if self._keeps_weights else x.with_weight(None) for x in self.jets.with_features(features))


class InputStream(JetStream):
    """The jets of some inputs. Only the features that are asked for are read, and for None those that all have."""

    def __init__(
        self,
        pieces_with: Callable[[Sequence[str]], Iterable[Jets]],
        offers: Callable[[tuple[str, ...]], list[Offer]],
        asked: tuple[str, ...] | None,
    ) -> None:
        super().__init__(lambda: pieces_with(self._features))
        self._pieces_with, self._offers, self._asked = pieces_with, offers, asked

    @cached_property
    def _features(self) -> tuple[str, ...]:
        if self._asked is None:
            return feature_columns(shared_names([usable_together(offer.features) for offer in self._offers(())]))
        if self._asked:
            check_offered(self._offers(self._asked), self._asked)
        return self._asked

    @cached_property
    def held(self) -> Held:
        return held_by_all(self._offers(()), self._asked)

    def offer(self, wanted: Sequence[str]) -> Offer:
        """As one input of another stream. No jets are decoded for it."""
        narrowed = self.with_features(wanted) if wanted else self
        features = narrowed._features if isinstance(narrowed, InputStream) else self._features
        return Offer("", features, others=self.held.left_out)

    def leading(self, count: int) -> JetStream:
        def pieces_with(names: Sequence[str]) -> Iterator[Jets]:
            return (jets.leading(count) for jets in self._pieces_with(names))

        return InputStream(pieces_with, self._offers, self._asked)

    def with_features(self, features: Features) -> JetStream:
        names = feature_columns(features)
        if self._asked is not None and not set(names) <= set(self._asked):
            return super().with_features(names)  # which names what the user has left out
        return InputStream(self._pieces_with, self._offers, names)
