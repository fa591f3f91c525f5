"""The check can fail: each test breaks one panel of a real dashboard."""

import json
import unittest
from pathlib import Path

from check import Json, dashboard_problems


class BrokenPanels(unittest.TestCase):
    def setUp(self) -> None:
        self.board: Json = json.loads((Path(__file__).parents[1] / "fleet.json").read_text())

    def first(self, plugin: str) -> Json:
        panels: list[Json] = self.board["panels"]
        return next(panel for panel in panels if panel["type"] == plugin)

    def assert_rejected(self, complaint: str) -> None:
        self.assertIn(complaint, "\n".join(dashboard_problems(self.board)))

    def test_unknown_plugin(self) -> None:
        self.first("stat")["type"] = "stats"
        self.assert_rejected("no model for the plugin 'stats'")

    def test_misspelt_option(self) -> None:
        self.first("stat")["options"]["colourMode"] = "value"
        self.assert_rejected("options.colourMode: Options has no such field")

    def test_value_outside_its_enum(self) -> None:
        self.first("timeseries")["fieldConfig"]["defaults"]["custom"]["showPoints"] = "sometimes"
        self.assert_rejected("'sometimes' is not a valid VisibilityMode")

    def test_wrong_type(self) -> None:
        self.first("table")["gridPos"]["w"] = "8"
        self.assert_rejected("gridPos.w: '8' is not a valid int")

    def test_query_without_expression(self) -> None:
        del self.first("table")["targets"][0]["expr"]
        self.assert_rejected("targets[0].expr: missing")

    def test_misspelt_override(self) -> None:
        self.first("table")["fieldConfig"]["overrides"][0]["properties"][0]["id"] = "custom.wdith"
        self.assert_rejected("custom.wdith: TableFieldOptions has no such field")
