"""Which weights each row of a comparison has: the user's, and the shipped ones most like them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.option_checks import ModelPath, model_path
from adpcm_nn.predictors.base import Predictor
from adpcm_nn.predictors.gru.model import SHIPPED
from adpcm_nn.predictors.gru.predictor import Gru

Models = ModelPath | Sequence[ModelPath] | None


def _size(predictor: Predictor) -> int | None:
    """How many weights it has, where we know."""
    if not isinstance(predictor, Gru):
        return None
    return sum(each.size for each in predictor.model.unpack()[1].values())


class Variant(NamedTuple):
    """A predictor with one set of weights."""

    predictor: Predictor
    #: What follows its name, as in gru[mine].
    suffix: str = ""
    #: The name of the user's file.
    file: str | None = None
    #: Whether it keeps these weights at a rate for which the encoder would choose larger ones.
    is_pinned: bool = False

    def options(self) -> dict[str, Any]:
        """What makes an encoder use it."""
        shipped = SHIPPED / f"{self.predictor.weights_hash().hex()}.model"
        pinned = {"model": shipped} if self.is_pinned and shipped.exists() else {}
        return {"predictor": self.predictor, **pinned}

    def weights(self, used: Predictor) -> str | None:
        """Where the weights of the predictor `used` are from, their hash, and their number."""
        if not (digest := used.weights_hash()[:4].hex()) and not self.file:
            return None
        count = f" ({size:,})" if (size := _size(used)) else ""
        return f"{self.file or 'shipped'} {digest}".strip() + count


def _labelled(models: Models) -> dict[str, Path]:
    """By the shortest kind of name that tells the files apart."""
    listed: Any = models if isinstance(models, list | tuple) else [models] * (models is not None)
    given = [Path(model_path(model)) for model in listed]
    paths = list({path.resolve(strict=True): path for path in given}.values())
    for labels in (
        [path.stem for path in paths],
        [path.name for path in paths],
        [f"{path.absolute().parent.name}/{path.name}" for path in paths],
    ):
        if len(set(labels)) == len(paths):
            return dict(zip(labels, paths, strict=True))
    return {f"{path.stem} {number}": path for number, path in enumerate(paths, 1)}


def _with_own_weights(predictor: Predictor, trained: list[Variant]) -> list[Variant]:
    """Each model is set beside the shipped weights of its size, or else the default ones."""
    if not trained:
        return [Variant(predictor)]
    larger = predictor.precise()
    sizes = {_size(each.predictor) for each in trained}
    has_larger = _size(larger) in sizes - {_size(predictor)}
    own = [Variant(larger, "[shipped, larger]", is_pinned=True)] * has_larger
    if predictor.weights_hash() and (not has_larger or len(sizes) > 1):
        own.append(Variant(predictor, is_pinned=True))
    return trained + own


def variants(predictors: Sequence[Predictor], models: Models) -> list[list[Variant]]:
    """For each predictor: itself with each model that it reads, then with its own weights.

    Raises a predictor's own complaint about a model that none of them reads.
    """
    trained: list[list[Variant]] = [[] for _ in predictors]
    for label, path in _labelled(models).items():
        before = sum(map(len, trained))
        complaint: Exception = OptionError(
            f"{path} would not be used: no predictor here takes a model, as gru does"
        )
        for predictor, found in zip(predictors, trained, strict=True):
            if type(predictor).with_model is not Predictor.with_model:
                try:
                    found.append(Variant(predictor.with_model(path), f"[{label}]", path.name, True))
                except (CodecError, OSError) as error:
                    complaint = error
                except Exception as error:  # A plug-in's reader, given another predictor's file.
                    complaint = CodecError(f"{predictor.name} cannot read {path}: {error}")
        if sum(map(len, trained)) == before:
            raise complaint
    return list(map(_with_own_weights, predictors, trained, strict=True))
