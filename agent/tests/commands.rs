//! The commands that need no node, run as a user runs them.
#![cfg(test)]

mod samples;

use std::fs::File;
use std::process::{Command, Output};

use serde_json::Value;

use self::samples::{DEMO, HOSTILE_NAME};

fn plegwatch(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_plegwatch")).env_clear().args(arguments).output().unwrap()
}

fn printed(arguments: &[&str]) -> String {
    let output = plegwatch(arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&printed(&[arguments, &["--json"]].concat())).unwrap()
}

#[track_caller]
fn assert_refused(arguments: &[&str], expected: &str) {
    let output = plegwatch(arguments);
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{output:?}");
    assert!(complaint.contains(expected), "{expected:?} is not in {complaint}");
}

#[test]
fn a_finding_has_every_public_field() {
    let findings = json(&["replay", DEMO]);
    let fields = "id kind layer namespace pod pod_uid container container_id opened_at open closed_at closed_because \
                  caused_by summary evidence next_step";
    assert_eq!(findings.as_array().unwrap().len(), 3);
    for finding in findings.as_array().unwrap() {
        for field in fields.split(' ') {
            assert!(finding.get(field).is_some(), "{field} is not in {finding}");
        }
    }
}

#[test]
fn the_readme_shows_what_replay_prints() {
    let readme = include_str!("../../README.md");
    let command = "$ plegwatch replay samples/common-v2.pwr --explain checkout\n";
    let (shown, _) = readme.split_once(command).unwrap().1.split_once("…\n```").unwrap();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/common-v2.pwr");
    assert_eq!(shown, printed(&["replay", sample, "--explain", "checkout"]).split_once("\n  CONTAINER").unwrap().0);
}

#[test]
fn explain_shows_where_the_layers_part() {
    let explanation = json(&["replay", DEMO, "--explain", "default/web"]);
    let states = [0, 1, 2, 3].map(|layer| explanation["containers"][0]["layers"][layer]["state"].as_str());
    assert_eq!(states, ["exited", "exited", "running", "running"].map(Some));
    assert_eq!(explanation["verdict"]["healthy"], false);
    assert_eq!(json(&["replay", DEMO, "--explain"])["pleg_fell_back"], true);
}

