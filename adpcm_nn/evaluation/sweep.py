"""Takes a comparison through its recordings: the jobs for each, and what comes back."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.evaluation.codec_names import ORIGINAL, CodecChooser
from adpcm_nn.evaluation.contenders import Contender
from adpcm_nn.evaluation.corpus import Clip, Corpus
from adpcm_nn.evaluation.listening import Excerpt, ExcerptPlan, Export
from adpcm_nn.evaluation.processes import PortableCall, results_in_order
from adpcm_nn.evaluation.scoring import Scorer, Scores
from adpcm_nn.evaluation.summary import Row
from adpcm_nn.evaluation.trial import Network
from adpcm_nn.files.report import Progress

SHORTEST_S = 0.25


@dataclass
class Sweep:
    """Makes the jobs for each recording, and takes in their scores."""

    corpus: Corpus
    chooser: CodecChooser
    families: list[list[Contender]]
    measures: list[str]
    plan: ExcerptPlan | None
    export: Export | None
    rows: list[Row] = field(default_factory=list)
    excerpts: list[Excerpt] = field(default_factory=list)

    def run(self, executor: Executor | None, is_users: bool, progress: Progress) -> None:
        scores: list[Scores] = []
        for done, (clip, each) in enumerate(results_in_order(self._jobs(is_users), executor), 1):
            scores.append(each)
            if len(scores) == len(self.families):
                self._take(clip, scores)
                scores = []
            progress(done, len(self.corpus.paths) * len(self.families))

    def _network(self, clip: Clip) -> Network | None:
        """Each file loses other packets, and every codec loses the same ones of it."""
        network = self.chooser.network
        return network and replace(network, seed=zlib.crc32(clip.pcm.tobytes()))

    def _jobs(self, has_executor: bool) -> Iterator[tuple[Clip, PortableCall[Scores]]]:
        for path in self.corpus.paths:
            if not (clip := self.corpus.read(path, self.chooser.samplerate, SHORTEST_S)):
                continue
            try:
                ready = [[c.prepared(clip, has_executor) for c in each] for each in self.families]
            except OptionError:
                raise
            except CodecError as error:
                self.corpus.skip(path, str(error))
                continue
            kept = slice(None) if self.export else self._stretch(clip) or slice(0)
            scorer = Scorer(clip.pcm, clip.samplerate, self._network(clip), self.measures, kept)
            for family in ready:
                yield clip, PortableCall(partial(scorer.score, family), len(clip.pcm) * len(family))

    def _stretch(self, clip: Clip) -> slice | None:
        return self.plan.stretch(clip) if self.plan else None

    def _take(self, clip: Clip, scores: Sequence[Scores]) -> None:
        """A file that any codec fails on is left out for all, so that their means compare."""
        if problem := next((each.problem for each in scores if each.problem), None):
            self.corpus.skip(clip.path, problem)
            return
        common: Row = {"file": str(clip.path), "name": clip.name}
        if network := self._network(clip):
            sent = -(-len(clip.pcm) // round(network.packet_ms * clip.samplerate / 1000))
            common |= {"packets": sent, "packets_lost": sum(islice(network.losses(), sent))}
        for each in scores:
            self.rows += [{"codec": codec, **common, **row} for codec, row in each.rows.items()]
        decoded = {codec: pcm for each in scores for codec, pcm in each.decoded.items()}
        if self.export:
            self.export.write(clip, {ORIGINAL: clip.pcm, **decoded})
        if stretch := self._stretch(clip):
            if self.export:
                decoded = {codec: pcm[stretch].copy() for codec, pcm in decoded.items()}
            audio = {ORIGINAL: clip.pcm[stretch].copy(), **decoded}
            start_s, whole_s = stretch.start / clip.samplerate, len(clip.pcm) / clip.samplerate
            self.excerpts.append(Excerpt(clip.name, start_s, whole_s, audio))

    def totals(self) -> Row:
        files = {row["file"]: row for row in self.rows}.values()
        added = ("seconds", "packets", "packets_lost")
        sums = {name: sum(row.get(name, 0) for row in files) for name in added}
        return {"files": len(files), "skipped": len(self.corpus.skipped), **sums}
