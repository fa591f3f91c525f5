//! The agent's modules import one way.
#![cfg(test)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

type Module = Vec<String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Words, and each sign on its own, with `::` as one `:`.
fn tokens(code: &str) -> Vec<String> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let spaced =
        |sign: char| if sign.is_alphanumeric() || sign == '_' { sign.to_string() } else { format!(" {sign} ") };
    let text: String =
        lines.flat_map(|line| line.replace("::", ":").chars().chain([' ']).map(spaced).collect::<Vec<_>>()).collect();
    text.split_whitespace().map(str::to_owned).collect()
}

/// Each path of the tree that `tokens` begin with, followed from `base`.
fn paths(mut base: Module, tokens: &mut &[String]) -> Vec<Module> {
    match tokens.split_off_first().map_or("", String::as_str) {
        "{" => {
            let mut found = Vec::new();
            while tokens[0] != "}" {
                found.extend(paths(base.clone(), tokens));
                *tokens = &tokens[tokens.iter().position(|token| token == "," || token == "}").unwrap()..];
                *tokens = &tokens[usize::from(tokens[0] == ",")..];
            }
            *tokens = &tokens[1..];
            return found;
        }
        "crate" => base.clear(),
        "super" => drop(base.pop()),
        "self" => {}
        name => base.push(name.to_owned()),
    }
    if tokens.first().is_none_or(|token| token != ":") {
        return vec![base];
    }
    *tokens = &tokens[1..];
    paths(base, tokens)
}

fn imports(module: &Module, code: &str) -> Vec<Module> {
    let tokens = tokens(code.split("mod tests {").next().unwrap());
    let (mut rest, mut found) = (&tokens[..], Vec::new());
    while let [first, second, ..] = rest {
        if ["crate", "super", "self"].contains(&first.as_str()) && second == ":" {
            found.extend(paths(module.clone(), &mut rest));
        } else {
            rest = &rest[1..];
        }
    }
    found
}

/// Who imports whom among the modules of `parent`. What its own file defines or passes on counts as `mod`.
fn graph(parent: &[&str]) -> Graph {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let child = |path: &Module| {
        let is_inside = path.iter().take(parent.len()).eq(parent);
        is_inside.then(|| path.get(parent.len()).cloned().unwrap_or("mod".into()))
    };
    let mut graph = Graph::new();
    for file in rust_files(&root) {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| part != "mod" && part != "main").collect();
        let Some(own) = child(&module) else { continue };
        let imported = imports(&module, &fs::read_to_string(&file).unwrap());
        graph.entry(own.clone()).or_default().extend(imported.iter().filter_map(child).filter(|other| *other != own));
    }
    let modules: BTreeSet<_> = graph.keys().cloned().collect();
    for (own, imported) in &mut graph {
        let as_module = |name: &String| if modules.contains(name) { name.clone() } else { "mod".into() };
        *imported = imported.iter().map(as_module).filter(|other| other != own).collect();
    }
    graph
}

/// The modules that are in a cycle, or import one.
fn tangle(mut graph: Graph) -> Graph {
    while let Some(leaf) = graph.iter().find(|(_, imported)| imported.is_empty()).map(|(name, _)| name.clone()) {
        graph.remove(&leaf);
        graph.values_mut().for_each(|imported| _ = imported.remove(&leaf));
    }
    graph
}

#[test]
fn no_modules_import_each_other() {
    for (parent, importer, imported) in [(&[][..], "run", "sources"), (&["sources"], "ring", "kernel")] {
        let mut graph = graph(parent);
        assert_eq!(tangle(graph.clone()), Graph::new());
        // An import the other way must be noticed.
        graph.get_mut(imported).unwrap().insert(importer.into());
        assert!(tangle(graph).contains_key(imported));
    }
}

#[test]
fn every_form_of_import_is_read() {
    let code = "use crate::{a::{self, B as C}, d,};\n// crate::no\nuse super::super::e::*;\npub(super) fn f() { crate::g::h(self.i) }";
    let found = imports(&["x", "y", "z"].map(String::from).to_vec(), code);
    assert_eq!(found.iter().map(|path| path.join("/")).collect::<Vec<_>>(), ["a", "a/B", "d", "x/e/*", "g/h"]);
}
