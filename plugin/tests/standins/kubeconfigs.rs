//! Kubeconfigs as people have them. `tests/scenarios/beside_kubectl/` compares the plugin with kubectl itself.

use plegwatch_standin::CREDENTIAL;
use serde_json::json;

use crate::{laptop::Laptop, shop};

/// It is in the context's namespace.
const ASK: &str = "explain db-10";

/// A kubeconfig whose credentials are sent, which they are only over TLS.
pub fn over_tls(laptop: &Laptop) -> String {
    laptop.server.kubeconfig("shop").replace("server: http:", "insecure-skip-tls-verify: true\n    server: https:")
}

#[test]
fn a_file_works_however_it_was_saved() {
    let laptop = Laptop::of(shop::cluster());
    let clean = over_tls(&laptop);
    let server = format!("https://{}", laptop.server.address);
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let as_json = json!({
        "clusters": [{ "name": "c", "cluster": { "server": server, "insecure-skip-tls-verify": true } }],
        "contexts": [{ "name": "x", "context": { "cluster": "c", "user": "u", "namespace": "shop" } }],
        "users": [{ "name": "u", "user": { "token": CREDENTIAL } }],
        "current-context": "x",
    });
    laptop.write(".kube/token", format!("{CREDENTIAL}\r\n"));
    for (form, file) in [
        ("Notepad", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes()),
        ("PowerShell's >", utf16(format!("\u{feff}{}", clean.replace('\n', "\r\n")))),
        ("JSON", format!("{as_json:#}").into()),
        ("comments and markers", format!("# prod\n---\n{}\n\n", clean.replace('\n', "  \n")).into()),
        ("a slash after the server", clean.replace(&server, &format!("{server}/")).into()),
        ("a context named by a number", clean.replace("standin", "\"007\"").into()),
        ("EKS's names", clean.replace("standin", "arn:aws:eks:eu-west-1:1:cluster/prod").into()),
        ("extensions", clean.replace("preferences: {}", "extensions:\n- name: a\n  extension: {b: [1]}").into()),
        ("a token file", clean.replace(&format!("token: {CREDENTIAL}"), "tokenFile: token").into()),
    ] {
        laptop.write(".kube/config", file);
        let ran = laptop.run(ASK);
        assert!(ran.out.contains("seen from north"), "{form}: {ran:?}");
    }
}

#[test]
fn a_password_in_the_servers_url_is_in_no_error() {
    let laptop = Laptop::of(shop::cluster());
    // It takes no connection, and its port stays taken.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("me:SECRET@{}", silent.local_addr().unwrap());
    laptop.write(".kube/config", laptop.server.kubeconfig("shop").replace(&laptop.server.address.to_string(), &server));
    laptop.run("explain db-10 --request-timeout 1s").says("the API server at http://***@").never_says("SECRET");
}

#[cfg(unix)]
#[test]
fn the_files_of_a_list_are_merged_and_the_first_wins() {
    let laptop = Laptop::of(shop::cluster());
    let context = "contexts:\n- name: other\n  context: {cluster: standin, user: sre, namespace: bank}";
    laptop.write(
        "first",
        format!("apiVersion: v1\nkind: Config\ncurrent-context: other\nclusters: null\nusers: null\n{context}"),
    );
    laptop.write("empty", "");
    let list = [("KUBECONFIG", ":missing:empty:first:.kube/config:first")];
    laptop.run_with(&list, "explain ledger").exits(0);
    laptop.run_with(&list, &format!("--context standin {ASK}")).exits(0);
    laptop.run_with(&list, &format!("{ASK} --kubeconfig .kube/config")).exits(0);
    laptop.run_with(&[("KUBECONFIG", "")], ASK).exits(0);
}

/// `helper.sh` is the helper. It finds its output in the file `credential`.
#[cfg(unix)]
fn use_helper(laptop: &Laptop, script: &str, seconds_left: i64) {
    let version = "client.authentication.k8s.io/v1beta1";
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds_left);
    let status = json!({ "token": CREDENTIAL, "expirationTimestamp": expiry.to_string() });
    laptop
        .write("credential", json!({ "apiVersion": version, "kind": "ExecCredential", "status": status }).to_string());
    laptop.write("helper.sh", format!("echo helper-ran >&2\n{script}"));
    let exec = json!({ "apiVersion": version, "command": "/bin/sh", "args": ["helper.sh"], "env": null });
    laptop.write(".kube/config", over_tls(laptop).replace(&format!("token: {CREDENTIAL}"), &format!("exec: {exec}")));
}

