//! The shipped recordings, and copies of them in which a pod has a name that no page or terminal may obey.

pub const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/demo-v1.pwr");
pub const HOSTILE_NAME: &str = "<img src=x onerror=alert(1)>&amp;\"'\u{1b}[2J\u{202e}網";

/// The demo, with the pod `web` and every container renamed.
pub fn with_hostile_names() -> tempfile::NamedTempFile {
    let (demo, name) = (std::fs::read_to_string(DEMO).unwrap(), serde_json::to_string(HOSTILE_NAME).unwrap());
    let rename = |line: &str| {
        let json = line[9..].replace("\"web\"", &name).replace("\"main\"", &name);
        format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()))
    };
    let (header, lines) = demo.split_once('\n').unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{header}\n{}", lines.lines().map(rename).collect::<String>())).unwrap();
    file
}
