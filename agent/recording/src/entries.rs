//! The lines of a recording, checked and parsed.

use std::io::{self, BufRead, Read as _, Take};

use crate::line::{self, Entry, MAGIC, VERSION};

pub const MAX_RECORDING_BYTES: u64 = 1 << 30;

/// Above the snapshot of a full engine.
const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a plegwatch recording: make one with `plegwatch bundle` or `plegwatch run --record`")]
    NotARecording,
    #[error("it is compressed: unpack it first, or pipe it into `plegwatch replay -`")]
    Compressed,
    #[error("it was saved as UTF-16, as PowerShell's `>` does: convert it to UTF-8")]
    Utf16,
    #[error("it is in format {version}, and this plegwatch reads up to format {VERSION}: upgrade plegwatch")]
    Newer { version: u64 },
    #[error("it is larger than 1 GiB, which no agent writes")]
    Oversized,
    #[error("line {line} is corrupt ({what}): copy the file again, or replay the lines before it with `head`")]
    Corrupt { line: u64, what: String },
    #[error("it ends before anything was recorded")]
    Empty,
}

impl Error {
    pub(crate) fn corrupt(line: u64, what: &dyn std::fmt::Display) -> Self {
        Self::Corrupt { line, what: format!("{:.200}", what.to_string()) }
    }
}

/// Each with the number of its line.
pub struct Entries<R> {
    recording: Take<R>,
    text: Vec<u8>,
    number: u64,
    /// A line was incomplete, as after a crash, and was left out.
    pub cut_short: bool,
}

impl<R: BufRead> Entries<R> {
    pub fn of(recording: R) -> Result<Self, Error> {
        let (mut recording, mut text) = (recording.take(MAX_RECORDING_BYTES + 1), Vec::new());
        recording.by_ref().take(64).read_until(b'\n', &mut text)?;
        check_version(&text)?;
        Ok(Self { recording, text, number: 1, cut_short: false })
    }

    fn read(&mut self) -> Result<Option<(u64, Entry)>, Error> {
        loop {
            let Self { recording, text, number, cut_short } = self;
            *number += 1;
            text.clear();
            let len = recording.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', text)? as u64;
            if recording.limit() == 0 {
                return Err(Error::Oversized);
            }
            match line::verify(text) {
                Some(json) => {
                    let entry = serde_json::from_slice(json).map_err(|error| Error::corrupt(*number, &error))?;
                    return Ok(Some((*number, entry)));
                }
                None if len == MAX_LINE_BYTES => return Err(Error::corrupt(*number, &"it is longer than 64 MiB")),
                None if text.ends_with(b"\n") && text.trim_ascii().is_empty() => {}
                // `cat FILE.1 FILE` is a recording too, even where a crash has cut the first short.
                None if text.ends_with(b"\n") => {
                    let start = text.windows(MAGIC.len()).rposition(line::is_recording).unwrap_or(0);
                    match check_version(&text[start..]) {
                        Ok(()) => *cut_short |= start > 0,
                        Err(newer @ Error::Newer { .. }) => return Err(newer),
                        Err(_) => return Err(Error::corrupt(*number, &"its checksum does not match")),
                    }
                }
                None => {
                    *cut_short |= len > 0;
                    return Ok(None);
                }
            }
        }
    }
}

impl<R: BufRead> Iterator for Entries<R> {
    type Item = Result<(u64, Entry), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

fn check_version(first_line: &[u8]) -> Result<(), Error> {
    // gzip, zstd, xz and zip.
    let archives: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zX", b"PK\x03\x04"];
    if archives.iter().any(|magic| first_line.starts_with(magic)) {
        return Err(Error::Compressed);
    }
    if first_line.starts_with(b"\xff\xfe") {
        return Err(Error::Utf16);
    }
    let text = String::from_utf8_lossy(first_line);
    match text.trim_start_matches('\u{feff}').strip_prefix(MAGIC).and_then(|version| version.trim_end().parse().ok()) {
        Some(1..=VERSION) => Ok(()),
        Some(version) if version > VERSION => Err(Error::Newer { version }),
        _ => Err(Error::NotARecording),
    }
}
