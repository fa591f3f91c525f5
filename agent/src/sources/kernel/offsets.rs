//! Where the running kernel keeps what the tracepoint programs read.

use anyhow::{Result, ensure};
use plegwatch_records::kernel::{DescriptorLayout, InotifyLayout, KernelLayout, MemoryLayout, PidsLayout};

use crate::bpf::btf::Btf;

const WORD_BYTES: u64 = 8;

/// Where the unified hierarchy is not followed, cgroup v1's `pids` is.
pub fn of(btf: &Btf<'_>, follows_unified: bool) -> Result<KernelLayout> {
    ensure!(btf.offset("cgroup", "self")? == 0, "a cgroup no longer begins with its own state");
    let task = |member| btf.offset("task_struct", member);
    let signal = |member| btf.offset("signal_struct", member);
    Ok(KernelLayout {
        task_cg_list: task("cg_list")?,
        task_cgroups: task("cgroups")?,
        task_comm: task("comm")?,
        task_exit_code: task("exit_code")?,
        task_group_leader: task("group_leader")?,
        task_nsproxy: task("nsproxy")?,
        task_real_parent: task("real_parent")?,
        task_signal: task("signal")?,
        task_start_boottime: task("start_boottime")?,
        task_thread_pid: task("thread_pid")?,
        nsproxy_mnt_ns: btf.offset("nsproxy", "mnt_ns")?,
        signal_flags: signal("flags")?,
        signal_group_exit_code: signal("group_exit_code")?,
        signal_live: signal("live")?,
        pid_level: btf.offset("pid", "level")?,
        pid_numbers: btf.offset("pid", "numbers")?,
        upid_size: btf.size("upid")?,
        upid_nr: btf.offset("upid", "nr")?,
        upid_ns: btf.offset("upid", "ns")?,
        pid_namespace_inum: btf.offset("pid_namespace", "ns")? + btf.offset("ns_common", "inum")?,
        css_set_followed: if follows_unified {
            btf.offset("css_set", "dfl_cgrp")
        } else {
            state_in(btf, "pids_cgrp_id")
        }?,
        css_set_tasks: btf.offset("css_set", "tasks")?,
        css_cgroup: btf.offset("cgroup_subsys_state", "cgroup")?,
        css_parent: btf.offset("cgroup_subsys_state", "parent")?,
        cgroup_kn: btf.offset("cgroup", "kn")?,
        cgroup_root: btf.offset("cgroup", "root")?,
        cgroup_root_hierarchy_id: btf.offset("cgroup_root", "hierarchy_id")?,
        kernfs_node_id: btf.offset("kernfs_node", "id")?,
        kernfs_node_name: btf.offset("kernfs_node", "name")?,
        memory: memory(btf).unwrap_or(bytemuck::zeroed()),
        descriptors: descriptors(btf).unwrap_or(bytemuck::zeroed()),
        inotify: inotify(btf).unwrap_or(bytemuck::zeroed()),
        pids: pids(btf).unwrap_or(bytemuck::zeroed()),
    })
}

fn descriptors(btf: &Btf<'_>) -> Result<DescriptorLayout> {
    const RLIMIT_NOFILE: u64 = 7;
    Ok(DescriptorLayout {
        signal_open_files_limit: btf.offset("signal_struct", "rlim")? + RLIMIT_NOFILE * btf.size("rlimit")?,
        task_files: btf.offset("task_struct", "files")?,
        files_fdt: btf.offset("files_struct", "fdt")?,
        fdtable_max_fds: btf.offset("fdtable", "max_fds")?,
        fdtable_open_fds: btf.offset("fdtable", "open_fds")?,
    })
}

