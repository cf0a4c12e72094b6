//! Reads the memory usage and the memory limits of the process from Linux's `/proc` and `/sys`.

use std::fmt;
use std::path::Path;

/// A limit on the memory of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryLimit {
    /// The machine's memory and swap space.
    Physical,
    /// The limit of a control group, such as that of a container or a batch job.
    ControlGroup,
    /// `RLIMIT_AS`.
    AddressSpace,
    /// `RLIMIT_DATA`.
    DataSegment,
}

impl MemoryLimit {
    /// Returns whether the limit counts only the pages that have been written, and the system enforces it by killing.
    pub fn counts_resident_pages(self) -> bool {
        matches!(self, MemoryLimit::Physical | MemoryLimit::ControlGroup)
    }
}

/// Completes the phrase "only 2 GB remain ".
impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            MemoryLimit::Physical => "of this machine's memory",
            MemoryLimit::ControlGroup => "under the limit of this container or control group",
            MemoryLimit::AddressSpace => "under the address-space limit (`ulimit -v`)",
            MemoryLimit::DataSegment => "under the data-segment limit (`ulimit -d`)",
        })
    }
}

/// The memory that the process can still get under one limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    /// The limit.
    pub limit: MemoryLimit,
    /// The number of bytes.
    pub bytes: u64,
}

/// The memory that the process uses, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryUsage {
    /// The pages in physical memory.
    pub resident: u64,
    pub(super) address_space: u64,
    data_segment: u64,
}

type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

fn read_file(path: &Path) -> Option<String> {
    cfg!(target_os = "linux").then(|| std::fs::read_to_string(path).ok())?
}

/// Returns the number that follows `key` at the start of a line.
fn find_number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

impl MemoryUsage {
    /// Returns the current usage, or `None` if the system does not report it.
    pub fn read() -> Option<MemoryUsage> {
        let status = read_file("/proc/self/status".as_ref())?;
        let read = |key| Some(find_number(&status, key)? * 1024);
        Some(MemoryUsage {
            resident: read("VmRSS:")?,
            address_space: read("VmSize:")?,
            data_segment: read("VmData:")?,
        })
    }

    /// Returns the headroom under each limit that applies.
    pub fn list_headrooms(self) -> Vec<Headroom> {
        self.read_headrooms(&read_file)
    }

    fn read_headrooms(self, read: ReadFile) -> Vec<Headroom> {
        let [machine, limits, groups] = ["/proc/meminfo", "/proc/self/limits", "/proc/self/cgroup"]
            .map(|path| read(path.as_ref()).unwrap_or_default());
        let free_swap = find_number(&machine, "SwapFree:").unwrap_or(0) * 1024;
        let get_remainder = |key, used| Some(find_number(&limits, key)?.saturating_sub(used));
        let headrooms = [
            (
                MemoryLimit::Physical,
                find_number(&machine, "MemAvailable:").map(|size| size * 1024 + free_swap),
            ),
            (
                MemoryLimit::ControlGroup,
                groups.lines().filter_map(|line| read_group(line, free_swap, read)).min(),
            ),
            (MemoryLimit::AddressSpace, get_remainder("Max address space", self.address_space)),
            (MemoryLimit::DataSegment, get_remainder("Max data size", self.data_segment)),
        ];
        headrooms.into_iter().filter_map(|(limit, bytes)| Some(Headroom { limit, bytes: bytes? })).collect()
    }
}

