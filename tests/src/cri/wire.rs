//! Protobuf messages without a schema, so that fields unknown to the testbed pass through untouched.

use anyhow::{Context, Result, bail};

#[derive(Clone, Debug, PartialEq, Eq)]
enum Payload {
    Varint(u64),
    Fixed64(Vec<u8>),
    Delimited(Vec<u8>),
    Fixed32(Vec<u8>),
}

/// Fields by number, in their order on the wire. An absent field reads as its default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<(u64, Payload)>);

impl Message {
    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let key = take_varint(&mut bytes)?;
            let payload = match key & 7 {
                0 => Payload::Varint(take_varint(&mut bytes)?),
                1 => Payload::Fixed64(take(&mut bytes, 8)?),
                2 => {
                    let length = usize::try_from(take_varint(&mut bytes)?)?;
                    Payload::Delimited(take(&mut bytes, length)?)
                }
                5 => Payload::Fixed32(take(&mut bytes, 4)?),
                other => bail!("unknown protobuf wire type {other}"),
            };
            fields.push((key >> 3, payload));
        }
        Ok(Self(fields))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (number, payload) in &self.0 {
            let (wire_type, varint, bytes): (_, _, &[u8]) = match payload {
                Payload::Varint(value) => (0, Some(*value), &[]),
                Payload::Fixed64(bytes) => (1, None, bytes),
                Payload::Delimited(bytes) => (2, Some(bytes.len() as u64), bytes),
                Payload::Fixed32(bytes) => (5, None, bytes),
            };
            put_varint(&mut out, number << 3 | wire_type);
            varint.into_iter().for_each(|value| put_varint(&mut out, value));
            out.extend(bytes);
        }
        out
    }

    pub fn integer(&self, field: u64) -> i64 {
        let found = self.0.iter().rev().find(|(number, _)| *number == field);
        if let Some((_, Payload::Varint(value))) = found { value.cast_signed() } else { 0 }
    }

    pub fn text(&self, field: u64) -> String {
        String::from_utf8_lossy(self.delimited(field).last().unwrap_or_default()).into_owned()
    }

    pub fn message(&self, field: u64) -> Result<Self> {
        Self::decode(self.delimited(field).last().unwrap_or_default())
    }

    /// A repeated field, or the entries of a map.
    pub fn messages(&self, field: u64) -> Result<Vec<Self>> {
        self.delimited(field).map(Self::decode).collect()
    }

    pub fn with_integer(self, field: u64, value: i64) -> Self {
        self.with(field, [Payload::Varint(value.cast_unsigned())])
    }

    pub fn with_text(self, field: u64, text: &str) -> Self {
        self.with_texts(field, [text])
    }

    pub fn with_texts<'a>(self, field: u64, texts: impl IntoIterator<Item = &'a str>) -> Self {
        self.with(field, texts.into_iter().map(|text| Payload::Delimited(text.into())))
    }

    pub fn with_message(self, field: u64, message: Self) -> Self {
        self.with_messages(field, [message])
    }

    pub fn with_messages(self, field: u64, messages: impl IntoIterator<Item = Self>) -> Self {
        self.with(field, messages.into_iter().map(|message| Payload::Delimited(message.encode())))
    }

    /// Changes each message that `field` holds, if it holds any.
    pub fn map_messages(self, field: u64, change: impl Fn(Self) -> Self) -> Result<Self> {
        let changed = self.messages(field)?.into_iter().map(change);
        Ok(self.with_messages(field, changed))
    }

    fn with(mut self, field: u64, payloads: impl IntoIterator<Item = Payload>) -> Self {
        self.0.retain(|(number, _)| *number != field);
        self.0.extend(payloads.into_iter().map(|payload| (field, payload)));
        self
    }

    fn delimited(&self, field: u64) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter_map(move |(number, payload)| match payload {
            Payload::Delimited(bytes) if *number == field => Some(&bytes[..]),
            _ => None,
        })
    }
}

fn take(bytes: &mut &[u8], length: usize) -> Result<Vec<u8>> {
    Ok(bytes.split_off(..length).context("a protobuf field is cut off")?.to_vec())
}

fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first().context("a protobuf number is cut off")?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(value);
        }
    }
    bail!("a protobuf number is too long")
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    out.push(value.to_le_bytes()[0]);
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY_WIRE_TYPE: &[u8] = b"\x12\x02hi\x19abcdefgh\x25abcd\x08\x96\x01";

    #[test]
    fn changing_one_field_keeps_all_others() {
        let message = Message::decode(EVERY_WIRE_TYPE).unwrap();
        assert_eq!((message.integer(1), message.text(2).as_str()), (150, "hi"));
        assert_eq!(message.with_integer(1, 1).encode(), b"\x12\x02hi\x19abcdefgh\x25abcd\x08\x01");
    }

    #[test]
    fn negative_numbers_survive() {
        let encoded = Message::default().with_integer(99, i64::MIN).encode();
        assert_eq!(Message::decode(&encoded).unwrap().integer(99), i64::MIN);
    }

    #[test]
    fn a_cut_off_message_is_an_error() {
        assert!(Message::decode(&EVERY_WIRE_TYPE[..3]).is_err());
    }
}