/// Linux 5.14 gave credentials their counts, and made each a word wide.
fn inotify(btf: &Btf<'_>) -> Result<InotifyLayout> {
    let instances = btf.enum_value("ucount_type", "UCOUNT_INOTIFY_INSTANCES")?;
    ensure!(btf.enum_value("ucount_type", "UCOUNT_INOTIFY_WATCHES")? == instances + 1, "the counts have moved");
    Ok(InotifyLayout {
        task_cred: btf.offset("task_struct", "cred")?,
        cred_ucounts: btf.offset("cred", "ucounts")?,
        ucounts_uid: btf.offset("ucounts", "uid")?,
        ucounts_ns: btf.offset("ucounts", "ns")?,
        ucounts_used: btf.offset("ucounts", "ucount")? + WORD_BYTES * instances,
        user_namespace_max: btf.offset("user_namespace", "ucount_max")? + WORD_BYTES * instances,
    })
}

/// Linux 6.11 made the one count several.
fn pids(btf: &Btf<'_>) -> Result<PidsLayout> {
    ensure!(btf.offset("pids_cgroup", "css")? == 0, "a PID cgroup no longer begins with its state");
    let refused = match btf.offset("pids_cgroup", "events_local") {
        Ok(counts) => counts + WORD_BYTES * btf.enum_value("pidcg_event", "PIDCG_FORKFAIL")?,
        Err(_) => btf.offset("pids_cgroup", "events_limit")?,
    };
    Ok(PidsLayout { css_set_pids: state_in(btf, "pids_cgrp_id")?, pids_cgroup_refused: refused })
}

/// The offset in a `css_set` of one controller's state.
fn state_in(btf: &Btf<'_>, controller: &str) -> Result<u64> {
    Ok(btf.offset("css_set", "subsys")? + WORD_BYTES * btf.enum_value("cgroup_subsys_id", controller)?)
}

/// The statistics are a plain array in Linux 5.10, then a struct, and then behind a pointer. Newer kernels leave
/// unused items out of the array, of which the first are those between the slab's and the refaults.
fn memory(btf: &Btf<'_>) -> Result<MemoryLayout> {
    ensure!(btf.offset("mem_cgroup", "css")? == 0, "a memory cgroup no longer begins with its state");
    let memcg = |member| btf.offset("mem_cgroup", member);
    let item = |name| btf.enum_value("node_stat_item", name);
    let (mut start, mut is_pointer, mut left_out) = (0, false, 0);
    if let Ok(size) = btf.size("memcg_vmstats") {
        start = btf.offset("memcg_vmstats", "state")?;
        is_pointer = memcg("memory_events")?.checked_sub(memcg("vmstats")?).is_some_and(|room| room < size);
        let items = btf.offset("memcg_vmstats", "events")?.saturating_sub(start) / WORD_BYTES;
        if items < btf.enum_value("memcg_stat_item", "MEMCG_NR_STAT")? {
            left_out = item("WORKINGSET_REFAULT_ANON")?.saturating_sub(item("NR_SLAB_UNRECLAIMABLE_B")? + 1);
        }
    }
    let early = |name| item(name).map(|index| start + WORD_BYTES * index);
    let late = |name| item(name).map(|index| start + WORD_BYTES * index.saturating_sub(left_out));
    Ok(MemoryLayout {
        css_set_memory: state_in(btf, "memory_cgrp_id")?,
        memcg_usage: memcg("memory")? + btf.offset("page_counter", "usage")?,
        memcg_max: memcg("memory")? + btf.offset("page_counter", "max")?,
        memcg_own_ooms: memcg("memory_events_local")?
            + WORD_BYTES * btf.enum_value("memcg_memory_event", "MEMCG_OOM")?,
        memcg_vmstats: memcg("vmstats")?,
        vmstats_is_pointer: is_pointer.into(),
        vmstats_lru_lists: early("NR_INACTIVE_ANON")?,
        vmstats_slab: early("NR_SLAB_RECLAIMABLE_B")?,
        vmstats_anon: late("NR_ANON_MAPPED")?,
        vmstats_file: late("NR_FILE_PAGES")?,
        vmstats_shmem: late("NR_SHMEM")?,
    })
}
