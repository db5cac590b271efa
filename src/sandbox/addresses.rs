//! The addresses to which commands may not connect.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Where clouds hand out a machine's or a container's credentials. Other link-local addresses can be a container's host.
const CLOUD_METADATA: &str = "169.254.169.0/24 169.254.170.0/24 169.254.0.23/32 169.254.42.42/32 100.100.100.200/32 \
                              168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128 fd00:c1::a9fe:a9fe/128 \
                              fd00:a9fe:a9fe::1/128 fd00:42::42/128";
/// Google's and Azure's name servers share those addresses.
const DNS_PORT: u16 = 53;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Blocked(Vec<IpNet>);

impl Blocked {
    pub fn cloud_metadata() -> Self {
        Self(CLOUD_METADATA.split_whitespace().map(|range| range.parse().expect("these are ranges")).collect())
    }

    pub fn and(self, more: &[IpNet]) -> Self {
        Self([&self.0, more].concat())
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
