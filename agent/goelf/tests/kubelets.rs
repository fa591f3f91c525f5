//! Real kubelets: 1.31.4 is linked externally and not a PIE, 1.34.3 is linked internally and is one.
#![cfg(test)]

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use goelf::{Arch, Error, GoBinary, GoroutineLayout};

const VERSIONS: [&str; 2] = ["1.31.4", "1.34.3"];
const CONTAINER: &str = "k8s.io/kubernetes/pkg/kubelet/container";
const SET: &str = "k8s.io/kubernetes/pkg/kubelet/container.(*cache).Set";
const SYNC_STATUS: &str = "k8s.io/kubernetes/pkg/kubelet/status.(*manager).syncPod";
const PATCH_STATUS: &str = "k8s.io/kubernetes/pkg/util/pod.PatchPodStatus";
const PROBED: [&str; 15] = [
    SET,
    SYNC_STATUS,
    PATCH_STATUS,
    "k8s.io/kubernetes/pkg/kubelet/container.(*cache).Get",
    "k8s.io/kubernetes/pkg/kubelet/container.(*cache).GetNewerThan",
    "k8s.io/kubernetes/pkg/kubelet/container.(*cache).Delete",
    "k8s.io/kubernetes/pkg/kubelet/container.(*cache).UpdateTime",
    "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist",
    "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).updateCache",
    "k8s.io/kubernetes/pkg/kubelet/pleg.(*EventedPLEG).updateLatencyMetric",
    "k8s.io/kubernetes/pkg/kubelet.(*Kubelet).SyncPod",
    "k8s.io/kubernetes/pkg/kubelet.(*Kubelet).SyncTerminatingPod",
    "k8s.io/kubernetes/pkg/kubelet/status.(*manager).needsReconcile",
    "k8s.io/kubernetes/pkg/kubelet/status.(*manager).updateStatusInternal",
    "k8s.io/cri-client/pkg.(*remoteRuntimeService).ContainerStatus",
];

fn path(version: &str) -> PathBuf {
    testbed::programs::kubelet(version).unwrap()
}

fn kubelet(version: &str) -> GoBinary {
    GoBinary::open(File::open(path(version)).unwrap()).unwrap()
}

#[test]
fn every_probed_function_is_entered_at_its_frame_and_left_at_a_ret() {
    const PUSH_RBP_MOV_RBP_RSP: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
    const POP_RBP_RET: [u8; 2] = [0x5d, 0xc3];
    for version in VERSIONS {
        let (mut binary, file) = (kubelet(version), File::open(path(version)).unwrap());
        assert_eq!(binary.arch(), Arch::Amd64);
        let functions = binary.functions(&PROBED).unwrap();
        for name in PROBED {
            let sites = binary.probe_sites(&functions[name]).unwrap();
            assert_eq!(bytes_at(&file, sites.entry.get()), PUSH_RBP_MOV_RBP_RSP, "{version} {name}");
            assert!(!sites.returns.is_empty(), "{version} {name}");
            for site in sites.returns {
                let [before, ret] = bytes_at(&file, site.get() - 1);
                let is_padded = matches!(before, 0x00 | 0x90) && ret == POP_RBP_RET[1];
                assert!([before, ret] == POP_RBP_RET || is_padded, "{version} {name} {site:x?}");
            }
        }
    }
}

#[test]
fn a_failed_call_and_a_status_that_differs_each_have_a_return_of_their_own() {
    let exec = "k8s.io/cri-api/pkg/apis/runtime/v1.(*runtimeServiceClient).ExecSync";
    let compare = "k8s.io/kubernetes/pkg/kubelet/status.(*manager).needsReconcile";
    for version in VERSIONS {
        let mut binary = kubelet(version);
        let functions = binary.functions(&[exec, compare]).unwrap();
        for (name, word, returns) in [(exec, 1, 2), (compare, 0, 4)] {
            let sites = binary.probe_sites(&functions[name]).unwrap();
            assert_eq!((sites.returns.len(), sites.returns_with(word).len()), (returns, 1), "{version} {name}");
        }
        // Older clients hold gRPC's connection itself, and not an interface.
        let calls = binary.probe_sites(&functions[exec]).unwrap().after_indirect_calls.len();
        assert_eq!(calls, usize::from(version == "1.34.3"), "{version}");
    }
}

fn bytes_at<const N: usize>(file: &File, offset: u64) -> [u8; N] {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).unwrap();
    bytes
}

