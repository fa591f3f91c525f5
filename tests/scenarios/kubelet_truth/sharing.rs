//! What a user hands on holds no credential, and no more than was asked for.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, MAIN, Node, Pod, wait};

use crate::why::json;

pub fn credentials_are_left_out_of_what_names_the_fault(node: &Node, agent: &Agent, secret: &str) -> Result<()> {
    // A stand-in for a registry, which sends every request on to a signed address where nothing listens.
    let registry = node.listen()?;
    let (address, target) = (registry.local_addr()?, format!("http://127.0.0.1:1/{secret}/blob"));
    thread::spawn(move || {
        for mut client in registry.incoming().flatten() {
            let mut request = [0; 4096];
            _ = client.read(&mut request);
            _ = write!(
                client,
                "HTTP/1.1 307 Moved\r\nLocation: {target}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
        }
    });
    for (name, image, kept) in [
        ("logged-in", format!("me:{secret}@{address}/app"), format!("***@{address}/app")),
        ("redirected", format!("{address}/app"), "http://127.0.0.1:1/***".to_owned()),
    ] {
        node.apply(&Pod::new(name).merge_container(MAIN, json!({ "image": image, "imagePullPolicy": "Always" })))?;
        wait::until("the image's fault to be told", || {
            let told = json(agent, &["explain", name])?["verdict"].to_string();
            ensure!(told.contains(&kept), "{told}");
            Ok(())
        })?;
    }
    Ok(())
}

pub fn a_pods_bundle_holds_that_pod_for_that_time(node: &Node, agent: &Agent, pods: &[Pod]) -> Result<()> {
    let path = |name: &str| node.folder().join(name).to_string_lossy().into_owned();
    let (own, whole) = (path("own.pwr"), path("whole.pwr"));
    let said = agent.command(&["bundle", &own, "--pod", "default/missing"])?.success()?;
    assert!(said.contains("It holds only default/missing and the node's own facts"), "{said}");
    let said = agent.command(&["bundle", &whole])?.success()?;
    assert!(said.contains("It holds every pod on the node"), "{said}");

    let (own_text, whole_text) = (fs::read_to_string(&own)?, fs::read_to_string(&whole)?);
    for pod in pods {
        for mark in [format!("\"name\":\"{}\"", pod.name()), node.pod_uid(pod.name())?] {
            assert!(whole_text.contains(&mark), "{mark}");
            assert_eq!(own_text.contains(&mark), pod.name() == "missing", "{mark}");
        }
    }
    assert!(whole_text.contains("no addresses are left") && !own_text.contains("no addresses are left"));
    let program = Agent::program().to_string_lossy().into_owned();
    let replayed = |file: &str| {
        let printed = node.run(&[&program, "replay", file, "--explain", "missing", "--json"])?;
        anyhow::Ok(serde_json::from_str::<Value>(&printed)?["verdict"].take())
    };
    let live = json(agent, &["explain", "missing"])?["verdict"].clone();
    assert_eq!((&live["healthy"], &replayed(&own)?), (&false.into(), &live));
    let of_the_node = node.run(&[&program, "replay", &own, "--explain"]).err().context("it was judged")?.to_string();
    assert!(of_the_node.contains("cannot judge the node"), "{of_the_node}");

    for (file, subject) in [(path("brief.pwr"), &["--pod", "missing"][..]), (path("brief-node.pwr"), &[])] {
        let saved = json(agent, &[&["bundle", &file, "--since", "2s"], subject].concat())?;
        let time = |value: &Value| value.as_str().context("no time")?.parse::<jiff::Timestamp>().context("no time");
        let held = time(&saved["to"])?.duration_since(time(&saved["from"])?);
        // The request's own time is added to it, and is far less than the agent's age.
        assert!((1.0..6.0).contains(&held.as_secs_f64()), "{saved}");
        assert_eq!(replayed(&file)?, live);
    }
    Ok(())
}

pub fn text_of_state(folder: &Path) -> Result<String> {
    let mut text = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "zst") {
            let lines = BufReader::new(zstd::Decoder::new(fs::File::open(path)?)?).lines();
            text.extend(lines.map_while(Result::ok).map(|line| line + "\n"));
        }
    }
    ensure!(text.contains("***@"), "the state folder must hold the image's fault to be searched");
    Ok(text)
}
