//! Errors as JSON, and the schema. Every answer that another test reads as JSON is checked against it too.

use plegwatch_standin::{Reply, schema};
use serde_json::json;

use crate::{laptop::Laptop, shop};

#[test]
fn the_checked_in_schema_is_current() {
    let printed = Laptop::of(shop::cluster()).run_with(&[("KUBECONFIG", "missing")], "schema").exits(0).out;
    assert!(printed == schema::TEXT, "run `target/debug/kubectl-plegwatch schema > docs/kubectl.schema.json`");
}

#[test]
fn an_answer_with_a_wrong_a_missing_or_an_unnamed_field_does_not_conform() {
    let answer = Laptop::of(shop::cluster()).run("exits -A -o json").json();
    for (path, value) in [("/left_out", json!("none")), ("/coverage", json!({})), ("/reach/more", json!(1))] {
        assert!(schema::check("exits", &shop::with(answer.clone(), path, value)).is_err(), "{path}");
    }
}

#[test]
fn the_answers_from_a_real_recording_conform() {
    let laptop = Laptop::of(shop::cluster());
    laptop.write("demo.pwr", include_bytes!("../../../samples/demo-v1.pwr"));
    for flags in ["--explain", "--explain=web", "--timeline", "--timeline=web"] {
        laptop.run(&format!("replay demo.pwr {flags} -o json")).exits(0).json();
    }
}

#[test]
fn an_error_is_json_wherever_the_flag_stands() {
    let laptop =
        Laptop::of(shop::cluster_with(|call| if call.node == "west" { Reply::Down } else { shop::agent(call) }));
    for (line, code, kind, words) in [
        ("explian web -o json", 2, "usage", "unrecognized subcommand 'explian'"),
        ("exits --since 5 --output=JSON", 2, "usage", "like 15m"),
        ("-ojson findings --nonsense", 2, "usage", "--nonsense"),
        ("explain web db --json", 2, "usage", "name one pod"),
        ("explain node/east -o json", 1, "could_not_ask", "no node east"),
        ("status --kubeconfig missing -o json", 1, "could_not_ask", "missing"),
        ("findings deploy/wbe -o json", 4, "unknown", "has no deployment/wbe"),
        ("explain bank/ledger -o json", 4, "unknown", "on node west"),
    ] {
        let error = &laptop.run(line).exits(code).json()["error"];
        assert_eq!((&error["kind"], &error["exit_code"]), (&json!(kind), &json!(code)), "{line}");
        let message = error["message"].as_str().unwrap();
        assert!(message.contains(words) && !message.contains("Usage:") && !message.starts_with("error"), "{message}");
    }
    assert_eq!(laptop.run("explian web").exits(2).out, "");
    laptop.run("exits --help -o json").exits(0).never_says("exit_code");
}