#[test]
fn argument_sizes_follow_the_release() {
    for (version, expected) in [("1.31.4", [72, 400, 688]), ("1.34.3", [72, 432, 720])] {
        let names = [SET, SYNC_STATUS, PATCH_STATUS];
        let functions = kubelet(version).functions(&names).unwrap();
        assert_eq!(names.map(|name| functions[name].argument_bytes), expected, "{version}");
    }
}

#[test]
fn field_offsets_follow_the_release() {
    let fields = [
        (CONTAINER, "PodStatus", "ContainerStatuses", "[]*container.Status", [72, 72]),
        (CONTAINER, "Status", "Reason", "string", [224, 224]),
        (CONTAINER, "ContainerID", "ID", "string", [16, 16]),
        ("k8s.io/api/core/v1", "PodStatus", "Phase", "v1.PodPhase", [0, 8]),
        ("k8s.io/cri-api/pkg/apis/runtime/v1", "ContainerEventResponse", "CreatedAt", "int64", [24, 32]),
        ("k8s.io/kubernetes/pkg/kubelet/status", "versionedPodStatus", "at", "time.Time", [40, 40]),
        ("time", "Time", "ext", "int64", [8, 8]),
    ];
    for (release, version) in VERSIONS.into_iter().enumerate() {
        let mut binary = kubelet(version);
        for (package, name, field, type_name, offsets) in fields {
            let layout = binary.struct_layout(package, name).unwrap();
            let found = layout.field(field).unwrap();
            assert_eq!((&*found.type_name, found.offset), (type_name, offsets[release]), "{version} {name}.{field}");
        }
    }
}

#[test]
fn the_layout_of_goroutines_follows_the_go_release() {
    let offsets = VERSIONS.map(|version| {
        let layout = GoroutineLayout::of(&mut kubelet(version)).unwrap();
        [layout.sched_sp, layout.sched_lr, layout.syscallsp, layout.parent_goid]
    });
    assert_eq!(offsets, [[56, 96, 112, 272], [56, 88, 104, 272]]);
}

#[test]
fn interfaces_have_their_signatures() {
    for version in VERSIONS {
        let mut binary = kubelet(version);
        let mut signature = |package, interface, name| {
            let methods = binary.interface_methods(package, interface).unwrap();
            let method = methods.iter().find(|method| method.name == name).unwrap();
            format!("({}) {}", method.parameters.join(", "), method.results.join(", "))
        };
        assert_eq!(signature(CONTAINER, "Cache", "Set"), "(types.UID, *container.PodStatus, error, time.Time) bool");
        assert_eq!(
            signature("k8s.io/cri-api/pkg/apis", "RuntimeService", "StopContainer"),
            "(context.Context, string, int64) error"
        );
    }
}

#[test]
fn the_version_is_the_only_linker_string_of_its_form() {
    for version in VERSIONS {
        let mut strings = kubelet(version).linker_strings().unwrap();
        strings.retain(|string| string.starts_with("v1."));
        assert_eq!(strings, [format!("v{version}")]);
    }
}

#[test]
fn truncated_copies_are_refused() {
    for version in VERSIONS {
        let (original, mut copy) = (File::open(path(version)).unwrap(), tempfile::tempfile().unwrap());
        let nearly_all = original.metadata().unwrap().len() - (64 << 10);
        io::copy(&mut original.take(nearly_all), &mut copy).unwrap();
        for len in [nearly_all, nearly_all / 2, 4096, 100, 20] {
            copy.set_len(len).unwrap();
            let opened = GoBinary::open(copy.try_clone().unwrap());
            assert!(matches!(opened, Err(Error::Truncated { .. })), "{version} cut to {len} bytes");
        }
    }
}

/// The usual mistake is to take the start of `.text`, where the C runtime's code comes first.
#[test]
fn tables_that_agree_on_a_wrong_text_start_are_refused() {
    let (go_text, elf_text) = (0x40_2500_u64.to_le_bytes(), 0x40_2440_u64.to_le_bytes());
    let mut bytes = fs::read(path("1.31.4")).unwrap();
    let (words, _) = bytes.as_chunks_mut();
    let changed = words.iter_mut().filter(|word| **word == go_text).map(|word| *word = elf_text).count();
    assert!(changed >= 3, "the table header has one copy and the module data two, but there were {changed}");

    let copy = tempfile::tempfile().unwrap();
    copy.write_all_at(&bytes, 0).unwrap();
    assert!(matches!(GoBinary::open(copy), Err(Error::WrongTextStart { .. })));
}
