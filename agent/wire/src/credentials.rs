//! Takes credentials out of other people's text: an image's name, a URL, or an error that quotes them.
//!
//! Nothing says where a secret ends, so each rule removes all that could be one. What it leaves, it leaves again.

const HIDDEN: &str = "***";

/// What follows the `@` of an image's digest.
const DIGESTS: [&str; 3] = ["sha256:", "sha384:", "sha512:"];

/// How the name of an option, a parameter or a member ends if its value is secret. `-` and `_` do not count.
const SECRET_NAMES: [&str; 13] = [
    "password",
    "passwd",
    "pass",
    "secret",
    "token",
    "credential",
    "credentials",
    "signature",
    "sig",
    "accesskey",
    "accountkey",
    "apikey",
    "secretkey",
];

/// Go's HTTP client quotes a redirect's target after these words, and that may be a path alone.
const BEFORE_A_TARGET: [&str; 6] = ["Get", "Head", "Post", "Put", "header", "parse"];

const OPENINGS: [char; 6] = ['"', '\'', '`', '(', '<', '\\'];

/// Shorter words after `Bearer` or `Basic` are prose.
const SHORTEST_TOKEN: usize = 12;

/// The text with `***` in the place of whatever may be a credential.
///
/// ```
/// use plegwatch_wire::without_credentials;
///
/// assert_eq!(without_credentials("me:hunter2@registry.test/app:1"), "***@registry.test/app:1");
/// assert_eq!(without_credentials(r#"Get "https://cdn.test/hunter2/blob": EOF"#), r#"Get "https://cdn.test/***": EOF"#);
/// ```
pub fn without_credentials(text: &str) -> String {
    let (mut kept, mut previous) = (String::with_capacity(text.len()), "");
    for piece in pieces(text) {
        let word = piece.trim_end();
        let (opening, core, closing) = unwrapped(word);
        let core = match previous.trim_start_matches(OPENINGS) {
            "Bearer" | "Basic" if core.len() >= SHORTEST_TOKEN && !is_prose(core) => HIDDEN.to_owned(),
            verb if BEFORE_A_TARGET.iter().any(|known| verb.ends_with(known))
                && opening.ends_with('"')
                && core.starts_with('/') =>
            {
                format!("/{HIDDEN}")
            }
            name if name.ends_with("\":") && !name.contains('/') && names_a_secret(name) && !core.is_empty() => {
                HIDDEN.to_owned()
            }
            // Either the `@` is part of a secret value, or that value is part of a password.
            _ if user_end(core).is_some() && without_values(core) != core => HIDDEN.to_owned(),
            _ => without_values(&without_url_parts(core).unwrap_or_else(|| without_user(core))),
        };
        kept.extend([opening, &core, closing, &piece[word.len()..]]);
        previous = word;
    }
    kept
}

/// A quick look, for whoever goes through much text: `false` means that [`without_credentials`] finds no URL or image.
pub fn may_hold_an_address(text: &str) -> bool {
    text.contains('@') || text.contains("://")
}

/// Words, each with the space after it. A quoted name with an `@` is one word, since a password may hold a space.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let quoted = text.strip_prefix('"').and_then(|rest| rest.split('"').next());
        let has_user =
            |quoted: &&str| quoted.split(' ').next().is_some_and(|first| first.trim_end_matches(':').contains(':'));
        let start = quoted.filter(has_user).and_then(|quoted| quoted.rfind('@')).unwrap_or(0);
        let length = start + text[start..].split_inclusive(char::is_whitespace).next()?.len();
        let piece;
        (piece, text) = text.split_at(length);
        Some(piece)
    })
}

/// A word's opening punctuation, its core, and its closing punctuation.
fn unwrapped(word: &str) -> (&str, &str, &str) {
    let rest = word.trim_start_matches(OPENINGS);
    let core = rest.trim_end_matches(['"', '\'', '`', ')', '>', '\\', ':', ',', ';']);
    (&word[..word.len() - rest.len()], core, &rest[core.len()..])
}

fn is_prose(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_lowercase()) || word.starts_with("realm=")
}