/// The names in one version of control groups.
struct GroupFiles {
    root: &'static str,
    /// The files with the limit and the usage, of memory and of swap.
    memory: [&'static str; 2],
    swap: [&'static str; 2],
    /// Whether the figures for swap include those for memory.
    swap_includes_memory: bool,
    /// The keys in `memory.stat` of the page cache, which the system reclaims before it kills.
    cache_keys: [&'static str; 2],
}

const VERSION_1: GroupFiles = GroupFiles {
    root: "/sys/fs/cgroup/memory",
    memory: ["memory.limit_in_bytes", "memory.usage_in_bytes"],
    swap: ["memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"],
    swap_includes_memory: true,
    cache_keys: ["total_active_file ", "total_inactive_file "],
};

const VERSION_2: GroupFiles = GroupFiles {
    root: "/sys/fs/cgroup",
    memory: ["memory.max", "memory.current"],
    swap: ["memory.swap.max", "memory.swap.current"],
    swap_includes_memory: false,
    cache_keys: ["active_file ", "inactive_file "],
};

/// Returns the smallest headroom of the group in a line of `/proc/self/cgroup`, and of the groups that contain it.
fn read_group(line: &str, free_swap: u64, read: ReadFile) -> Option<u64> {
    let (files, path) = match line.split_once(':')?.1.split_once(':')? {
        ("", path) => (VERSION_2, path),
        (controllers, path) if controllers.split(',').any(|name| name == "memory") => (VERSION_1, path),
        _ => return None,
    };
    let read_headroom = |group: &Path| {
        let directory = Path::new(files.root).join(group);
        let read_number = |name| find_number(&read(&directory.join(name))?, "");
        let get_remainder =
            |[limit, usage]: [_; 2]| Some(read_number(limit)?.saturating_sub(read_number(usage)?));
        let memory = get_remainder(files.memory)?;
        let overlap = if files.swap_includes_memory { memory } else { 0 };
        let swap =
            get_remainder(files.swap).map_or(free_swap, |it| it.saturating_sub(overlap).min(free_swap));
        let statistics = read(&directory.join("memory.stat")).unwrap_or_default();
        let cache: u64 = files.cache_keys.iter().filter_map(|key| find_number(&statistics, key)).sum();
        Some(memory.saturating_add(swap + cache))
    };
    Path::new(path.trim_start_matches('/')).ancestors().filter_map(read_headroom).min()
}

#[cfg(test)]
mod tests {
    use super::MemoryLimit::{AddressSpace, ControlGroup, Physical};
    use super::*;

    fn list_headrooms(files: &[(&str, &str)]) -> Vec<(MemoryLimit, u64)> {
        let read =
            |path: &Path| files.iter().find(|file| Path::new(file.0) == path).map(|file| file.1.to_owned());
        let usage = MemoryUsage { address_space: 300, ..MemoryUsage::default() };
        usage.read_headrooms(&read).iter().map(|headroom| (headroom.limit, headroom.bytes)).collect()
    }

    #[test]
    fn reads_the_limits_of_the_machine_and_the_process() {
        let headrooms = list_headrooms(&[
            ("/proc/meminfo", "MemTotal: 9 kB\nMemAvailable:    5 kB\nSwapFree: 2 kB\n"),
            (
                "/proc/self/limits",
                "Max data size  unlimited unlimited bytes\nMax address space  1000 2000 bytes\n",
            ),
        ]);
        assert_eq!(headrooms, [(Physical, 7 * 1024), (AddressSpace, 700)]);
    }

    #[test]
    fn an_outer_control_group_limits_an_inner_one() {
        let headrooms = list_headrooms(&[
            ("/proc/meminfo", "SwapFree: 2 kB\n"),
            ("/proc/self/cgroup", "0::/job/step\n"),
            ("/sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/job/step/memory.current", "100\n"),
            ("/sys/fs/cgroup/job/memory.max", "1000\n"),
            ("/sys/fs/cgroup/job/memory.current", "600\n"),
            ("/sys/fs/cgroup/job/memory.swap.max", "5\n"),
            ("/sys/fs/cgroup/job/memory.swap.current", "0\n"),
            ("/sys/fs/cgroup/job/memory.stat", "anon 550\ninactive_file 30\nactive_file 20\n"),
        ]);
        assert_eq!(headrooms, [(ControlGroup, 400 + 5 + 50)]);
    }

    #[test]
    fn a_container_sees_its_version_1_group_at_the_root() {
        let headrooms = list_headrooms(&[
            ("/proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("/sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 70\n"),
        ]);
        assert_eq!(headrooms, [(ControlGroup, 170)]);
    }
}
