//! A job on two hosts: network namespaces that this test makes, with only a virtual cable between them.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
};

use super::{mpi::*, resuming::wait_for_steps, *};

/// From the range that is set aside for benchmarks.
const ADDRESSES: [&str; 2] = ["198.18.0.1", "198.18.0.2"];

struct Hosts([String; 2]);

fn ip(line: &str) -> bool {
    Command::new("ip").args(line.split_whitespace()).output().is_ok_and(|output| output.status.success())
}

impl Hosts {
    fn new() -> Option<Self> {
        let hosts = Self(["a", "b"].map(|host| format!("clipscope-{}-{host}", std::process::id())));
        if !hosts.0.iter().all(|host| ip(&format!("netns add {host}"))) {
            return needs::skip("network namespaces", "Run it as root, with iproute2");
        }
        assert!(ip(&format!(
            "link add cable netns {} type veth peer cable netns {}",
            hosts.0[0], hosts.0[1]
        )));
        for (host, address) in hosts.0.iter().zip(ADDRESSES) {
            for line in
                [&format!("address add {address}/24 dev cable"), "link set cable up", "link set lo up"]
            {
                assert!(ip(&format!("-n {host} {line}")));
            }
        }
        Some(hosts)
    }

    /// `mpirun` runs on the first, and reaches the second through a script in place of `ssh`.
    fn job(&self, scratch: &Scratch, line: &str) -> Command {
        let script = format!(
            "#!/bin/sh\nshift\nexec ip netns exec {} unshare --uts sh -c \"hostname second; $*\"\n",
            self.0[1]
        );
        fs::set_permissions(scratch.write("enter", script).path("enter"), fs::Permissions::from_mode(0o755))
            .unwrap();
        let mut inside = Command::new("ip");
        inside.args(["netns", "exec", &self.0[0], "mpirun"]);
        let mut command = mpirun(scratch, inside);
        command.args(["--mca", "plm_rsh_agent"]).arg(scratch.path("enter"));
        command.args([
            "--mca",
            "pml",
            "ob1",
            "--mca",
            "btl",
            "tcp,self",
            "--host",
            &ADDRESSES.join(","),
            BINARY,
        ]);
        command.args(line.split_whitespace());
        command
    }

    fn bytes_received(&self) -> u64 {
        let read = ["netns", "exec", &self.0[1], "cat", "/sys/class/net/cable/statistics/rx_bytes"];
        stdout_of(Command::new("ip").args(read)).trim().parse().unwrap()
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in &self.0 {
            let left = Command::new("ip").args(["netns", "pids", host]).output().map(|output| output.stdout);
            Command::new("sh")
                .arg("-c")
                .arg(format!(
                    "kill -KILL {}",
                    String::from_utf8_lossy(&left.unwrap_or_default()).replace('\n', " ")
                ))
                .output()
                .ok();
            ip(&format!("netns delete {host}"));
        }
    }
}

#[test]
fn a_run_spans_two_hosts_over_tcp_and_survives_a_cut_cable() {
    let (Some(hosts), scratch) = (Hosts::new(), Scratch::new()) else { return };
    scratch.bands("d", 16, 200, 8);
    let line = "train --model resnet8 --data d --bits 4 --epochs 3 --batch 4 --threads 1 --device cpu";
    let report = json_of(&mut hosts.job(&scratch, &format!("{line} --out whole")));
    assert!(report["parallel"]["library"].as_str().unwrap().contains("btl tcp"));
    assert!(
        hosts.bytes_received() as f64
            > number(&report["steps"]) * number(&report["parallel"]["gradient_bytes"])
    );
    // A sum of two does not depend on its order, so any transport gives the same bits.
    scratch.json(&format!("{line} --workers 2 --out threads"));
    assert!(scratch.weights("whole") == scratch.weights("threads"));

    let mut child =
        spawn(hosts.job(&scratch, &format!("{line} --out run --checkpoint-every 0 --worker-timeout 5")));
    wait_for_steps(&scratch, &mut child, "run", 3.0);
    assert!(ip(&format!("-n {} link set cable down", hosts.0[1])));
    // The workers end by themselves. `mpirun` waits to hear that from its other host.
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(messages.any(|line| line.unwrap().contains("has died or been cut off")));
    assert!(ip(&format!("-n {} link set cable up", hosts.0[1])));
    messages.for_each(drop);
    assert!(!child.wait().unwrap().success());
    stdout_of(&mut hosts.job(&scratch, "train --resume --out run --threads 1 --device cpu"));
    assert!(scratch.weights("run") == scratch.weights("whole"));
}