/// A URL keeps its scheme and its host. A registry's redirect has its signature in the query, or in the path.
fn without_url_parts(word: &str) -> Option<String> {
    let (before, rest) = word.split_once("://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let before = without_user(before);
    if authority.is_empty() && (before.ends_with("unix") || before.ends_with("file")) {
        return Some(format!("{before}://{}", tail.split('?').next().unwrap_or_default()));
    }
    // A password may hold a slash, and a path an `@`, so the host cannot be told.
    if user_end(tail).is_some() {
        return Some(format!("{before}://{HIDDEN}"));
    }
    let host = authority.rsplit_once('@').map_or(authority.to_owned(), |(_, host)| format!("{HIDDEN}@{host}"));
    Some(if matches!(tail, "" | "/") {
        format!("{before}://{host}{tail}")
    } else {
        format!("{before}://{host}/{HIDDEN}")
    })
}

/// The last `@` that does not begin a digest.
fn user_end(word: &str) -> Option<usize> {
    let is_digest = |at: &usize| DIGESTS.iter().any(|digest| word[at + 1..].starts_with(digest));
    word.rmatch_indices('@').map(|(at, _)| at).find(|at| !is_digest(at))
}

/// `user:password@registry/app` and `token@registry/app`. A mail address stays, and so does a path through systemd's units.
fn without_user(word: &str) -> String {
    let Some((user, place)) = user_end(word).map(|at| word.split_at(at)) else { return word.to_owned() };
    let is_path = user.starts_with('/') && user.matches('/').count() > 1;
    if user.contains(':') || (place.contains('/') && !is_path) { format!("{HIDDEN}{place}") } else { word.to_owned() }
}

/// `password=…`, `"token":"…"` and a JSON Web Token lose the rest of their word, since a secret may hold a comma.
fn without_values(word: &str) -> String {
    let separators = word.match_indices('=').chain(word.match_indices("\":"));
    let values = separators.filter(|(at, _)| names_a_secret(&word[..*at])).map(|(at, separator)| at + separator.len());
    let web_token = word.find("eyJ").filter(|at| word[*at..].matches('.').count() >= 2);
    match values.chain(web_token).min().filter(|start| *start < word.len()) {
        Some(start) => format!("{}{HIDDEN}", &word[..start]),
        None => word.to_owned(),
    }
}

fn names_a_secret(text: &str) -> bool {
    let letters = || text.bytes().rev().filter(|byte| !b"-_\\\":".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    SECRET_NAMES.iter().any(|name| letters().take(name.len()).eq(name.bytes().rev()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_writing_a_credential_lets_it_through() {
        let secrets =
            ["SECRET", "SECRET/SECRET", "SECRET@SECRET", "12/SECRET", "SECRET?SECRET#SECRET", "SECRET:+=,'éSECRET"];
        let forms = [
            "me:$@registry.test/app",
            "me:$@registry.test:5000/app:1@sha256:0123",
            "me:$@app",
            "$@registry.test/app",
            "//me:$@server/share",
            "https://me:$@server.test:6443/",
            "docker://$@registry.test/app",
            "https://cdn.test/v2/$/blobs/sha256:0123",
            "https://cdn.test?signature=$",
            "https://cdn.test/#$",
            "vers=3,password=$,ro",
            r#"{"access_token":"$"}"#,
            r#"{\"password\": \"$\"}"#,
            "Authorization: Bearer 0123456$",
            "eyJhbGci.$.SECRET",
            r#"Get "/redirect/$": stopped after 10 redirects"#,
        ];
        for (secret, form) in secrets.iter().flat_map(|secret| forms.map(|form| (secret, form))) {
            for sentence in ["$", r#"image "$": bad"#, r#"err="pull \"$\": bad""#, "name ($) is bad\n$"] {
                let text = sentence.replace('$', &form.replace('$', secret));
                let kept = without_credentials(&text);
                assert!(!kept.contains("SECRET"), "{text} became {kept}");
                assert_eq!(without_credentials(&kept), kept);
            }
        }
    }

    #[test]
    fn what_names_the_fault_stays() {
        for (text, kept) in [
            (r#"tag "me:my SECRET@registry.test/app": invalid"#, r#"tag "***@registry.test/app": invalid"#),
            (r#"Head "https://cdn.test:8443/SECRET": EOF"#, r#"Head "https://cdn.test:8443/***": EOF"#),
            ("at https://me:SECRET@10.0.0.1:6443/: refused", "at https://***@10.0.0.1:6443/: refused"),
            ("repository name (/SECRET@registry.test/app) must", "repository name (***@registry.test/app) must"),
        ] {
            assert_eq!(without_credentials(text), kept);
        }
        for text in [
            r#"Back-off pulling image "registry.test:5000/app:1@sha256:0123": not found"#,
            r#"secret "db" not found;  couldn't find key password in Secret shop/db"#,
            "failed to fetch oauth token: 401 Unauthorized\n\tBasic authentication failed",
            "dial unix:///run/containerd/containerd.sock: containerd://0123 at https://10.0.0.1:443/",
            "/sys/fs/cgroup/user@1000.service/app of sre@corp.test, taint key=value",
            "",
        ] {
            assert_eq!(without_credentials(text), text);
        }
    }
}