#[test]
fn an_effect_points_to_its_cause_for_the_next_step() {
    let text = printed(&["replay", concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/stall-v1.pwr")]);
    let step_of =
        |finding| text.split_once(finding).unwrap().1.lines().find_map(|line| line.strip_prefix("  Next: ")).unwrap();
    assert_eq!(step_of("#5 stale_cache"), "See finding #2, which explains this one.");
    assert!(step_of("#2 runtime_call_stuck").starts_with("Resume it with `kill -CONT"), "{text}");
}

#[test]
fn a_timeline_is_in_order_and_the_exit_gets_no_further_than_the_runtime() {
    let timeline = json(&["replay", DEMO, "--timeline", "web"]);
    let steps = timeline.as_array().unwrap();
    assert!(steps.is_sorted_by_key(|step| step["monotonic_ns"].as_u64()));
    let told_of = |transition| {
        let news = steps.iter().filter(|step| step["container"] == "main" && step["transition"] == transition);
        news.map(|step| step["layer"].as_str().unwrap()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(told_of("start"), ["kernel", "runtime", "cache", "api"].into());
    assert_eq!(told_of("exit"), ["kernel", "runtime"].into());
}

#[test]
fn names_cannot_command_the_terminal() {
    let file = samples::with_hostile_names();
    let path = file.path().to_str().unwrap();
    for flags in [&[][..], &["--explain"], &["--explain", HOSTILE_NAME], &["--timeline", HOSTILE_NAME]] {
        let text = printed(&[&["replay", path], flags].concat());
        assert!(text.contains("\\u001b[2J\\u202e網") && !text.contains(['\u{1b}', '\u{202e}']), "{text}");
    }
    assert_eq!(json(&["replay", path])[1]["pod"], HOSTILE_NAME);
}

#[test]
fn mistakes_get_a_cause_and_a_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    File::create(path("huge")).unwrap().set_len(2 << 30).unwrap();
    assert_refused(&["replay", &path("huge")], "larger than 1 GiB");
    assert_refused(&["replay", &path("missing")], "No such file");
    assert_refused(&["replay", env!("CARGO_BIN_EXE_plegwatch")], "not a plegwatch recording");
    assert_refused(&["replay", DEMO, "--timeline", "wroker"], "Did you mean default/worker?");
    assert_refused(&["replay", DEMO, "--timeline", "a/b/c"], "NAMESPACE/POD");
    assert_refused(&["findings", "--socket", &path("agent.sock")], "plegwatch run");
}

#[test]
fn a_pod_goes_by_every_name_that_kubectl_and_crictl_give_it() {
    let expected = json(&["replay", DEMO, "--explain", "default/web"]);
    let [id, uid] = ["container_id", "pod_uid"].map(|field| expected["containers"][0][field].as_str().unwrap());
    let steps = json(&["replay", DEMO, "--timeline", "default/web"]);
    for name in ["web", "pod/web", "pods/web", " Web ", "we", id, &id[..13], &format!("containerd://{id}"), uid] {
        assert_eq!(json(&["replay", DEMO, "--explain", name]), expected, "{name}");
        assert_eq!(json(&["replay", DEMO, "-n", "default", "--timeline", name]), steps, "{name}");
    }
    assert_eq!(printed(&["replay", DEMO, "-o", "json"]), printed(&["replay", DEMO, "--json"]));
    let node = json(&["replay", DEMO, "--explain"]);
    assert_eq!(json(&["replay", DEMO, "--explain", &format!("node/{}", node["node"]["name"].as_str().unwrap())]), node);
    assert_refused(&["replay", DEMO, "--explain", "w"], "matches 2 pods: default/web, default/worker");
    assert_refused(&["replay", DEMO, "--explain", "web", "-n", "shop"], "Did you mean default/web");
    assert_refused(&["replay", DEMO, "--explain", "default/web", "-n", "shop"], "give one of them");
    assert_refused(&["replay", DEMO, "-o", "yaml"], "possible values: json");
}

#[test]
fn the_nodes_timeline_has_its_own_findings_and_every_pods_steps() {
    let steps = json(&["replay", DEMO, "--timeline"]);
    assert!(printed(&["replay", DEMO, "--timeline"]).contains("finding #1 unit_mismatch opened"));
    for pod in ["web", "worker"] {
        let is_its = |step: &&Value| step["pod"] == pod || step["event"].as_str().unwrap().starts_with("the runtime ");
        let gist =
            |step: &Value| ["time", "container", "event", "after_kernel_seconds"].map(|field| step[field].clone());
        let own: Vec<_> = steps.as_array().unwrap().iter().filter(is_its).map(gist).collect();
        assert_eq!(
            own,
            json(&["replay", DEMO, "--timeline", pod]).as_array().unwrap().iter().map(gist).collect::<Vec<_>>()
        );
        assert!(printed(&["replay", DEMO, "--timeline"]).contains(&format!("default/{pod} main")));
    }
}

/// Each command's flags, as its help shows them.
fn flags() -> Vec<(&'static str, String)> {
    let of = |command| {
        let help = printed(&[command, "--help"]);
        let words = help.lines().flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
        words.filter(|word| word.starts_with("--")).map(|flag| (command, flag.to_owned())).collect::<Vec<_>>()
    };
    ["run", "doctor", "findings", "explain", "exits", "timeline", "bundle", "replay"].into_iter().flat_map(of).collect()
}

#[test]
fn an_empty_variable_is_unset() {
    let variable = |(_, flag): (_, String)| {
        format!("PLEGWATCH_{}", flag[2..].split('[').next().unwrap().to_uppercase().replace('-', "_"))
    };
    let variables: Vec<_> = flags().into_iter().map(variable).collect();
    for empty in ["", " \r"] {
        let with_all_empty = |arguments: &[&str]| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_plegwatch"));
            let output = command.envs(variables.iter().map(|name| (name, empty))).args(arguments).output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        assert_eq!(with_all_empty(&["replay", DEMO]), printed(&["replay", DEMO]));
        // Help names each variable that is read, so this covers `run` without starting an agent.
        assert!(!with_all_empty(&["run", "--help"]).contains("[env: "));
    }
    assert!(printed(&["run", "--help"]).contains("[env: PLEGWATCH_LISTEN="));
}

#[test]
fn every_switch_takes_true_and_false() {
    let switches: Vec<_> = flags().into_iter().filter(|(_, flag)| flag.ends_with("[=<BOOL>]")).collect();
    assert!(switches.contains(&("run", "--cri-events[=<BOOL>]".into())), "{switches:?}");
    for (command, flag) in switches {
        let with = |value| flag.replace("[=<BOOL>]", value);
        printed(&[command, &with("=True"), "--help"]);
        assert_refused(&[command, &with("=maybe"), "--help"], "not a boolean");
    }
    assert_eq!(printed(&["replay", "--json=true", DEMO]), printed(&["replay", "--json", DEMO]));
    assert_eq!(printed(&["replay", "--json=false", DEMO]), printed(&["replay", DEMO]));
}

#[test]
fn the_manual_names_every_command_and_flag() {
    let (manual, script) = (include_str!("../../docs/commands.md"), printed(&["completions", "fish"]));
    let rules = script.lines().filter(|line| line.starts_with("complete "));
    let words: Vec<_> = rules.flat_map(str::split_whitespace).collect();
    let after = |option| words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].trim_matches('"'));
    assert!(after("-l").any(|flag| flag == "stale-after") && after("-a").any(|command| command == "doctor"));
    for flag in after("-l").filter(|flag| !["help", "version"].contains(flag)) {
        assert!(manual.contains(&format!("--{flag}")), "docs/commands.md lacks --{flag}");
    }
    for command in after("-a").filter(|word| word.chars().all(|c| c.is_ascii_lowercase()) && *word != "help") {
        assert!(manual.contains(&format!("plegwatch {command}")), "docs/commands.md lacks {command}");
    }
}
