//! Older kubelets send the socket's path as the HTTP/2 `:authority`. Go's servers accept that and the `h2` crate does
//! not, so it is replaced on the wire, before `h2` sees it.

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, duplex, join};
use tokio::net::UnixStream;

const PREFACE_BYTES: usize = 24;
const HEADERS_FRAME: u8 = 1;
const END_HEADERS: u8 = 0x04;
const END_STREAM: u8 = 0x01;
/// In HPACK's static table.
const AUTHORITY_INDEX: usize = 1;
/// A string of one letter. Being no longer than what it replaces, it evicts nothing from the decoder's table that
/// the client's encoder still refers to.
const REPLACEMENT: &[u8] = b"\x01a";

pub fn mend(client: UnixStream) -> impl AsyncRead + AsyncWrite + Unpin {
    let (from_client, to_client) = client.into_split();
    let (mended, sink) = duplex(64 * 1024);
    tokio::spawn(copy_frames(BufReader::new(from_client), sink));
    join(mended, to_client)
}

/// Ends with the connection, and `h2` then sees the end of its input.
async fn copy_frames(mut source: impl AsyncRead + Unpin, mut sink: impl AsyncWrite + Unpin) -> Result<()> {
    let mut preface = [0; PREFACE_BYTES];
    source.read_exact(&mut preface).await?;
    sink.write_all(&preface).await?;
    loop {
        let mut head = [0; 9];
        source.read_exact(&mut head).await?;
        let [high, middle, low, kind, flags, ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]).try_into()?];
        source.read_exact(&mut payload).await?;
        // gRPC's header blocks are whole, and have no padding or priority.
        if kind == HEADERS_FRAME && flags & !END_STREAM == END_HEADERS {
            payload = replace_authority(&payload).context("a malformed header block")?;
            head[..3].copy_from_slice(&u32::try_from(payload.len())?.to_be_bytes()[1..]);
        }
        sink.write_all(&[&head, &payload[..]].concat()).await?;
    }
}

/// Walks the representations of RFC 7541, section 6.
fn replace_authority(mut block: &[u8]) -> Option<Vec<u8>> {
    let mut mended = Vec::new();
    while let Some(first) = block.first() {
        let start = block;
        let (index_bits, has_value) = match first.leading_zeros() {
            0 => (7, false),
            1 => (6, true),
            2 => (5, false),
            _ => (4, true),
        };
        let index = take_integer(&mut block, index_bits)?;
        if has_value && index == 0 {
            take_string(&mut block)?;
        }
        mended.extend(&start[..start.len() - block.len()]);
        if has_value {
            let value = take_string(&mut block)?;
            mended.extend(if index == AUTHORITY_INDEX { REPLACEMENT } else { value });
        }
    }
    Some(mended)
}

/// Returns it as encoded, with its length.
fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let start = *bytes;
    let length = take_integer(bytes, 7)?;
    bytes.split_off(..length)?;
    Some(&start[..start.len() - bytes.len()])
}

fn take_integer(bytes: &mut &[u8], prefix_bits: u32) -> Option<usize> {
    let full_prefix = (1 << prefix_bits) - 1;
    let mut value = usize::from(*bytes.split_off_first()?) & full_prefix;
    if value < full_prefix {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = bytes.split_off_first()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_authority_changes() {
        let block = |authority: &[u8]| [b"\x3f\xe1\x1f\x83\x45\x02/A\x41", authority, b"\x40\x02te\x01A\xbe"].concat();
        assert_eq!(replace_authority(&block(b"\x09/run/sock")).unwrap(), block(REPLACEMENT));
    }
}
