"""The keys of a suite file, with their types and limits."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from nesybench.errors import InputError, unknown
from nesybench.tasks.task import MAX_EPOCHS

MAX_LENGTH = 100_000
MAX_CLASSES = 1000
MAX_STREAMS = 1000
MAX_SEQUENCES = 10_000_000

# Names become parts of paths and of comma-separated options.
Name = Annotated[str, Field(pattern=r"^\w[\w .+-]*$", max_length=100)]
Text = Annotated[str, Field(min_length=1)]
Classes = Annotated[int, Field(ge=1, le=MAX_CLASSES)]
Weights = list[Annotated[float, Field(gt=0, lt=1e100)]]
Length = Annotated[
    list[Annotated[int, Field(ge=1, le=MAX_LENGTH)]],
    Field(min_length=2, max_length=2),
    BeforeValidator(lambda value: value if isinstance(value, list) else [value, value]),
]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class StreamKeys(Table):
    name: Text
    images: Text | None = None
    classes: Classes | None = None
    atoms: Annotated[list[Text], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    output: Literal["softmax", "sigmoid"] = "softmax"
    class_weights: Weights | None = None


StreamEntry = Annotated[
    StreamKeys, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
]


class TaskKeys(Table):
    """A [[task]] or the [defaults]. A key that is left out takes the default of `Task`."""

    name: Name | None = None
    formula: Text | None = None
    relations: Text | None = None
    predicates: dict[str, Text] | None = None
    streams: Annotated[list[StreamEntry], Field(min_length=1, max_length=MAX_STREAMS)] | None = None
    images: Text = "digits"
    classes: Classes | None = None
    class_weights: Weights | None = None
    perception: Text | None = None
    image_size: Annotated[int, Field(ge=1, le=1024)] | None = None
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] | None = None
    batch_size: Annotated[int, Field(ge=1, le=MAX_SEQUENCES)] | None = None
    length: Length | None = None
    sequences: Annotated[int, Field(ge=5, le=MAX_SEQUENCES)] | None = None
    train_sequences: Annotated[int, Field(ge=2)] | None = None
    labels: Literal["natural", "balanced"] | None = None
    label_noise: Annotated[float, Field(ge=0, le=0.5)] | None = None
    test_images: Literal["disjoint", "shared"] | None = None
    recorded: Text | None = None


class SuiteKeys(Table):
    name: Name
    version: Annotated[int, Field(ge=1)] = 1
    description: str = ""
    seeds: Annotated[int, Field(ge=1, le=100_000)] = 10
    defaults: dict[str, Any] = {}
    task: list[dict[str, Any]] = []


def read_keys[Keys: Table](model: type[Keys], table: dict[str, Any]) -> Keys:
    """Checks one TOML table, and names its first fault."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A misspelt key is the likeliest cause of any other fault.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    key, given = ".".join(keys), f"{fault['input']!r:.80}"
    match fault["type"]:
        case "extra_forbidden":
            raise unknown("key", keys[-1], list((StreamKeys if keys[1:] else model).model_fields))
        case "missing":
            raise InputError(f"{key} is missing")
        case "string_pattern_mismatch":
            raise InputError(f"{key} may hold letters, digits, spaces and . + - _, not {given}")
        case "model_type":
            raise InputError(f"a stream is a name or a table, not {given}")
        case "list_type" if key == "task":
            raise InputError("each task starts with [[task]], in double brackets")
    raise InputError(f"{key}: {fault['msg'][0].lower()}{fault['msg'][1:]}; got {given}")
