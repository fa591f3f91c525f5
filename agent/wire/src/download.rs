//! The reply to a request for a bundle: the usual line, the recording, and a mark that tells its end from a broken
//! connection. The agent streams it from disk, and does not know its size beforehand.

use std::io::{self, Write};

use crate::reply::{Answer, Error, decode};

/// No line of a recording is like it.
pub const END_OF_BUNDLE: &[u8] = b"plegwatch end of bundle\n";

const MAX_FIRST_LINE_BYTES: usize = 64 * 1024;

/// Takes the reply in pieces of any size, and passes on only the recording.
pub struct Download<W> {
    recording: W,
    first_line: Option<Result<Answer<()>, Error>>,
    /// The first line while it is incomplete, and then what may be the end mark.
    held: Vec<u8>,
}

impl<W: Write> Download<W> {
    pub fn new(recording: W) -> Self {
        Self { recording, first_line: None, held: Vec::new() }
    }

    /// Unless this succeeds, what was passed on is not the whole recording.
    pub fn finish(self) -> Result<Answer<()>, Error> {
        let answer = self.first_line.unwrap_or_else(|| decode(&self.held))?;
        if self.held == END_OF_BUNDLE { Ok(answer) } else { Err(Error::CutShort) }
    }
}

impl<W: Write> Write for Download<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.held.extend(piece);
        if self.first_line.is_none() {
            let end = self.held.iter().position(|byte| *byte == b'\n');
            if let Some(end) = end.or((self.held.len() > MAX_FIRST_LINE_BYTES).then_some(MAX_FIRST_LINE_BYTES)) {
                self.first_line = Some(decode(self.held.drain(..=end).as_slice()));
            }
        }
        match self.first_line {
            Some(Ok(_)) => {
                let certain = self.held.len().saturating_sub(END_OF_BUNDLE.len());
                self.recording.write_all(self.held.drain(..certain).as_slice())?;
            }
            Some(Err(_)) => self.held.clear(),
            None => {}
        }
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.recording.flush()
    }
}
