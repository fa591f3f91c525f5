//! Kubeconfigs as people have them.

use plegwatch_standin::CREDENTIAL;
use serde_json::json;

use crate::{laptop::Laptop, shop};

/// It is in the context's namespace.
const ASK: &str = "explain db-10";

#[test]
fn a_file_works_however_it_was_saved() {
    let laptop = Laptop::of(shop::cluster());
    let clean = laptop.server.kubeconfig("shop");
    let server = format!("http://{}", laptop.server.address);
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let as_json = json!({
        "clusters": [{ "name": "c", "cluster": { "server": server } }],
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

#[cfg(unix)]
#[test]
fn a_credential_plugin_is_run_and_its_output_is_never_shown() {
    let laptop = Laptop::of(shop::cluster());
    let version = "client.authentication.k8s.io/v1beta1";
    let status = json!({ "token": CREDENTIAL, "expirationTimestamp": "2999-01-01T00:00:00Z" });
    laptop
        .write("credential", json!({ "apiVersion": version, "kind": "ExecCredential", "status": status }).to_string());
    let use_plugin = |command: &str, script: &str| {
        let exec = json!({ "apiVersion": version, "command": command, "args": ["-c", script], "env": null });
        let user = format!("exec: {exec}");
        laptop.write(".kube/config", laptop.server.kubeconfig("shop").replace(&format!("token: {CREDENTIAL}"), &user));
    };
    use_plugin("/bin/sh", "/bin/cat credential");
    laptop.run("findings -A").exits(0);
    use_plugin("/bin/sh", &format!("echo {CREDENTIAL}"));
    laptop.run(ASK).exits(1).says("did not print an ExecCredential").never_says(CREDENTIAL);
    use_plugin("/bin/sh", &format!("echo {CREDENTIAL}; echo the session has expired >&2; exit 1"));
    laptop.run(ASK).exits(1).says("the session has expired").says("/bin/sh failed").never_says(CREDENTIAL);
    use_plugin("not-installed", "");
    laptop.run(ASK).exits(1).says("not-installed");
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_not_quoted() {
    let laptop = Laptop::of(shop::cluster());
    let clean = laptop.server.kubeconfig("shop");
    for (file, flags, cause) in [
        (clean.replace("    token:", "\t\ttoken: ["), "", "is not a valid kubeconfig"),
        (
            clean.replace("current-context: standin", ""),
            "",
            "no current context: choose one with --context. It has: standin",
        ),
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
    laptop.run(&format!("{ASK} --as jo --as-group oncall")).exits(0);
    for request in laptop.server.take_log() {
        assert_eq!([request.header("impersonate-user"), request.header("impersonate-group")], ["jo", "oncall"]);
    }
}
