"""The file that `fit --save` writes and `predict` reads: JSON, with numbers and names and no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from .. import LinearRegression, LogisticRegression, from_dict
from .files import read_bytes, replacing

FORMAT = "minigraph-model"
VERSION = 1
Estimator = LinearRegression | LogisticRegression


@dataclass(frozen=True)
class Saved:
    model: Estimator
    target: str
    match_case: bool


@dataclass(frozen=True)
class _File:
    format: str
    version: int
    target: str
    match_case: bool
    model: dict[str, Any]


def save_model(saved: Saved, path: Path) -> None:
    fields = _File(FORMAT, VERSION, saved.target, saved.match_case, saved.model.to_dict())
    with replacing(path) as file:
        file.write(json.dumps(vars(fields), allow_nan=False, indent=1).encode() + b"\n")


def load_model(path: Path) -> Saved:
    data = read_bytes(path)
    try:
        return _saved(json.loads(data))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path.name!r} is damaged, or is not a saved model. It is not valid JSON: {error}.") from None
    except msgspec.ValidationError as error:
        raise ValueError(f"Cannot use {path.name!r}. The saved model is damaged: {error}.") from None
    except ValueError as error:
        raise ValueError(f"Cannot use {path.name!r}. {error}") from None


def _saved(content: Any) -> Saved:
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"Its `format` is not {FORMAT!r}. Make a model with minigraph fit --save.")
    if (version := content.get("version", VERSION)) != VERSION:
        raise ValueError(f"It has version {version!r:.20}, and this release of minigraph reads version {VERSION}.")
    fields = msgspec.convert(content, _File)
    model = from_dict(fields.model)
    levels = [level for own in model.levels_.values() for level in own]
    if not hasattr(model, "feature_names_in_") or not all(isinstance(level, str) for level in levels):
        raise ValueError("Its columns must have names, and their categories must be text.")
    return Saved(model, fields.target, fields.match_case)
