use std::{io::Write as _, time::Duration};

use serde_json::{Value, json};

use crate::*;

#[test]
fn a_request_survives_its_path() {
    let pod = Some(PodName { namespace: "shop".into(), name: "a&b=c?/ \n網".into() });
    let since = Some(Duration::from_millis(1500));
    let time = "2026-12-24T10:00:00.5+01:00".parse().ok();
    for request in [
        Request::Status,
        Request::Findings { all: true },
        Request::Pods { namespace: Some("shop".into()), like: "containerd://abc".into() },
        Request::Explain { pod: None },
        Request::Exits { namespace: Some("shop".into()), pod: None, since },
        Request::ExitTally(Filter {
            namespace: Some("shop".into()),
            pod: Some("web-0".into()),
            workload: Some(Workload { kind: "StatefulSet".into(), name: "web".into(), through: None }),
            period: Period { since: time.map(Since::Time), until: time },
        }),
        Request::StartTally(Filter {
            period: Period { since: since.map(Since::Ago), until: None },
            ..Filter::default()
        }),
        Request::Timeline { pod: pod.clone(), since },
        Request::Bundle { pods: Vec::new(), since: None },
        Request::Bundle { pods: pod.iter().chain(&pod).cloned().collect(), since: None },
    ] {
        assert!(request.path().bytes().all(|byte| byte.is_ascii_graphic()), "{}", request.path());
        assert_eq!(Request::from_path(&request.path()), Ok(request));
    }
}

#[test]
fn a_later_readers_parameter_is_ignored_and_a_bad_one_is_refused() {
    assert_eq!(Request::from_path("/api/v1/findings?severity=critical"), Ok(Request::Findings { all: false }));
    for (path, code) in [
        ("/api/v1/later", Code::UnknownRequest),
        ("/api/v2/status", Code::UnknownRequest),
        ("/api/v1/pods", Code::BadRequest),
        (&format!("/api/v1/pods?like={}", "x".repeat(254)), Code::BadRequest),
        ("/api/v1/exits?since_seconds=NaN", Code::BadRequest),
        ("/api/v1/exit-tally?until_time=monday", Code::BadRequest),
        ("/api/v1/exit-tally?workload=web", Code::BadRequest),
        ("/api/v1/exits?since_seconds=1e300", Code::BadRequest),
    ] {
        assert_eq!(Request::from_path(path).map_err(|refusal| refusal.code), Err(code), "{path}");
    }
}

#[test]
fn a_later_refusal_is_still_a_refusal_and_nothing_else_passes_for_a_reply() {
    let later = json!({ "protocol": 1, "refusal": { "code": "later", "message": "no", "retry": 1 } }).to_string();
    assert_eq!(decode::<Status>(later.as_bytes()), Err(Refusal::new(Code::Unknown, "no").into()));
    let whole = Answer::new("node", Reach::default(), Findings::default()).encode();
    assert_eq!(decode::<Findings>(&whole[..whole.len() - 2]), Err(Error::CutShort));
    for other in ["", "404 page not found", "{}", r#"{"kind":"Status","code":503}"#] {
        assert!(matches!(decode::<Value>(other.as_bytes()), Err(Error::Unreadable(_))), "{other}");
    }
}

#[test]
fn a_download_is_whole_only_with_its_end_mark_in_pieces_of_any_size() {
    let reply = [&Answer::new("node", Reach::default(), ()).encode()[..], b"one\ntwo\n", END_OF_BUNDLE].concat();
    for (size, sent) in (1..=reply.len()).flat_map(|size| [(size, reply.len()), (size, size - 1)]) {
        let mut recording = Vec::new();
        let mut download = Download::new(&mut recording);
        reply[..sent].chunks(size).for_each(|piece| download.write_all(piece).unwrap());
        assert_eq!(download.finish().is_ok(), sent == reply.len());
        assert!(sent < reply.len() || recording == b"one\ntwo\n");
    }
}
