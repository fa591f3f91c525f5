//! What Grafana 12.2's front end needs to draw the generated JSON so that it can be read, and believed.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};

use plegwatch_dashboards::dashboards;
use plegwatch_engine::{Kind, PodStage, Reason, Resource};
use serde_json::Value;

/// Of the grid, in a window of 1440 px with Grafana's menu open.
const GRID_PIXELS: f64 = 1116.0;
/// The mean of its 14 px text, rounded up.
const LETTER_PIXELS: f64 = 7.4;

fn boards() -> Vec<Value> {
    dashboards().iter().map(|dashboard| serde_json::from_str(&dashboard.json()).unwrap()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn panels() -> Vec<Value> {
    let all = boards().into_iter().flat_map(|board| items(&board["panels"]).to_vec());
    all.filter(|panel| panel["type"] != "row").collect()
}

fn of_type(plugin: &str) -> Vec<Value> {
    let found: Vec<_> = panels().into_iter().filter(|panel| panel["type"] == plugin).collect();
    assert!(!found.is_empty(), "there is no {plugin}");
    found
}

fn titled(beginning: &str) -> Vec<Value> {
    let found: Vec<_> = panels().into_iter().filter(|panel| text(&panel["title"]).starts_with(beginning)).collect();
    assert!(!found.is_empty(), "no title begins with {beginning}");
    found
}

/// The settings of each column or series that has its own, by its name.
fn overrides(panel: &Value) -> BTreeMap<&str, BTreeMap<&str, &Value>> {
    let named = items(&panel["fieldConfig"]["overrides"]).iter().filter(|each| each["matcher"]["id"] == "byName");
    named
        .map(|each| {
            let settings = items(&each["properties"]).iter().map(|setting| (text(&setting["id"]), &setting["value"]));
            (text(&each["matcher"]["options"]), settings.collect())
        })
        .collect()
}

fn pixels(panel: &Value) -> f64 {
    const GAP: f64 = 8.0;
    panel["gridPos"]["w"].as_f64().unwrap() * GRID_PIXELS / 24.0 - GAP
}

fn least_width(column: &BTreeMap<&str, &Value>) -> f64 {
    column.get("custom.width").or(column.get("custom.minWidth")).and_then(|width| width.as_f64()).unwrap()
}

#[test]
fn titles_are_whole_at_1440_pixels() {
    /// The padding, the description's icon and the panel's menu.
    const BESIDE: f64 = 80.0;
    for panel in panels() {
        let title = text(&panel["title"]);
        assert!(title.len() as f64 * LETTER_PIXELS + BESIDE <= pixels(&panel), "{title}");
    }
}

/// With few bars it cuts their names to a huge letter, and with none it is a grey slab.
#[test]
fn names_are_listed_in_tables_and_never_in_a_bar_gauge() {
    for panel in panels() {
        assert!(
            ["stat", "table", "timeseries", "heatmap", "state-timeline"].contains(&text(&panel["type"])),
            "{panel}"
        );
    }
}

#[test]
fn every_column_is_in_view_and_names_wrap() {
    /// With the scroll bar.
    const PADDING: f64 = 29.0;
    for table in of_type("table") {
        let (title, columns) = (&table["title"], overrides(&table));
        let headings = &items(&table["transformations"]).last().unwrap()["options"]["renameByName"];
        let headings: BTreeSet<_> = headings.as_object().unwrap().values().map(text).collect();
        assert_eq!(headings, columns.keys().copied().collect(), "{title}");
        // Grafana shares the rest equally, and then widens a column to its minimum at no other's cost.
        let (fixed, sharing): (Vec<_>, Vec<_>) =
            columns.values().partition(|column| column.contains_key("custom.width"));
        let shared = sharing.len() as f64 * sharing.into_iter().map(least_width).fold(0.0, f64::max);
        assert!(fixed.into_iter().map(least_width).sum::<f64>() + shared + PADDING <= pixels(&table), "{title}");
        for (name, column) in columns.iter().filter(|(_, column)| !column.contains_key("unit")) {
            assert_eq!(column["custom.cellOptions"]["wrapText"], true, "{name} in {title}");
        }
    }
}

/// Grafana wraps at a hyphen, but not at an underscore.
#[test]
fn a_column_of_words_fits_the_longest() {
    const PADDING: f64 = 13.0;
    let causes = Kind::ALL.iter().flat_map(|kind| kind.detector().causes).map(|cause| cause.word);
    let words: [(_, Vec<_>); _] = [
        ("cause", causes.collect()),
        ("kind", Kind::ALL.iter().map(|kind| kind.as_str()).collect()),
        ("reason", Reason::ALL.iter().map(|reason| reason.as_str()).collect()),
        ("stage", PodStage::ALL.iter().map(|stage| stage.as_str()).collect()),
        ("short of", Resource::ALL.iter().map(|resource| resource.as_str()).collect()),
    ];
    let tables = of_type("table");
    for (heading, words) in words {
        let widths = tables.iter().filter_map(|table| overrides(table).get(heading).map(least_width));
        let (narrowest, longest) =
            (widths.reduce(f64::min).unwrap(), words.iter().max_by_key(|word| word.len()).unwrap());
        assert!(longest.len() as f64 * LETTER_PIXELS + PADDING <= narrowest, "{longest}");
    }
}

#[test]
fn a_node_is_passed_only_between_the_two_node_dashboards_and_other_filters_are_reset() {
    let boards = boards();
    let shows_one_node =
        |board: &Value| ["plegwatch-pleg-lag", "plegwatch-agent-health"].contains(&text(&board["uid"]));
    for from in &boards {
        assert_eq!(items(&from["links"]).len(), boards.len() - 1);
        for to in boards.iter().filter(|to| to["uid"] != from["uid"]) {
            let path = format!("/d/{}?", text(&to["uid"]));
            let link = items(&from["links"]).iter().find(|link| text(&link["url"]).starts_with(&path)).unwrap();
            let url = text(&link["url"]);
            assert_eq!(link["includeVars"], false, "{url}");
            assert_eq!(url.contains("${node"), shows_one_node(from) && shows_one_node(to), "{url}");
            for variable in items(&to["templating"]["list"]).iter().skip(2) {
                let reset = format!("var-{}=%24__all", text(&variable["name"]));
                assert_eq!(url.contains(&reset), variable["includeAll"] == true, "{url}");
            }
        }
    }
}

/// Grafana would take the first by name, and an alert's link names none.
#[test]
fn dashboards_open_on_the_default_data_source() {
    for board in boards() {
        assert_eq!(board["templating"]["list"][0]["current"]["value"], "default", "{}", board["title"]);
    }
}

#[test]
fn every_variable_of_a_query_is_one_of_its_dashboard() {
    for board in boards() {
        let mut known = vec!["1", "__rate_interval", "__interval", "__range", "__range_s"];
        known.extend(items(&board["templating"]["list"]).iter().map(|variable| text(&variable["name"])));
        for target in items(&board["panels"]).iter().flat_map(|panel| items(&panel["targets"])) {
            for rest in text(&target["expr"]).split('$').skip(1) {
                let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(known.contains(&name), "${name} in {}", board["title"]);
            }
        }
    }
}

#[test]
fn no_two_series_share_a_colour_and_only_a_completed_container_is_green() {
    for graph in of_type("timeseries") {
        // Colours that are drawn from the name collide.
        assert_eq!(graph["fieldConfig"]["defaults"]["color"]["mode"], "palette-classic");
        let series = overrides(&graph);
        let colours: BTreeSet<_> = series.values().map(|series| text(&series["color"]["fixedColor"])).collect();
        assert_eq!(colours.len(), series.len(), "{}", graph["title"]);
    }
    for graph in [titled("Container ends by reason"), titled("When, by reason")].concat() {
        for reason in Reason::ALL {
            let colour = text(&overrides(&graph)[reason.as_str()]["color"]["fixedColor"]);
            let part = |at| colour.strip_prefix('#').map(|hex| u32::from_str_radix(&hex[at..at + 2], 16).unwrap());
            let is_green = colour == "green" || part(2) > part(0).max(part(4));
            assert_eq!(is_green, *reason == Reason::Completed, "{reason}");
        }
    }
}

#[test]
fn a_long_legend_lists_only_what_occurred() {
    for graph in ["Container ends by reason", "Longest wait by stage", "Lost events"].map(titled).concat() {
        // The last override wins.
        let last = items(&graph["fieldConfig"]["overrides"]).last().unwrap();
        assert_eq!(last["matcher"]["options"]["reducer"], "allIsZero", "{}", graph["title"]);
        assert_eq!(last["properties"][0]["value"]["legend"], true);
    }
}

#[test]
fn events_are_whole_counts_and_stacked() {
    let counts = ["Container ends", "Container exits", "Lost events", "When, ", "Open findings", "Nodes down"];
    for graph in counts.map(titled).concat().iter().filter(|panel| panel["type"] == "timeseries") {
        let (title, defaults) = (&graph["title"], &graph["fieldConfig"]["defaults"]);
        assert_eq!(defaults["custom"]["stacking"]["mode"], "normal", "{title}");
        assert_eq!(defaults["decimals"], 0, "{title}");
        // A bar that is narrower than the rules' interval would often be empty.
        assert_eq!(graph["interval"], "2m", "{title}");
        let expr = text(&graph["targets"][0]["expr"]);
        assert!(!expr.contains("rate(") && !expr.contains("increase("), "{title}");
    }
}

/// `s` gives "3.80 mins", `cps` "0.02 c/s", and `short` "1.20 K".
#[test]
fn units_are_plain() {
    for panel in panels() {
        let columns = overrides(&panel).into_values().filter_map(|column| column.get("unit").copied());
        for unit in columns.chain([&panel["fieldConfig"]["defaults"]["unit"]]) {
            assert!(!["s", "cps", "short", ""].contains(&text(unit)), "{unit} in {}", panel["title"]);
        }
    }
}

/// Grafana would end it at 100, which is 10000 % of a core.
#[test]
fn an_axis_of_zeros_ends_low() {
    for graph in of_type("timeseries") {
        let defaults = &graph["fieldConfig"]["defaults"];
        let most = if defaults["unit"] == "percentunit" { 0.01 } else { 10.0 };
        assert!(defaults["custom"]["axisSoftMax"].as_f64().unwrap() <= most, "{}", graph["title"]);
    }
}

#[test]
fn a_headline_with_no_data_is_grey() {
    for stat in of_type("stat") {
        let last = &items(&stat["fieldConfig"]["defaults"]["mappings"]).last().unwrap()["options"];
        assert_eq!([&last["match"], &last["result"]["color"]], ["null+nan", "#808080"], "{}", stat["title"]);
    }
}
