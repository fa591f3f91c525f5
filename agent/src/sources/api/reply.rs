//! Reads the API server's replies a pod at a time, so that memory does not follow their size.

use std::{fmt, io};

use anyhow::{Context as _, Result, ensure};
use futures_util::{AsyncBufRead, AsyncBufReadExt as _, AsyncReadExt as _};
use serde::de::DeserializeOwned;

/// etcd holds 1.5 MiB of a pod, and JSON writes a byte as six at most. So no pod's author can reach this.
pub const MAX_POD_BYTES: usize = 10 << 20;

/// In `{"items":[{…}]}`, an item's braces are the third level.
const ITEM_DEPTH: usize = 3;

/// A limit that the pods of the node have passed. It is a clause that ends with the remedy.
#[derive(Debug)]
pub struct Excess(pub String);

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Excess {}

fn check_size(text: &[u8]) -> Result<()> {
    let words = "the server has sent an object of over 10 MiB, which no pod is: check what answers at that address";
    ensure!(text.len() <= MAX_POD_BYTES, Excess(words.to_owned()));
    Ok(())
}

/// The parser's own error may quote the pod.
pub fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_json::from_slice(text).ok().context("the reply is not what an API server sends")
}

/// A reply that is one object.
pub async fn object<T: DeserializeOwned>(reply: impl AsyncBufRead + Unpin) -> Result<T> {
    let mut text = Vec::new();
    reply.take(MAX_POD_BYTES as u64 + 1).read_to_end(&mut text).await?;
    check_size(&text)?;
    parse(&text)
}

/// The next line of a watch. `None` at its end, or where it breaks off in a line.
pub async fn line(reply: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    match reply.take(MAX_POD_BYTES as u64 + 1).read_until(b'\n', &mut line).await {
        Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::TimedOut) => {
            return Ok(None);
        }
        outcome => outcome?,
    };
    check_size(&line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

/// Cuts the items out of a list as its pieces arrive. The server's cache has no pages, and the parser cannot wait.
#[derive(Default)]
pub struct ListSplitter {
    /// The list without its items.
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_array: bool,
    in_string: bool,
    after_backslash: bool,
}

impl ListSplitter {
    /// Hands over the text of each item that ends in this piece.
    pub fn push(&mut self, mut piece: &[u8], take: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while !piece.is_empty() {
            let (was_in_array, was_in_item) = (self.in_array, self.in_item());
            let (read, rest) = piece.split_at(self.scan(piece));
            piece = rest;
            if was_in_item {
                self.item.extend_from_slice(read);
                check_size(&self.item)?;
                if !self.in_item() {
                    take(&self.item)?;
                    self.item.clear();
                }
            } else if was_in_array {
                // Only commas and spaces lie between the items. The last byte may begin one, or end them.
                self.item.extend(read.last().filter(|_| self.depth >= ITEM_DEPTH));
                self.envelope.extend(read.last().filter(|_| !self.in_array));
            } else {
                self.envelope.extend_from_slice(read);
                check_size(&self.envelope)?;
            }
        }
        Ok(())
    }

    /// The rest of the list. Fails if it has broken off.
    pub fn finish<T: DeserializeOwned>(self) -> Result<T> {
        ensure!(self.depth == 0, "the list of pods breaks off");
        parse(&self.envelope)
    }

    fn in_item(&self) -> bool {
        self.in_array && self.depth >= ITEM_DEPTH
    }

    /// Reads on until an item or the array of them begins or ends. Returns how many bytes that took.
    fn scan(&mut self, piece: &[u8]) -> usize {
        let mut read = 0;
        while read < piece.len() {
            let byte = piece[read];
            read += 1;
            match byte {
                _ if self.after_backslash => self.after_backslash = false,
                b'"' => self.in_string = !self.in_string,
                b'\\' => self.after_backslash = true,
                _ if self.in_string => {}
                b'{' | b'[' => {
                    self.depth += 1;
                    self.in_array |= byte == b'[' && self.depth == ITEM_DEPTH - 1;
                    if self.in_array && self.depth <= ITEM_DEPTH {
                        break;
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.in_array && self.depth < ITEM_DEPTH {
                        self.in_array = self.depth == ITEM_DEPTH - 1;
                        break;
                    }
                }
                _ => {}
            }
        }
        read
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn split(text: &[u8], piece_bytes: usize) -> Result<(Vec<Value>, Value)> {
        let (mut splitter, mut items) = (ListSplitter::default(), Vec::new());
        for piece in text.chunks(piece_bytes) {
            splitter.push(piece, &mut |item| parse(item).map(|item| items.push(item)))?;
        }
        Ok((items, splitter.finish()?))
    }

    #[test]
    fn a_list_gives_the_same_items_wherever_its_pieces_end_and_none_that_breaks_off_passes() {
        let items = json!([{ "a": "]}\\\"{[", "b": [[], { "c": "\\" }] }, {}, { "items": [{ "é": 1 }] }]);
        let list = |items| json!({ "apiVersion": "[{", "items": items, "metadata": { "x": { "y": [{}] } } });
        for text in [list(items.clone()).to_string(), format!("{:#}", list(items.clone()))] {
            for length in 1..text.len() {
                let (found, envelope) = split(text.as_bytes(), length).unwrap();
                assert_eq!((Value::from(found), envelope), (items.clone(), list(json!([]))));
                assert!(split(&text.as_bytes()[..length], 7).is_err(), "{length}");
            }
        }
    }

    #[tokio::test]
    async fn an_object_that_no_pod_can_be_is_refused_in_a_list_in_a_watch_and_alone() {
        let text = [&b"{\"items\":[{\"a\":\""[..], &vec![b'x'; MAX_POD_BYTES], b"\"}]}\n"].concat();
        let errors = [
            split(&text, 1 << 16).unwrap_err(),
            line(&mut &text[..]).await.unwrap_err(),
            object::<Value>(&text[..]).await.unwrap_err(),
        ];
        assert!(errors.iter().all(anyhow::Error::is::<Excess>), "{errors:?}");
    }
}
