//! In every crate, the modules import one way.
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
fn graph(root: &Path, parent: &[&str]) -> Graph {
    let child = |path: &Module| {
        let is_inside = path.iter().take(parent.len()).eq(parent);
        is_inside.then(|| path.get(parent.len()).cloned().unwrap_or("mod".into()))
    };
    let mut graph = Graph::new();
    for file in rust_files(root) {
        let parts = file.strip_prefix(root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| !["mod", "main", "lib"].contains(&part.as_str())).collect();
        let Some(own) = child(&module) else { continue };
        let imported = imports(&module, &fs::read_to_string(&file).unwrap());
        graph.entry(own.clone()).or_default().extend(imported.iter().filter_map(child).filter(|other| *other != own));
    }
    let modules: BTreeSet<_> = graph.keys().cloned().collect();
    // A name that a library passes on belongs to the module that it comes from.
    let library = fs::read_to_string(root.join("lib.rs")).ok().filter(|_| parent.is_empty()).unwrap_or_default();
    let words = tokens(&library);
    let uses = words.windows(2).enumerate().filter(|(_, pair)| pair == &["pub", "use"]);
    let passed_on: Vec<_> = uses.flat_map(|(at, _)| paths(Module::new(), &mut &words[at + 2..])).collect();
    let home = |name: &String| {
        let path = passed_on.iter().find(|path| path.last() == Some(name));
        path.and_then(|path| path.first().filter(|first| modules.contains(*first)).cloned())
    };
    if let Some(imported) = graph.get_mut("mod").filter(|_| !library.is_empty()) {
        let own_code: String = library.split_inclusive(';').filter(|item| !item.contains("pub use")).collect();
        *imported = imports(&Module::new(), &own_code).iter().filter_map(child).collect();
    }
    for (own, imported) in &mut graph {
        let as_module = |name: &String| modules.get(name).cloned().or_else(|| home(name)).unwrap_or("mod".into());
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

/// The `src` folder of each crate at or below `folder`.
fn crates(folder: &Path) -> Vec<PathBuf> {
    let inner = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let inner =
        inner.filter(|path| path.is_dir() && !["target", ".git", "src"].iter().any(|name| path.ends_with(name)));
    let own = Some(folder.join("src")).filter(|src| src.is_dir() && folder.join("Cargo.toml").is_file());
    inner.flat_map(|path| crates(&path)).chain(own).collect()
}

#[test]
fn no_modules_import_each_other() {
    let agent = Path::new(env!("CARGO_MANIFEST_DIR"));
    let roots = crates(agent.parent().unwrap());
    assert!(roots.len() >= 12, "{roots:?}");
    let tangles = roots.iter().map(|root| (root, tangle(graph(root, &[])))).filter(|(_, tangle)| !tangle.is_empty());
    assert_eq!(tangles.collect::<Vec<_>>(), []);
    assert_eq!(tangle(graph(&agent.join("src"), &["sources"])), Graph::new());
}

#[test]
fn an_import_the_other_way_is_noticed() {
    for (root, parent, importer, imported) in [
        ("src", &[][..], "run", "sources"),
        ("src", &["sources"], "ring", "kernel"),
        ("engine/src", &[], "explain", "world"),
    ] {
        let mut graph = graph(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root), parent);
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
