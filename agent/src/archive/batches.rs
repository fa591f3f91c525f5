//! A file of the state folder: one zstd stream of JSON lines. They come in batches, each flushed and ended by a line
//! with its CRC-32 as a JSON number. So a file that a kill has cut short reads up to its last whole batch.

use std::{
    fs::File,
    io::{self, BufRead as _, BufReader, ErrorKind, Read, Write as _},
    path::Path,
};

use plegwatch_wire::{may_hold_an_address, without_credentials};
use serde_json::Value;
use zstd::{Encoder, zstd_safe::CParameter};

use super::decoder;
use crate::disk;

/// On real churn, a higher level saves no more.
const LEVEL: i32 = 8;
/// Shorter matches turn up by chance in IDs and times, and cost more than they save.
const SHORTEST_MATCH: u32 = 6;

/// Above the snapshot of a full engine.
const MAX_BATCH_BYTES: u64 = 64 << 20;

pub struct Writer(Encoder<'static, File>);

impl Writer {
    /// Text is compressed against the last 2^`window_log` bytes, and the writer's memory grows with that.
    pub fn create(path: &Path, window_log: u32) -> io::Result<Self> {
        let mut encoder = Encoder::new(disk::private().write(true).create_new(true).open(path)?, LEVEL)?;
        encoder.window_log(window_log)?;
        encoder.set_parameter(CParameter::HashLog(window_log - 4))?;
        encoder.set_parameter(CParameter::ChainLog(window_log - 4))?;
        encoder.set_parameter(CParameter::MinMatch(SHORTEST_MATCH))?;
        Ok(Self(encoder))
    }

    /// Each line ends in a newline. Returns the file's size.
    pub fn write(&mut self, lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> io::Result<u64> {
        let mut checksum = crc32fast::Hasher::new();
        for line in lines {
            checksum.update(line.as_ref());
            self.0.write_all(line.as_ref())?;
        }
        self.0.write_all(format!("{}\n", checksum.finalize()).as_bytes())?;
        self.0.flush()?;
        disk::size(self.0.get_ref())
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.finish().map(|file| disk::uncache(&file))
    }
}

/// The lines of each whole batch. It ends at the first error.
pub fn read<R: Read>(file: io::Result<R>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut text = Some(file.and_then(decoder::of).map(|text| BufReader::with_capacity(64 << 10, text)));
    std::iter::from_fn(move || {
        let batch = text.take()?.and_then(|mut rest| {
            let batch = next_batch(&mut rest)?;
            text = Some(Ok(rest));
            Ok(batch)
        });
        Some(batch).filter(|batch| !batch.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnexpectedEof))
    })
}

fn next_batch(text: &mut BufReader<impl Read>) -> io::Result<Vec<u8>> {
    let (mut text, mut batch) = (text.take(MAX_BATCH_BYTES), Vec::new());
    loop {
        let start = batch.len();
        text.read_until(b'\n', &mut batch)?;
        let (lines, last) = batch.split_at(start);
        match last {
            [b'{', .., b'\n'] => {}
            _ if last == format!("{}\n", crc32fast::hash(lines)).as_bytes() => {
                batch.truncate(start);
                return Ok(scrubbed(batch));
            }
            _ if last.ends_with(b"\n") || text.limit() == 0 => {
                return Err(io::Error::new(ErrorKind::InvalidData, "a checksum does not match"));
            }
            _ => return Err(ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// Release 0.1.0 stored credentials that were part of an image's name or of a URL's path.
fn scrubbed(batch: Vec<u8>) -> Vec<u8> {
    fn scrub(value: &mut Value) {
        match value {
            Value::String(text) if may_hold_an_address(text) => *text = without_credentials(text),
            Value::Array(values) => values.iter_mut().for_each(scrub),
            Value::Object(members) => members.values_mut().for_each(scrub),
            _ => {}
        }
    }
    let is_suspect = |text: &[u8]| str::from_utf8(text).is_ok_and(may_hold_an_address);
    if !is_suspect(&batch) {
        return batch;
    }
    let clean = |line: &[u8]| match is_suspect(line).then(|| serde_json::from_slice(line)) {
        Some(Ok(mut value)) => {
            scrub(&mut value);
            format!("{value}\n").into_bytes()
        }
        _ => line.to_vec(),
    };
    plegwatch_recording::split(&batch).flat_map(clean).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_that_an_earlier_release_stored_is_not_read_back() {
        let line = |text: &str| format!("{{\"note\":{{\"at\":18446744073709551615,\"texts\":[\"pull {text}\"]}}}}\n");
        let stored = [line("me:SECRET@registry.test/app"), line("app@sha256:0123"), line("https://cdn.test/SECRET")];
        let read = [line("***@registry.test/app"), line("app@sha256:0123"), line("https://cdn.test/***")];
        assert_eq!(String::from_utf8(scrubbed(stored.concat().into())).unwrap(), read.concat());
    }

    /// A file, and each batch with the size that the file had after it.
    fn written() -> (Vec<u8>, Vec<(Vec<u8>, u64)>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let mut writer = Writer::create(&path, 15).unwrap();
        let lines = (0..12_u64).map(|number| format!("{{\"until\":{}}}\n", number.pow(9)).repeat(3).into_bytes());
        let batches = lines.map(|batch| (batch.clone(), writer.write([batch]).unwrap())).collect();
        (std::fs::read(path).unwrap(), batches)
    }

    #[test]
    fn a_file_that_is_cut_anywhere_yields_every_whole_batch() {
        let (file, batches) = written();
        for cut in 0..=file.len() {
            let found: Vec<_> = read(Ok(&file[..cut])).map(Result::unwrap).collect();
            let whole = batches.iter().filter(|(_, size)| *size <= cut as u64).map(|(batch, _)| batch);
            assert!(found.iter().eq(whole), "cut at {cut}");
        }
    }

    /// A power cut leaves zeros, or what was on the disk before, in the pages that were not written back.
    #[test]
    fn a_file_that_is_overwritten_from_anywhere_yields_every_batch_before_that() {
        let (file, batches) = written();
        for (filling, from) in [0, 0xff].into_iter().flat_map(|byte| (0..file.len()).map(move |from| (byte, from))) {
            let mut torn = file.clone();
            torn[from..].fill(filling);
            let found: Vec<_> = read(Ok(&torn[..])).flatten().collect();
            let whole: Vec<_> =
                batches.iter().filter(|(_, size)| *size <= from as u64).map(|(it, _)| it.clone()).collect();
            assert!(found.starts_with(&whole), "{filling} from {from}: {} of {}", found.len(), whole.len());
        }
    }

    #[test]
    fn a_changed_bit_never_yields_a_line_that_was_not_written() {
        let (file, batches) = written();
        for bit in 0..file.len() * 8 {
            let mut damaged = file.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            for (found, (batch, _)) in read(Ok(&damaged[..])).flatten().zip(&batches) {
                assert_eq!(&found, batch, "bit {bit}");
            }
        }
    }
}
