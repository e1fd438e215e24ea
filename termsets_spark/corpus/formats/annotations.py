"""The JSON objects of annotation tools, as plain objects with their labels."""

from typing import Any

Object = dict[str, Any]

TOOL_KEYS = frozenset(("annotations", "answer", "cats", "subjects"))


class Annotations:
    """Reads one file's objects. A ValueError says why an object's labels cannot be used."""

    def __init__(self) -> None:
        self.ids: dict[str, str] = {}  # The URI of each of Annif's labels.
        self.asked: set[str] = set()  # The labels that Prodigy asked about.
        self.rejected = False

    def plain(self, item: Object) -> Object:
        match item:
            case {"data": dict(data), "annotations": list(annotations)}:
                data.pop("label", None)  # What was imported, and then checked.
                return {"id": item.get("id"), **data, "labels": _label_studio(annotations)}
            case {"answer": "accept" | "reject" | "ignore" as answer, "accept": list(chosen)}:
                return item | {"labels": chosen if answer == "accept" else None}
            case {"answer": "accept" | "reject" | "ignore" as answer, "label": str(label)}:
                self.asked.add(label)
                self.rejected |= answer == "reject"
                return item | {"label": {"accept": [label], "reject": []}.get(answer)}
            case {"cats": dict(flags)}:  # spaCy
                return {"labels": flags} | item
            case {"subjects": [{"uri": _}, *_] as subjects} if all(map(_has_uri, subjects)):
                ids = {str(each.get("label") or each["uri"]): each["uri"] for each in subjects}
                self.ids |= ids
                return {"labels": list(ids)} | item
        return item


def _has_uri(subject: Any) -> bool:
    return isinstance(subject, dict) and isinstance(subject.get("uri"), str)


def _label_studio(annotations: list[Any]) -> list[str] | None:
    """The choices of the annotation that is marked as ground truth, or that all agree on."""
    try:
        done = [each for each in annotations if not each.get("was_cancelled")]
        answers = {_choices(each) for each in [a for a in done if a.get("ground_truth")] or done}
    except (AttributeError, LookupError, TypeError):
        raise ValueError("Its annotations are not as Label Studio writes them.") from None
    if len(answers := answers - {()}) > 1:
        raise ValueError("Its annotations disagree. Mark one as ground truth in Label Studio.")
    return list(answers.pop()) if answers else None


def _choices(annotation: Object) -> tuple[str, ...]:
    values = [result.get("value", {}) for result in annotation["result"]]
    choices = {choice for value in values for choice in value.get("choices", ())}
    return tuple(sorted(choices | {path[-1] for v in values for path in v.get("taxonomy", ())}))
