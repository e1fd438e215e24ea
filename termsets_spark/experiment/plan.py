"""An experiment's file, and the cells that it stands for."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from termsets_spark.errors import UserError
from termsets_spark.settings.resolve import read_toml, resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.settings.section import Section

Changes = dict[str, Any]


def _dotted(tables: object) -> object:
    """TOML reads `terms.count = 1` as nested tables, and `resolve` takes it flat."""
    if not isinstance(tables, dict):
        return tables
    flat: Changes = {}
    for section, keys in tables.items():
        nested = isinstance(keys, dict)
        flat |= {f"{section}.{key}": keys[key] for key in keys} if nested else {section: keys}
    return flat


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(map(repr, values))) < len(values):
        raise ValueError("a value is there twice")
    return values


Overrides = Annotated[Changes, BeforeValidator(_dotted)]
Values = Annotated[list[Any], Field(min_length=1), AfterValidator(_distinct)]
Grid = Annotated[dict[str, Values], BeforeValidator(_dotted)]


class System(Section):
    """A row of a table or a line of a plot. It is not swept over a setting that it fixes."""

    name: str = Field(min_length=1)
    settings: Overrides = Field(default_factory=dict)
    baseline: str | None = None  # what it is tested against; unset, the first system


class Experiment(Section):
    """Each system, at every point of the sweep."""

    name: str
    title: str
    description: str = ""
    settings: Overrides = Field(default_factory=dict)
    choose: Grid = Field(default_factory=dict)  # by validation, with the first system
    sweep: Grid = Field(default_factory=dict)  # its first setting is the plots' horizontal axis
    members: bool = False  # whether to report what the pairs are made of
    systems: list[System] = Field(default=[System(name="model")], min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = Counter(system.name for system in self.systems)
        for system in self.systems:
            if names[system.name] > 1:
                raise ValueError(f"two systems are named {system.name!r}")
            if system.baseline is not None and system.baseline not in names:
                raise ValueError(f"the baseline {system.baseline!r} is not one of the systems")
        for name in self.choose:
            if name in self.sweep or name in self.systems[0].settings:
                raise ValueError(f"{name} cannot be chosen, as the sweep or first system sets it")
            if name.startswith("corpus."):
                raise ValueError(f"{name} cannot be chosen, as it changes the documents")
        return self

    @property
    def axis(self) -> str | None:
        return next(iter(self.sweep), None)

    def candidates(self, base: Settings) -> list[tuple[Changes, Settings]]:
        """Each way to fill in `choose`, with the settings of the first cell under it."""
        return [(point, self.cells(base, point)[0].settings) for point in _points(self.choose)]

    def cells(self, base: Settings, chosen: Changes) -> list[Cell]:
        cells = []
        for system in self.systems:
            free = {name: self.sweep[name] for name in self.sweep if name not in system.settings}
            for point in _points(free):
                try:
                    settings = resolve(base, self.settings | chosen | point | system.settings)
                except UserError as error:
                    raise UserError(f"In {self.name}, system {system.name!r}: {error}") from None
                cells.append(Cell(system, point, self.axis, settings))
        return cells


@dataclass(frozen=True)
class Cell:
    """One model to train and score."""

    system: System
    point: Changes  # its place in the sweep
    axis: str | None
    settings: Settings

    @property
    def x(self) -> Any:
        """Its place along the axis, or None if its system stays put."""
        return self.point.get(self.axis or "")

    @property
    def line(self) -> str:
        """The system's name, with its place in the sweep's other settings."""
        others = [f"{name}={value}" for name, value in self.point.items() if name != self.axis]
        return ", ".join([self.system.name, *others])


def read_experiments(name: str, within: tuple[Path, ...] = ()) -> list[Experiment]:
    """A shipped experiment or a user's file, or those that it lists under `include`."""
    file, tables = read_toml(name, "experiments")
    if file.resolve() in within:
        raise UserError(f"{file} includes itself.")
    if "include" in tables:
        names = tables.pop("include")
        if tables or not names or not isinstance(names, list):
            raise UserError(
                f"{file} has an include, which must be a list, so it can hold nothing else."
            )
        places = (str(file.parent / n) if str(n).endswith(".toml") else str(n) for n in names)
        return [e for place in places for e in read_experiments(place, (*within, file.resolve()))]
    try:
        return [Experiment.model_validate({"name": file.stem, "title": file.stem} | tables)]
    except ValidationError as error:
        problems = "".join(
            f"\n  {'.'.join(map(str, problem['loc'])) or file.stem}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise UserError(f"{file} is not a valid experiment:{problems}") from None


def _points(grid: dict[str, list[Any]]) -> list[Changes]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
