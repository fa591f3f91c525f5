"""Checks dashboards against Grafana's published models: `check.py FILE...`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.models import common, dashboard, heatmap, stat, statetimeline, table, timeseries

from conformance import problems

Json = dict[str, Any]

# The models of each plugin's options and custom field settings, which the dashboard's own model leaves open.
PLUGINS: dict[str, tuple[object, object]] = {
    "heatmap": (heatmap.Options, heatmap.FieldConfig),
    "stat": (stat.Options, type(None)),
    "state-timeline": (statetimeline.Options, statetimeline.FieldConfig),
    "table": (table.Options, common.TableFieldOptions),
    "timeseries": (timeseries.Options, common.GraphFieldConfig),
}


def dashboard_problems(board: Json) -> list[str]:
    if found := list(problems(board, dashboard.Dashboard, "dashboard")):
        return found
    return [problem for panel in board["panels"] if panel["type"] != "row" for problem in panel_problems(panel)]


def panel_problems(panel: Json) -> Iterator[str]:
    path = f"panel {panel['title']!r}"
    if panel["type"] not in PLUGINS:
        yield f"{path}: no model for the plugin {panel['type']!r}; if Grafana has it, add it to PLUGINS"
        return
    options, custom = PLUGINS[panel["type"]]
    yield from problems(panel["options"], options, f"{path}.options")
    config = panel["fieldConfig"]
    overrides = [as_settings(change) for override in config["overrides"] for change in override["properties"]]
    for settings in [config["defaults"], *overrides]:
        yield from problems(settings, dashboard.FieldConfig, f"{path}.fieldConfig")
        if "custom" in settings:
            yield from problems(settings["custom"], custom, f"{path}.fieldConfig.custom")


def as_settings(change: Json) -> Json:
    """An override names its setting by a dotted path."""
    outer, _, inner = change["id"].partition(".")
    return {outer: {inner: change["value"]} if inner else change["value"]}


def main(files: list[str]) -> int:
    if not files:
        sys.exit(__doc__)
    found = [
        f"{file}: {problem}" for file in files for problem in dashboard_problems(json.loads(Path(file).read_text()))
    ]
    print("\n".join(found) or f"{len(files)} dashboards match Grafana's models")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
