//! A call whose reply is a list, read an item at a time. The generated client would hold the reply whole, and a listing
//! carries every pod's annotations.
//!
//! The framing is in <https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md>.

use http_body_util::{BodyExt as _, Full};
use hyper::{HeaderMap, body::Bytes};
use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint},
};
use tonic::{Code, Response, Status, body::Body, transport::Channel};
use tower::ServiceExt as _;

use super::{DEADLINE, Failure, MAX_REPLY_BYTES, reply};

/// The kubelet's own limit.
const MAX_LISTING_BYTES: usize = 16 << 20;

/// A flag for compression, and the message's length.
const HEADER_BYTES: usize = 5;

/// Every list that is read has its items in this field.
const ITEMS_FIELD: u32 = 1;

/// Hands over each item of the reply to `method`, which is a path such as `/v1.PodResourcesLister/List`.
pub async fn each_item<T: Message + Default>(
    channel: &Channel,
    method: &str,
    question: &impl Message,
    mut take: impl FnMut(T),
) -> Result<(), Failure> {
    reply(async {
        let response = channel.clone().oneshot(request(method, question)?).await;
        let (head, mut body) = response.map_err(|error| Status::from_error(error.into()))?.into_parts();
        let (mut items, mut outcome) = (Items::default(), outcome_in(&head.headers));
        while let Some(frame) = body.frame().await {
            match frame?.into_data() {
                Ok(piece) => items.push(&piece, &mut take)?,
                Err(frame) => outcome = frame.trailers_ref().and_then(outcome_in),
            }
        }
        outcome.unwrap_or_else(|| Err(malformed()))?;
        items.finish().map(Response::new)
    })
    .await
}

fn request(method: &str, question: &impl Message) -> Result<hyper::Request<Body>, Status> {
    let length = u32::try_from(question.encoded_len()).map_err(|error| Status::from_error(error.into()))?;
    let message = Bytes::from([&[0], &length.to_be_bytes()[..], &question.encode_to_vec()].concat());
    hyper::Request::post(method)
        .version(hyper::Version::HTTP_2)
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .header("grpc-timeout", format!("{}m", DEADLINE.as_millis()))
        .body(Body::new(Full::new(message)))
        .map_err(|error| Status::from_error(error.into()))
}

fn outcome_in(headers: &HeaderMap) -> Option<Result<(), Status>> {
    Status::from_header_map(headers).map(|status| if status.code() == Code::Ok { Ok(()) } else { Err(status) })
}

fn malformed() -> Status {
    Status::internal("the listing is malformed")
}

#[derive(Default)]
struct Items {
    /// The start of a field whose end has not come yet.
    held: Vec<u8>,
    /// How much of the message is not yet handed over. `None` before its header.
    remaining: Option<usize>,
}

impl Items {
    fn push<T: Message + Default>(&mut self, piece: &[u8], take: &mut impl FnMut(T)) -> Result<(), Status> {
        self.held.extend_from_slice(piece);
        let mut rest = &self.held[..];
        let mut remaining = match (self.remaining, rest.split_first_chunk::<HEADER_BYTES>()) {
            (Some(remaining), _) => remaining,
            (None, Some(([0, length @ ..], message))) => {
                rest = message;
                u32::from_be_bytes(*length) as usize
            }
            (None, Some(_)) => return Err(malformed()),
            (None, None) => return Ok(()),
        };
        if remaining > MAX_LISTING_BYTES {
            return Err(Status::out_of_range("the listing is larger than 16 MiB"));
        }
        remaining = remaining.checked_sub(rest.len()).ok_or_else(malformed)?;
        while let Some((item, after)) = next_field(rest) {
            item.map(T::decode).transpose().map_err(|_| malformed())?.into_iter().for_each(&mut *take);
            rest = after;
        }
        if rest.len() > MAX_REPLY_BYTES {
            return Err(Status::out_of_range("an item of the listing is larger than 4 MiB"));
        }
        self.remaining = Some(remaining + rest.len());
        self.held.drain(..self.held.len() - rest.len());
        Ok(())
    }

    fn finish(self) -> Result<(), Status> {
        (self.remaining == Some(0)).then_some(()).ok_or_else(malformed)
    }
}

/// The first field if it is an item, and what follows it. `None` unless it is whole.
fn next_field(mut bytes: &[u8]) -> Option<(Option<&[u8]>, &[u8])> {
    let (number, kind) = decode_key(&mut bytes).ok()?;
    let length = match kind {
        WireType::LengthDelimited => decode_varint(&mut bytes).ok()?.try_into().ok()?,
        WireType::Varint => decode_varint(&mut bytes).map(|_| 0).ok()?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    let (value, rest) = bytes.split_at_checked(length)?;
    Some((Some(value).filter(|_| (number, kind) == (ITEMS_FIELD, WireType::LengthDelimited)), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, PartialEq, Message)]
    struct Item {
        #[prost(string, tag = "1")]
        name: String,
    }

    #[derive(Clone, PartialEq, Message)]
    struct List {
        #[prost(message, repeated, tag = "1")]
        items: Vec<Item>,
        #[prost(uint64, tag = "2")]
        later_field: u64,
    }

    fn framed(lengths: &[usize]) -> (Vec<Item>, Vec<u8>) {
        let items: Vec<_> = lengths.iter().map(|length| Item { name: "x".repeat(*length) }).collect();
        let message = List { items: items.clone(), later_field: 1 << 40 }.encode_to_vec();
        (items, [&[0], &u32::try_from(message.len()).unwrap().to_be_bytes()[..], &message].concat())
    }

    fn read(reply: &[u8], piece_bytes: usize) -> Result<Vec<Item>, Code> {
        let (mut items, mut found) = (Items::default(), Vec::new());
        let pushed = reply.chunks(piece_bytes).try_for_each(|piece| items.push(piece, &mut |item| found.push(item)));
        pushed.and_then(|()| items.finish()).map(|()| found).map_err(|status| status.code())
    }

    #[test]
    fn a_listing_gives_the_same_items_wherever_its_pieces_end_and_none_that_breaks_off_passes() {
        let (items, reply) = framed(&[3, 0, 200, 1]);
        for length in 1..reply.len() {
            assert_eq!(read(&reply, length), Ok(items.clone()));
            assert_eq!(read(&reply[..length], 7), Err(Code::Internal));
        }
        assert_eq!(read(&[0; HEADER_BYTES], 7), Ok(Vec::new()));
        assert_eq!(read(&reply.repeat(2), 7), Err(Code::Internal));
    }

    #[test]
    fn a_listing_or_an_item_past_its_limit_is_refused() {
        assert_eq!(read(&framed(&[1 << 20; 15]).1, 1 << 14).map(|items| items.len()), Ok(15));
        for lengths in [&[1 << 20; 16][..], &[5 << 20]] {
            assert_eq!(read(&framed(lengths).1, 1 << 14), Err(Code::OutOfRange));
        }
    }
}