#[cfg(unix)]
#[test]
fn a_credential_helper_runs_once_for_all_nodes_and_its_output_is_never_shown() {
    let laptop = Laptop::of(shop::cluster());
    for seconds_left in [3600, 55, -5] {
        use_helper(&laptop, "/bin/cat credential", seconds_left);
        assert_eq!(laptop.run("findings -A").exits(0).says("3 of 3 nodes answered").err, "helper-ran\n");
    }
    use_helper(&laptop, &format!("echo {CREDENTIAL}"), 0);
    laptop.run(ASK).exits(1).says("did not print an ExecCredential").never_says(CREDENTIAL);
    use_helper(&laptop, &format!("echo {CREDENTIAL}; echo the session has expired >&2; exit 1"), 0);
    laptop.run(ASK).exits(1).says("the session has expired").says("/bin/sh failed").never_says(CREDENTIAL);
}

#[cfg(target_os = "linux")]
#[test]
fn a_credential_that_expires_during_a_run_is_renewed_once() {
    // The first token has at most two seconds left, and the first node takes that long.
    let laptop = Laptop::of(shop::cluster_with(|call| {
        std::thread::sleep(std::time::Duration::from_secs(if call.node == "north" { 2 } else { 0 }));
        shop::agent(call)
    }));
    let first = r#"sed "s/Timestamp\":\"[^\"]*/Timestamp\":\"$(date -u -d '2 seconds' +%FT%T.%NZ)/" credential"#;
    for (again, says) in [("cat credential", "3 of 3 nodes answered"), ("exit 1", "/bin/sh failed")] {
        use_helper(&laptop, &format!("if mkdir 'before {again}' 2>/dev/null; then {first}; else {again}; fi"), 3600);
        let ran = laptop.run("findings -A --parallel 1 --via proxy").says(says);
        assert_eq!(ran.err.matches("helper-ran").count(), 2, "{ran:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_is_looked_up_once_by_the_systems_own_program() {
    use std::{fs, os::unix::fs::PermissionsExt as _};

    let laptop = Laptop::of(shop::cluster());
    laptop.write("getent", "#!/bin/sh\necho $* >> lookups\n[ $2 = api.test ] && echo '127.0.0.1  STREAM api.test'");
    fs::set_permissions(laptop.path("getent"), fs::Permissions::from_mode(0o755)).unwrap();
    let home = laptop.path("").display().to_string();
    let ask = |name| {
        let line = format!("findings -A --server http://{name}:{}", laptop.server.address.port());
        laptop.run_with(&[("PATH", &home)], &line)
    };
    ask("api.test").exits(0);
    assert_eq!(fs::read_to_string(laptop.path("lookups")).unwrap(), "ahosts api.test\n");
    ask("other.test").exits(1).says("no address is known for other.test");
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_not_quoted() {
    let laptop = Laptop::of(shop::cluster());
    let clean = over_tls(&laptop);
    for (file, flags, cause) in [
        (clean.replace("    token:", "\t\ttoken: ["), "", "is not a valid kubeconfig"),
        (
            clean.replace("current-context: standin", ""),
            "",
            "no current context: choose one with --context. It has: standin",
        ),
        (clean.replace("insecure-skip-tls-verify: true", "insecure-skip-tls-verify: [1]"), "", "cluster standin in"),
        // Its claims are {"exp":1}.
        (
            clean.replace("token: ", "auth-provider: {name: oidc, config: {id-token: a.eyJleHAiOjF9.b}} #"),
            "",
            "renews it",
        ),
        (clean.clone(), " --cluster moon", "no cluster moon"),
        (clean.clone(), " --server ftp://nowhere", "write https://HOST:PORT"),
        (clean.clone(), " --context prod", "no context prod"),
        (clean.clone(), " --user ghost", "no user ghost"),
        (clean.clone(), " --kubeconfig missing", "cannot read missing"),
        (clean.replace(CREDENTIAL, "expired"), "", "log in again"),
    ] {
        laptop.write(".kube/config", file);
        laptop.run(&format!("{ASK}{flags}")).exits(1).says(cause).never_says(CREDENTIAL);
    }
    laptop.run_with(&[("KUBECONFIG", "missing")], ASK).exits(1).says("there is no kubeconfig");
}

#[test]
fn impersonation_is_on_every_request() {
    let laptop = Laptop::of(shop::cluster());
    laptop.run(&format!("{ASK} --as jo --as-group oncall --as-uid 7 --as-user-extra why=outage")).exits(0);
    for request in laptop.server.take_log() {
        let sent = ["user", "group", "uid", "extra-why"].map(|part| request.header(&format!("impersonate-{part}")));
        assert_eq!(sent, ["jo", "oncall", "7", "outage"]);
    }
}
