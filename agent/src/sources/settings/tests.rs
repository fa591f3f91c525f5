use super::*;

const YAML: &str = "kind: KubeletConfiguration\ncontainerRuntimeEndpoint: unix:///run/a.sock\ncgroupRoot: /kubelet\n\
                    featureGates:\n  EventedPLEG: true\n";

fn read(arguments: &str, files: &[(&str, &[u8])]) -> Settings {
    let root = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/etc", root.path().join("link")).unwrap();
    for (path, bytes) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let view = View { root: open_folder(root.path()).unwrap(), working_folder: "/etc".into() };
    let variables = || b"SNAP=/wrong\0SNAP_COMMON=/var/snap/microk8s/common\0".to_vec();
    Settings::of_program(&arguments.split(' ').collect::<Vec<_>>(), variables, &view)
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let expected = Settings {
        cri_endpoint: Some("unix:///run/a.sock".into()),
        root_dir: "/var/lib/kubelet".into(),
        cgroup_root: Some("/kubelet".into()),
        evented_pleg: Some(true),
        ..Settings::default()
    };
    let json = "{\n\t\"kind\": \"KubeletConfiguration\", \"cgroupRoot\": \"\\/kubelet\",\n\t\"featureGates\": \
                {\"EventedPLEG\": true}, \"containerRuntimeEndpoint\": \"unix:///run/a.sock\"}";
    let utf16 = format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        YAML.to_owned(),
        YAML.replace('\n', "\r\n"),
        format!("\u{feff}{YAML}"),
        format!("---\n# ours\n{YAML}---\n"),
        YAML.replace("true", "yes"),
        json.to_owned(),
        format!("\u{feff}{json}"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        for arguments in ["kubelet --config=/etc/k", "/bin/kubelet --config k", "kubelet --config /link/k"] {
            assert_eq!(read(arguments, &[("etc/k", &bytes)]), expected, "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn drop_ins_beat_the_file_and_flags_beat_both() {
    let endpoint = |name| format!("kind: KubeletConfiguration\ncontainerRuntimeEndpoint: {name}\n").into_bytes();
    let files: [(_, &[u8]); 4] = [
        ("etc/k", YAML.as_bytes()),
        ("etc/d/10.conf", &endpoint("/first")),
        ("etc/d/20/deep.conf", &endpoint("/second")),
        ("etc/d/30.conf.bak", &endpoint("/ignored")),
    ];
    let layered = read("kubelet --config k --config-dir d", &files);
    assert_eq!((layered.cri_endpoint.as_deref(), layered.evented_pleg), (Some("/second"), Some(true)));

    let flags =
        "--container_runtime_endpoint=/flag --feature-gates A=true,EventedPLEG=false --hostname-override Node-1";
    let flagged = read(&format!("kubelet --config k --config-dir d {flags}"), &files);
    assert_eq!((flagged.cri_endpoint.as_deref(), flagged.evented_pleg), (Some("/flag"), Some(false)));
    assert_eq!(flagged.node_name.as_deref(), Some("node-1"));
}

#[test]
fn microk8s_has_its_flags_in_a_file_with_variables() {
    let flags = "--root-dir ${SNAP_COMMON}/var/lib/kubelet\r\n\n  # --hostname-override=old\n\
                 --container-runtime-endpoint=\"$SNAP_COMMON/run/containerd.sock\"\n--feature-gates='EventedPLEG=true'$UNSET";
    let expected = Settings {
        cri_endpoint: Some("/var/snap/microk8s/common/run/containerd.sock".into()),
        root_dir: "/var/snap/microk8s/common/var/lib/kubelet".into(),
        cgroup_root: Some(String::new()),
        evented_pleg: Some(true),
        ..Settings::default()
    };
    assert_eq!(read("kubelite --kubelet-args-file=/args", &[("args", flags.as_bytes())]), expected);
    let unread = read("kubelite --kubelet-args-file=/args", &[]);
    assert!(unread.problems[0].contains("/args") && unread.evented_pleg.is_none(), "{unread:?}");
}

#[test]
fn what_cannot_be_read_is_unknown_and_named() {
    let broken = read("kubelet --config k", &[("etc/k", b"kind: KubeletConfiguration\nsecret: [hunter2\n")]);
    assert_eq!((broken.evented_pleg, &broken.cgroup_root), (None, &None));
    assert!(broken.problems[0].contains("not valid YAML") && !broken.problems[0].contains("hunter2"), "{broken:?}");
    assert!(read("kubelet --config missing", &[]).problems[0].contains("No such file"));
    assert_eq!(read("k3s server", &[]).evented_pleg, None);
    assert_eq!(read("kubelet", &[]).evented_pleg, Some(false));
}
