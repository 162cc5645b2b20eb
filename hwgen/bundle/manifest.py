"""`manifest.json`: a bundle's interface as other programs read it."""

import json
from collections.abc import Mapping
from typing import Any, get_args

from treegate.hwgen.engines.memory.capacity import MAX_LEVELS, Capacity
from treegate.hwgen.engines.memory.image import fingerprint
from treegate.hwgen.engines.memory.layout import CLOCKS_PER_LEVEL
from treegate.hwgen.logic.network import check_stages
from treegate.hwgen.model.formats import Input, Kind
from treegate.hwgen.model.interface import Interface

MANIFEST = "manifest.json"
FORMAT = 1
_MOST_FRACTION_BITS = 149


def describe(interface: Interface) -> dict[str, Any]:
    """The interface as plain JSON values."""
    offsets = {field.port: field.offset for field in interface.fields}
    inputs = []
    for source in interface.inputs:
        entry: dict[str, Any] = {
            "feature": source.feature,
            "port": source.port,
            "kind": source.kind,
            "width": source.width,
            "signed": source.signed,
            "fraction_bits": source.fraction_bits,
            "offset": offsets[source.port],
        }
        if source.kind == "category":
            entry["codes"] = {text: code for code, text in enumerate(source.categories)}
            entry["unseen_code"] = len(source.categories)
        if source.missing_port:
            entry["missing_port"] = source.missing_port
            entry["missing_offset"] = offsets[source.missing_port]
        inputs.append(entry)
    return {
        "generator": "treegate",
        "format": FORMAT,
        "name": interface.name,
        "latency": interface.latency,
        "classes": list(interface.classes),
        "inputs": inputs,
        "stream": {
            "latency": interface.stream_latency,
            "s_axis_tdata_width": interface.flow_width,
            "m_axis_tdata_width": interface.verdict_width,
            "tuser_width": interface.user_width,
        },
        **_describe_engine(interface),
    }


def _describe_engine(interface: Interface) -> dict[str, Any]:
    if interface.capacity is None:
        return {} if interface.engine == "network" else {"engine": interface.engine}
    reload = {
        **vars(interface.capacity),
        "fingerprint": fingerprint(interface),
        "generation_offset": interface.generation_offset,
    }
    return {"engine": interface.engine, "reload": reload}


def parse(text: bytes) -> tuple[Interface, Mapping[str, Any]]:
    """The interface in a manifest, and the manifest itself."""
    try:
        manifest = json.loads(text)
        if _typed(manifest, "format", int) != FORMAT:
            raise ValueError(f"its format is {manifest['format']}; this treegate reads {FORMAT}")
        interface = Interface(
            name=_typed(manifest, "name", str),
            inputs=tuple(map(_input, _typed(manifest, "inputs", list))),
            classes=tuple(_typed(manifest, "classes", list)),
            latency=manifest["latency"],
            user_width=_typed(manifest["stream"], "tuser_width", int),
            **_engine(manifest),
        )
        _typed(manifest, "figures", dict)
        for key, value in describe(interface).items():
            if manifest[key] != value:
                raise ValueError(f"its {key!r} disagrees with the rest")
    except KeyError as error:
        raise ValueError(f"it has no {error}") from error
    except (TypeError, IndexError, RecursionError) as error:
        raise ValueError("it is not laid out as a manifest") from error
    return interface, manifest


def _engine(manifest: Mapping[str, Any]) -> dict[str, Any]:
    engine, latency = manifest.get("engine", "network"), _typed(manifest, "latency", int)
    if engine == "network":
        check_stages(latency)
        return {}
    if engine != "memory":
        raise ValueError(f"it has the unknown engine {engine!r}")
    if not 1 < latency <= CLOCKS_PER_LEVEL * MAX_LEVELS + 1:
        raise ValueError(f"no memory engine has its latency of {latency}")
    if "reload" not in manifest:
        return {"engine": engine}
    sizes = (_typed(manifest["reload"], key, int) for key in ("levels", "level_nodes"))
    return {"engine": engine, "capacity": Capacity(*sizes)}


def _input(entry: Mapping[str, Any]) -> Input:
    if entry["kind"] not in get_args(Kind):
        raise ValueError(f"it has a port of the unknown kind {entry['kind']!r}")
    if not 0 <= _typed(entry, "fraction_bits", int) <= _MOST_FRACTION_BITS:
        raise ValueError(f"it has a port with {entry['fraction_bits']} fraction bits")
    codes = _typed(entry, "codes", dict) if entry["kind"] == "category" else {}
    return Input(
        feature=_typed(entry, "feature", str),
        port=_typed(entry, "port", str),
        kind=entry["kind"],
        width=_typed(entry, "width", int),
        signed=_typed(entry, "signed", bool),
        fraction_bits=entry["fraction_bits"],
        categories=tuple(sorted(codes, key=codes.__getitem__)),
        missing_port=entry.get("missing_port"),
    )


def _typed(entry: Mapping[str, Any], key: str, kind: type) -> Any:
    if type(entry[key]) is not kind:
        raise ValueError(f"its {key!r} is not of type {kind.__name__}")
    return entry[key]
