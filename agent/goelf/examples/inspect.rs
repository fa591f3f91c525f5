//! Prints what can be proven of a Go binary: the first thing to run on a build that the agent refuses.
//!
//! `cargo run -p goelf --example inspect FILE [func:NAME | struct:PATH.NAME | interface:PATH.NAME | strings]...`

use std::error::Error;
use std::fs::File;

use goelf::GoBinary;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, queries) = arguments.split_first().ok_or("name a Go binary")?;
    let mut binary = GoBinary::open(File::open(path)?).map_err(|error| error.to_string())?;
    println!("{:?}, entry point {}, -ldflags {:?}", binary.arch(), binary.entry_point(), binary.linker_flags()?);

    let names: Vec<&str> = queries.iter().filter_map(|query| query.strip_prefix("func:")).collect();
    let functions = binary.functions(&names)?;
    for query in queries {
        let (kind, subject) = query.split_once(':').unwrap_or((query, ""));
        let (package, name) = subject.rsplit_once('.').unwrap_or_default();
        let answer = match (kind, functions.get(subject)) {
            ("func", Some(function)) => binary
                .probe_sites(function)
                .map(|sites| format!("{} argument bytes, in hex {sites:x?}", function.argument_bytes)),
            ("func", None) => Ok("absent, ambiguous or in assembly".to_owned()),
            ("struct", _) => binary.struct_layout(package, name).map(|layout| format!("{layout:?}")),
            ("interface", _) => binary.interface_methods(package, name).map(|methods| format!("{methods:?}")),
            ("strings", _) => binary.linker_strings().map(|strings| format!("{strings:?}")),
            _ => return Err(format!("{query} is not a func:, struct:, interface: or strings query").into()),
        };
        println!("{query}: {}", answer.unwrap_or_else(|error| format!("refused: {error}")));
    }
    Ok(())
}
