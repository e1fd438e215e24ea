"""From a preset or a TOML file, and overrides, to validated settings."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from termsets_spark.errors import UserError
from termsets_spark.settings.schema import Settings

CONF = Path(__file__).parent.parent / "conf"
Tables = dict[str, Any]


def resolve(
    config: str | Path | Settings = "default", overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Settings from a preset's name, a file or earlier settings, with `section.key` overrides."""
    tables = config.model_dump() if isinstance(config, Settings) else _read_config(str(config), ())
    for name, value in (overrides or {}).items():
        section, dot, key = name.partition(".")
        if not dot:
            raise UserError(f"The setting {name!r} needs its section, as in terms.count=1000.")
        tables = _overlay(tables, {section: {key: value}})
    labels, corpus = tables.get("labels"), tables.get("corpus", {})
    if isinstance(labels, dict) and labels.get("vocabulary") and isinstance(corpus, dict):
        tables = tables | {"corpus": {"fold_case": False} | corpus}  # The vocabulary's case holds.
    try:
        return Settings.model_validate(tables)
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise UserError(f"The settings are not valid:{problems}") from None


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `section.key=value` strings. A value is TOML, or else a bare string."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes section.key=value, not {assignment!r}.")
        try:
            overrides[name.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            overrides[name.strip()] = text
    return overrides


def read_toml(name: str, folder: str) -> tuple[Path, Tables]:
    """A shipped file from a folder of `conf`, or else the user's file at that path."""
    shipped = {file.stem: file for file in (CONF / folder).glob("*.toml")}
    file = shipped.get(name, Path(name))
    if not os.path.isfile(file):  # noqa: PTH113 - `Path.is_file` raises on a long name
        raise UserError(f"{name!r} is neither a file nor one of: {', '.join(sorted(shipped))}.")
    try:
        return file, tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{file} is not valid UTF-8 TOML: {error}") from None
    except RecursionError:
        raise UserError(f"{file} is nested too deeply to be a file of settings.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def _read_config(name: str, within: tuple[Path, ...]) -> Tables:
    file, tables = read_toml(name, "presets")
    if file.resolve() in within:
        raise UserError(f"{file} extends itself.")
    base = str(tables.pop("extends", ""))
    if not base:
        return tables
    beside = str(file.parent / base) if base.endswith(".toml") else base
    return _overlay(_read_config(beside, (*within, file.resolve())), tables)


def _overlay(base: Tables, changes: Tables) -> Tables:
    merged = dict(base)
    for section, keys in changes.items():
        both = isinstance(keys, dict) and isinstance(base.get(section), dict)
        merged[section] = base[section] | keys if both else keys
    return merged


def _describe(problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"][:2]))
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ")
        return f"{name}: {message}" if name else message
    tables = Settings().model_dump()
    known = [*tables, *(f"{section}.{key}" for section in tables for key in tables[section])]
    guesses = difflib.get_close_matches(name, known, 1)
    return f"{name}: no such setting" + "".join(f"; did you mean {guess}?" for guess in guesses)
