//! The addresses to which commands may not connect.

use std::{
    env, fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::config::AgentFlags;

/// Where clouds hand out a machine's or a container's credentials. Other link-local addresses can be a container's host.
const CLOUD_METADATA: &str = "169.254.169.0/24 169.254.170.0/24 169.254.0.23/32 169.254.42.42/32 100.100.100.200/32 \
                              168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128 fd00:c1::a9fe:a9fe/128 \
                              fd00:a9fe:a9fe::1/128 fd00:42::42/128";
/// Google's and Azure's name servers share those addresses.
const DNS_PORT: u16 = 53;

/// How a cloud's machines name their maker. The number is Azure's.
const CLOUD_MAKERS: [&str; 13] = [
    "amazon",
    "google",
    "7783-7084-3265-9085-8269-3286-77",
    "oraclecloud",
    "alibaba",
    "tencent",
    "huaweicloud",
    "openstack",
    "scaleway",
    "linode",
    "digitalocean",
    "hetzner",
    "vultr",
];
/// What a container gets from its platform, which may hide the machine.
const CLOUD_VARIABLES: [&str; 6] = [
    "AWS_EXECUTION_ENV",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "KUBERNETES_SERVICE_HOST",
    "K_SERVICE",
    "CLOUD_RUN_JOB",
];

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Blocked(Vec<IpNet>);

impl Blocked {
    /// Blocking changes how `connect` behaves, so a host with no metadata service to protect is spared it.
    pub fn by(flags: &AgentFlags) -> Self {
        let has_a_guard_anyway = !flags.block_address.is_empty();
        let guards_metadata = !flags.allow_cloud_metadata && (has_a_guard_anyway || is_in_a_cloud());
        let metadata = if guards_metadata { Self::cloud_metadata() } else { Self::default() };
        Self([&metadata.0[..], &flags.block_address].concat())
    }

    fn cloud_metadata() -> Self {
        Self(CLOUD_METADATA.split_whitespace().map(|range| range.parse().expect("these are ranges")).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[cfg_attr(target_os = "macos", allow(dead_code))]
    pub(super) fn holds(&self, target: SocketAddr) -> bool {
        let address = match target.ip().to_canonical() {
            // The kernel takes these for this host.
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        target.port() != DNS_PORT && self.0.iter().any(|range| range.contains(&address))
    }
}

fn is_in_a_cloud() -> bool {
    let names = ["sys_vendor", "product_name", "bios_version", "chassis_asset_tag"];
    let maker: String =
        names.into_iter().flat_map(|name| fs::read_to_string(format!("/sys/class/dmi/id/{name}"))).collect();
    let maker = maker.to_lowercase();
    CLOUD_MAKERS.iter().any(|name| maker.contains(name))
        || CLOUD_VARIABLES.iter().any(|name| env::var_os(name).is_some())
}

#[cfg(test)]
mod tests {
    #[test]
    fn metadata_is_blocked_and_names_and_other_hosts_are_not() {
        let blocked =
            "169.254.169.254:80 169.254.170.2:80 [::ffff:169.254.169.254]:80 [fd00:ec2::254]:80 168.63.129.16:32526";
        let open = "169.254.169.254:53 169.254.1.2:80 10.0.0.1:80 127.0.0.1:80 0.0.0.0:80 1.1.1.1:443 [::1]:80";
        for (targets, expected) in [(blocked, true), (open, false)] {
            for target in targets.split(' ') {
                assert_eq!(super::Blocked::cloud_metadata().holds(target.parse().unwrap()), expected, "{target}");
            }
        }
    }
}
