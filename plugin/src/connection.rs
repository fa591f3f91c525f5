//! kubectl's flags that say which API server to ask, and as whom.

use clap::{ArgAction, Args};

#[derive(Args)]
#[command(next_help_heading = "As for kubectl")]
pub struct Connection {
    /// [default: the files in $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The API server's URL
    #[arg(long, short, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The certificates that may sign the API server's
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_authority: Option<String>,
    /// The name that the API server's certificate must have [default: the URL's]
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// Take any certificate for the API server's
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, action = ArgAction::Set, value_parser = boolean)]
    #[arg(default_value_t = false, default_missing_value = "true", value_name = "BOOL", hide_default_value = true)]
    pub insecure_skip_tls_verify: bool,
    /// A bearer token to log in with
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub token: Option<String>,
    /// A certificate to log in with
    #[arg(long, global = true, value_name = "FILE")]
    pub client_certificate: Option<String>,
    /// That certificate's key
    #[arg(long, global = true, value_name = "FILE")]
    pub client_key: Option<String>,
    /// For basic authentication
    #[arg(long, global = true, value_name = "NAME")]
    pub username: Option<String>,
    /// For basic authentication
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub password: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group to impersonate. May be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID")]
    pub as_uid: Option<String>,
    /// An extra field of the user to impersonate. May be repeated
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = pair)]
    pub as_user_extra: Vec<(String, String)>,
    /// Do not ask the API server to compress its answers
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, action = ArgAction::Set, value_parser = boolean)]
    #[arg(default_value_t = false, default_missing_value = "true", value_name = "BOOL", hide_default_value = true)]
    pub disable_compression: bool,
    /// Scripts pass it to every command of kubectl. The plugin keeps no cache
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
}

/// The spellings of Go's `strconv.ParseBool`.
fn boolean(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write KEY=VALUE")
}
